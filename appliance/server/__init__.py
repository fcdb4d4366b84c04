"""What only a server does: supervising runs, and keeping track of workers."""
