"""What the critic's checks add to the drawing of a report: `python -m benchmarks.critic`."""

import time

from appliance.report.critic.release import released
from appliance.report.render import draft
from support.made_up_results import card, evaluation, searched, tree, trial


def main() -> None:
    cases = {
        "eval, 77 classes": evaluation(baseline=card(0.5, classes=[f"intent_{n}" for n in range(77)])),
        "v1, 6 classes": trial(),
        "v2, 100 nodes": searched(tree=tree(100)),
    }
    for name, results in cases.items():
        start = time.process_time()
        document = draft(results)
        drawn = time.process_time()
        released(document, results)
        print(f"{name:<18}{(time.process_time() - drawn) / (drawn - start):.1%} of the CPU time of drawing")


if __name__ == "__main__":
    main()
