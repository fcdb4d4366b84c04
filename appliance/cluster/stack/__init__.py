"""A whole cluster on one machine: real services, on loopback, for trying and for tests."""
