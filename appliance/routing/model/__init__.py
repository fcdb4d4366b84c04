"""Choosing how to answer under load: the watcher, the router, its training and the simulator. No I/O."""
