"""The words that an embedding model was trained to find before its input. Ollama adds none."""

import re

_INSTRUCTED = "Instruct: Given a question, retrieve passages that answer it\nQuery: "
_SEARCHING = "Represent this sentence for searching relevant passages: "
_FAMILIES = {
    r"nomic-embed-text": ("search_query: ", "search_document: "),
    r"qwen3-embedding|\be5-.*instruct": (_INSTRUCTED, ""),
    r"\be5\b": ("query: ", "passage: "),
    r"embeddinggemma": ("task: search result | query: ", "title: none | text: "),
    r"arctic-embed(2|.*v2)": ("query: ", ""),
    r"arctic-embed|mxbai-embed|\bbge-(small|base|large)(?!-zh)": (_SEARCHING, ""),
}


def prefixes(*names: object) -> tuple[str, str]:
    """For a query and for a document. A copy under a new name is known by the names that it came with."""
    spelled = "\n".join(re.sub(r"[\s_]+", "-", str(name).lower()) for name in names if name)
    return next((pair for family, pair in _FAMILIES.items() if re.search(family, spelled)), ("", ""))
