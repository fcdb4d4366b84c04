"""What an audit entry costs to write and to check."""

import statistics
import tempfile
import time
from pathlib import Path

from appliance.accounts.local_user import local_person
from appliance.governance import audit, auditing
from appliance.store.store import Store

ENTRIES = 2000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder))
        person = local_person(store)
        seconds = []
        for number in range(ENTRIES):
            start = time.perf_counter()
            audit.record(store, person, "run.start", sets=["tickets/1"], run=f"run-{number}")
            seconds.append(time.perf_counter() - start)
        start = time.perf_counter()
        check = auditing.verify(store)
        checking = time.perf_counter() - start
    if not check.ok:
        raise SystemExit(check.faults[0].message)
    print(f"| Step, over {ENTRIES:,} entries | ms per entry |\n| --- | --- |")
    print(f"| record, median | {1000 * statistics.median(seconds):.1f} |")
    print(f"| record, 99th percentile | {1000 * statistics.quantiles(seconds, n=100)[98]:.1f} |")
    print(f"| verify | {1000 * checking / ENTRIES:.2f} |")


if __name__ == "__main__":
    main()
