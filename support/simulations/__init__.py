"""Seeded simulations. The benchmarks run many trials of each, and the tests a few."""
