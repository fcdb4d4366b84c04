"""Where code that nobody has vouched for runs: patches, and the programs that a model writes."""
