"""The demo: a search on the shipped support tickets."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from appliance.evalsets import catalog
from appliance.ollama.server import any_ollama, local_endpoint
from appliance.ollama.starter import starter_embedder, starter_models
from appliance.registry.registering import record_import
from appliance.schema import documents
from appliance.schema.candidate import ModelRef
from appliance.schema.person import Person
from appliance.store.store import Store
from appliance.system.assets import asset

_TICKETS, _SOLVED = "demo_tickets", "demo_solved"
_REQUESTS = 300
_LONGEST_REPLY = 24


@contextmanager
def demo_spec(store: Store, person: Person, model: str | None, say: Callable[[str], None]) -> Iterator[str]:
    """The spec's text. An Ollama that was started for it lives as long as the block."""
    for name in (_TICKETS, _SOLVED):
        catalog.adopt(store.bundles, asset("evalsets") / name / "1", partial(record_import, store, person))
    with ExitStack() as stack:
        if model is None:
            endpoint = stack.enter_context(any_ollama(None, say))
            name, embedder = starter_models(endpoint, say)
        else:
            given = documents.validate(ModelRef, model, "--model")
            endpoint, name = given.endpoint or local_endpoint(), given.name
            embedder = starter_embedder(endpoint, say)
        # Held to the labels, as a sensible application would be. The starter model rambles once it is not.
        decoding = {"constrained": True} | ({} if model else {"max_tokens": _LONGEST_REPLY})
        yield documents.to_yaml(
            {
                "mode": "v2",
                "model": f"ollama://{name}@{endpoint}",
                "decoding": decoding,
                "benchmarks": [{"id": _TICKETS, "source": "internal", "dataset_version": "1"}],
                "search": {"retrieval": {"corpus": _SOLVED, "version": "1", "embedding_model": embedder}},
                "resources": {"max_requests": _REQUESTS},
            }
        )
