"""From tallies to a sealed folder of results."""
