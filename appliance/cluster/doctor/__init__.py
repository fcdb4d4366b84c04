"""Checking a cluster from its admin host, or one machine from itself."""
