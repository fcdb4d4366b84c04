"""Small seeded versions of `benchmarks.reuse`."""

import pytest

from support.simulations.reuse import SERIES, power, related, series


@pytest.mark.parametrize(("size", "grouping"), [(5, "declared"), (20, "column"), (20, "threads")])
def test_related_items_do_not_narrow_the_interval(store, size, grouping):
    equal, better = related(store, size, grouping, 100)
    assert equal.switched <= 0.05
    assert min(equal.covered, better.covered) >= 0.9


def test_the_same_items_would_if_they_were_not_grouped(store):
    assert related(store, 20, "declined", 50)[0].covered < 0.7


def test_a_series_of_equal_challengers_seldom_switches_across_versions_and_names(store):
    found = series(store, "v2", changing=True, repeats=60)
    assert found.numbers == list(range(1, SERIES + 1))
    assert found.switched <= 0.06 < found.as_first_tries


def test_a_true_gain_is_still_found_at_the_tenth_try():
    assert power(500, 0.2, 10, 100) >= 0.8
