import pytest

from support.oversized_files import CASES, cap_memory, prepared

# These take seconds to make or to unpack. `benchmarks.hostile` runs them too.
COSTLY = ("columns.csv.gz", "rows.csv.gz", "blank-lines.csv.gz", "bomb.xlsx", "bomb.parquet")
ALIKE = ("-manifest.yaml", "-policy.yaml")


@pytest.mark.parametrize("name", [name for name in CASES if not name.endswith(COSTLY + ALIKE)])
def test_input_past_a_limit_is_refused_under_a_memory_cap(appliance, tmp_path, name):
    done = appliance(*prepared(name, tmp_path), code=1 if name == "bomb.zip" else 2, prepare=cap_memory)
    assert any(word in done.stdout + done.stderr for word in ("limit", "expands past", "nest")), done.stdout
