"""A router's use cases: train, sweep and open for serving."""
