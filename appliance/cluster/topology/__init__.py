"""`cluster.yaml`, and the hosts and network flows that follow from it."""
