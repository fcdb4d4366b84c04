"""Whether a default search finds the better of the models that a spec names: python -m benchmarks.rivals"""

import argparse

from support.simulations.rivals import outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--items", type=int, default=300)
    parser.add_argument("--gain", type=float, default=0.1)
    options = parser.parse_args()
    for redrawn in (0.0, 0.1):
        counts = outcomes(options.items, options.gain, redrawn, options.repeats)
        names = ("finalist", "unnamed", "switch", "inconclusive", "keep")
        shares = ", ".join(f"{name} {counts[name] / options.repeats:.1%}" for name in names)
        print(f"tweaks redraw {redrawn:.0%}: {shares}, {counts['requests'] / options.repeats:.0f} requests")


if __name__ == "__main__":
    main()
