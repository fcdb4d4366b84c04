"""Offering a winner or a router as a model, on Ollama's and OpenAI's chat routes. No text is kept."""
