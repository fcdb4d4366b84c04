"""`route serve`: a router behind Ollama's own API."""
