"""Setting up and looking after the machines and services of a cluster."""
