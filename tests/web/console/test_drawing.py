from hypothesis import given
from hypothesis import strategies as st

from appliance.schema.candidate import Candidate
from appliance.schema.patch import Finding
from appliance.schema.tree import Node, Terms, Tree
from appliance.web.console import diff_view, drawing

NODES = st.lists(
    st.tuples(st.integers(0, 99), st.floats(0, 1), st.integers(0, 10**6)), min_size=1, max_size=40
)


@given(NODES, st.integers(0, 99))
def test_no_two_nodes_overlap_and_every_point_lies_in_the_plot(drawn, winner):
    common = {"candidate": Candidate(model="m"), "mutation": "", "change": "x " * 90, "stage": "explore"}
    nodes = [
        Node(
            id=i,
            parent=parent % i if i else None,
            status="open",
            terms=Terms(quality=quality),
            tokens_per_item=tokens,
            **common,
        )
        for i, (parent, quality, tokens) in enumerate(drawn)
    ]
    tree = Tree(
        nodes=nodes,
        winner=winner % len(nodes),
        front=(0,),
        hypervolume=0,
        stages=(),
        steps=(),
        grid_requests=0,
    )
    cards = drawing.cards(tree)
    assert len({(card.x, card.y) for card in cards}) == len(nodes)
    assert {card.y for card in cards if card.winning} == {cards[0].y}
    for point in drawing.front(tree, 0).points:
        assert drawing.LEFT <= point.x <= drawing.RIGHT
        assert drawing.TOP <= point.y <= drawing.BOTTOM


def test_a_diff_keeps_every_line_and_puts_findings_at_theirs():
    patch = "note\n--- a/e.py\n+++ b/e.py\n@@ -4,2 +4,3 @@\n same\n--- gone\n+++ new\n+last\n\\ No newline\n"
    finding = Finding(kind="import", file="e.py", line=6, patch_line=8, message="")
    rows = list(diff_view.rows(patch.replace("\n", "\r\n"), [finding]))
    assert [row.text for row in rows] == patch.splitlines()
    assert [(row.kind, row.old, row.new, len(row.findings)) for row in rows[4:8]] == [
        ("same", 4, 4, 0),
        ("removed", 5, None, 0),
        ("added", None, 5, 0),
        ("added", None, 6, 1),
    ]
