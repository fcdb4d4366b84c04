import csv
import json
from collections import defaultdict

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from appliance.evalsets.importer import import_file
from appliance.evalsets.request import Layout, Request, Settings
from appliance.schema.base import digest
from appliance.schema.errors import BadInput, Refused


def talks(groups, size, column="conversation_id", first=0):
    return [
        {"text": f"message {n} of talk {g}.", "label": "ab"[g % 2], column: f"c{g}"}
        for g in range(first, first + groups)
        for n in range(size)
    ]


def save(path, rows):
    if path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    elif path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for cells in (rows[0], *(row.values() for row in rows)):
            book.active.append(list(cells))
        book.save(path)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


@pytest.fixture
def bring(root, tmp_path):
    def imported(rows, ending="jsonl", name="talks", version="1", **layout):
        save(path := tmp_path / f"file.{ending}", rows)
        settings = Settings(name=name, version=version, task="label")
        layout = Layout(input="text", target="label", **layout)
        done = import_file(root, Request(path=path, layout=layout, settings=settings))
        return done.manifest, " ".join(done.findings.notices)

    return imported


def texts(*inputs):
    return [{"text": text, "label": "ab"[n % 2]} for n, text in enumerate(inputs)]


@pytest.mark.parametrize("size", [2, 5, 20])
def test_a_group_lies_in_one_block_and_counts_once(bring, stored, size):
    manifest, _ = bring(talks(21, size, "matter"), group="matter")
    rows, blocks = stored(manifest), defaultdict(set)
    for item in rows:
        blocks[item.input.split()[-1]].add(item.block)
    assert {len(own) for own in blocks.values()} == {1}
    assert manifest.groups == sum(not item.duplicate for item in rows) == 21
    assert manifest.blocks.count == (7 if size == 2 else 21)
    assert len({item.key for item in rows}) == 21 * size


@pytest.mark.parametrize(
    ("ending", "column"),
    [("csv", "Customer ID"), ("jsonl", "threadId"), ("parquet", "conversation"), ("xlsx", "session_no")],
)
def test_a_column_of_ids_is_recognised_in_every_format_and_can_be_declined(bring, ending, column):
    manifest, told = bring(talks(8, 3, column), ending)
    assert manifest.groups == 8
    assert column in told
    assert "--no-group" in told
    assert bring(talks(8, 3, column), ending, version="2", find_groups=False)[0].groups is None


@pytest.mark.parametrize(
    "rows",
    [talks(8, 3, "customer_type"), talks(24, 1), talks(3, 8, "customer")],
    ids=["another name", "no value repeats", "a few categories"],
)
def test_other_columns_make_no_groups(bring, rows):
    manifest, _ = bring(rows)
    assert (manifest.groups, manifest.blocks.count) == (None, 4)


def test_rows_with_no_id_are_not_one_group(bring):
    nobody = [
        row | {"conversation_id": blank}
        for row, blank in zip(talks(4, 1, first=50), ("", None, "N/A", "N/A"), strict=True)
    ]
    assert bring(talks(8, 2) + nobody)[0].groups == 12


def test_a_duplicate_joins_the_groups_that_hold_it(bring):
    rows = talks(8, 2)
    assert bring([*rows, rows[0] | {"conversation_id": "c1"}])[0].groups == 7


@pytest.mark.parametrize(
    "spelled",
    [
        "\n".join,
        lambda turns: " ".join(["A customer writes to the shop:", *turns]),
        lambda turns: [{"role": "user", "content": turn} for turn in turns],
    ],
    ids=["lines", "one line", "chat"],
)
def test_a_thread_is_related_to_its_continuations(bring, spelled):
    threads = [[f"Order {g} is late", "Which one?", "The blue one", "Sorry"] for g in range(12)]
    manifest, told = bring(texts(*(spelled(turns[:count]) for turns in threads for count in (1, 2, 3, 4))))
    assert manifest.groups == 12
    assert "36 input(s) continue another" in told


def test_items_that_share_a_template_or_a_greeting_are_not_related(bring):
    form = "Dear support team, I am writing about the order with the number"
    inputs = [
        form,
        *(f"{form} {n}" for n in range(30)),
        "Hi",
        "Hi there",
        *(f"Hello\nabout {n}" for n in range(9)),
        "Hello",
    ]
    assert bring(texts(*inputs))[0].groups is None


def test_groups_keep_their_order_while_the_set_and_they_grow(bring, stored):
    def order(manifest):
        return [
            talk
            for talk in dict.fromkeys(int(item.input.split()[-1][:-1]) for item in stored(manifest))
            if talk < 20
        ]

    assert order(bring(talks(20, 2))[0]) == order(bring(talks(30, 4)[::-1], name="more")[0])


def test_another_grouping_needs_a_new_version(bring):
    bring(talks(8, 3))
    with pytest.raises(Refused, match="groups"):
        bring(talks(8, 3), find_groups=False)
    with pytest.raises(BadInput, match="--no-group"):
        bring(talks(8, 3), group="conversation_id", find_groups=False)


def test_a_manifest_without_groups_has_the_digest_that_approvals_and_tallies_know(bring):
    manifest, _ = bring(talks(9, 1))
    assert digest(manifest) == digest(manifest.model_dump(mode="json", exclude={"groups"}))
