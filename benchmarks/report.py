"""How long a report takes in a fresh process, imports included: `python -m benchmarks.report`."""

import statistics
import subprocess
import sys
import tempfile

from support.made_up_results import card, evaluation, searched, tree, trial

REPEATS = 5

# The clock starts once the results exist, as it does at the end of a run. CPU time ignores other load.
CHILD = """
import pathlib, sys, time
from appliance.schema.results import Results
results = Results.model_validate_json(sys.stdin.read())
start = time.process_time()
from appliance.report.render import write_report
imported = time.process_time()
write_report(results, pathlib.Path(sys.argv[1]))
print(imported - start, time.process_time() - imported)
"""


def main() -> None:
    classes = [f"intent_{index}" for index in range(77)]
    cases = {
        "eval, 6 classes": evaluation(),
        "eval, 77 classes": evaluation(baseline=card(0.5, classes=classes)),
        "v1, 6 classes": trial(),
        "v2, 100 nodes": searched(tree=tree(100)),
    }
    print(f"{'report':<18}{'imports':>9}{'drawing':>9}   (CPU seconds, median of {REPEATS})")
    for name, results in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-c", CHILD, folder]
            runs = [
                subprocess.check_output(command, input=results.model_dump_json().encode())
                for _ in range(REPEATS)
            ]
        imports, drawing = (statistics.median(float(run.split()[i]) for run in runs) for i in (0, 1))
        print(f"{name:<18}{imports:>9.2f}{drawing:>9.2f}")


if __name__ == "__main__":
    main()
