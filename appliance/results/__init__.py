"""What people do with finished runs."""
