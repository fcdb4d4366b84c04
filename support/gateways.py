"""A gateway in a thread of the test's own process."""

from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal

from appliance.ollama.gateway.server import listening


@contextmanager
def gateway_before(upstream, keys=(), slots=1, say=lambda line: None):
    """Gives its URL."""
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(listening(upstream, "127.0.0.1", 0, keys, slots, say)) as url,
    ):
        yield url
