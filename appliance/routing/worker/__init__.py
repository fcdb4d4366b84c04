"""A router's work on text: measuring its arms, and answering by its choices."""
