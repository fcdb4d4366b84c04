"""A cluster's keys and certificates."""
