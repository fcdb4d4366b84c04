"""Finding the answer in a reply. Nothing here knows a task or a target."""
