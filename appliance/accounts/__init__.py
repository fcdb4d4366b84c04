"""Who is asking: users, tokens and sessions."""
