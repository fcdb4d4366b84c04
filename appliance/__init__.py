"""The MAS appliance: a private evaluation lab for models that run on Ollama.

The public interface is the `appliance` command. Every module below this one is private and may change
between releases.
"""

__version__ = "0.2.0"
__all__ = ["__version__"]
