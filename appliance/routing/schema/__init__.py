"""The routing feature's files and records."""
