import io

import pyarrow.parquet as pq
import pytest

from appliance.evalsets import catalog
from appliance.evalsets.bundle import BundleReader, content_digest
from appliance.evalsets.item import Item


def items(count):
    return [Item(f"question {number}", f"answer {number}") for number in range(count)]


@pytest.mark.parametrize(("count", "sizes"), [(3, [3]), (5, [5]), (9, [9]), (10, [5, 5]), (17, [5, 5, 7])])
def test_the_last_block_absorbs_the_remainder(write, count, sizes):
    blocks = write(items(count)).blocks
    assert [blocks.rows(block) for block in range(blocks.count)] == sizes


def test_a_public_set_has_blocks_of_one(write):
    assert write(items(7), data_classification="public").blocks.count == 7


def test_a_public_set_is_sampled_alike_everywhere_and_in_proportion(write, stored):
    sizes = {"algebra": 60, "geometry": 30, "counting": 10}
    rows = [Item(f"{kind} {n}", "1", segment=kind) for kind, size in sizes.items() for n in range(size)]
    public = {"data_classification": "public", "segments": sorted(sizes)}
    here, there = (stored(write(rows[::step], name=f"n{step}", **public)) for step in (1, -1))
    assert [(item.key, item.input) for item in here] == [(item.key, item.input) for item in there]
    for count in range(1, 101):
        for sample in (here[:count], here[-count:]):
            for kind, size in sizes.items():
                assert abs(sum(item.segment == kind for item in sample) - size * count / 100) <= 1


def test_duplicates_share_a_block_and_have_keys_of_their_own(write, stored):
    rows = stored(write([*items(20), Item("QUESTION  3", "other"), Item("question 3", "answer 3")]))
    copies = [item for item in rows if item.input.endswith(" 3")]
    assert [item.duplicate for item in copies] == [False, True, True]
    assert len({item.block for item in copies}) == 1
    assert sum(item.block == copies[0].block for item in rows) == 7
    assert len({item.key for item in rows}) == 22


def test_one_question_with_other_options_is_no_duplicate(write, stored):
    rows = stored(write([Item("Which?", "A", choices=("x", "y")), Item("Which?", "A", choices=("x", "z"))]))
    assert [item.duplicate for item in rows] == [False, False]


def test_the_order_is_the_same_in_every_version_and_under_every_name(write, stored):
    first = [item.input for item in stored(write(items(40)))]
    second = [item.input for item in stored(write(items(60)[::-1], version="2"))]
    assert [text for text in second if text in first] == first
    assert [item.input for item in stored(write(items(40), name="other"))] == first


def test_the_content_digest_depends_on_neither_key_nor_order(write, stored):
    one, other = write(items(12)), write(items(12)[::-1], name="other")
    assert one.content_digest == other.content_digest == content_digest(stored(one))
    assert write(items(13), version="2").content_digest != one.content_digest


def test_blocks_and_rows_are_read_across_row_groups(root, write, stored):
    manifest = write(items(2300) + items(400))
    every = stored(manifest)
    with BundleReader(catalog.parquet(root, manifest), manifest) as reader:
        for block in range(manifest.blocks.count):
            assert {item.block for item in reader.blocks([block])} == {block}
        assert reader.blocks(range(manifest.blocks.count)) == every
        assert reader.rows(990, 2010) == every[990:2010]
        assert reader.rows(2690, 9999) == every[2690:]


def test_the_file_has_no_statistics(root, write):
    group = pq.read_metadata(io.BytesIO(catalog.parquet(root, write(items(5))))).row_group(0)
    assert not any(group.column(index).is_stats_set for index in range(group.num_columns))
