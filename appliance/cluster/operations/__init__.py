"""What the admin host does to a running cluster."""
