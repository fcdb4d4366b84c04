"""What a client does, standalone or through a server. The command and the Python API both stand on this."""
