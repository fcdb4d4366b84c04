"""Evaluate models on Ollama, on data that may not leave the building.

The names in `__all__` and the `appliance` command are public. Every module below this one may change.
"""

from importlib import import_module

__version__ = "0.2.0"
__all__ = [
    "ApplianceError",
    "BadInput",
    "Refused",
    "Result",
    "Unfinished",
    "approve",
    "compare",
    "export_evidence",
    "import_corpus",
    "import_evalset",
    "resume",
    "run",
    "verify",
    "winner",
]


def __getattr__(name: str) -> object:
    """They load on first use, since each command and each worker imports this package too."""
    if name not in __all__:
        raise AttributeError(f"module 'appliance' has no attribute {name!r}")
    return getattr(import_module("appliance.api.functions"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
