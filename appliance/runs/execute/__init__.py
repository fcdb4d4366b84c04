"""From a plan to tallies."""
