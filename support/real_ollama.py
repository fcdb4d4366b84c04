"""A real Ollama with real models, for the tests that carry the `ollama` marker.

The first use installs Ollama and downloads the models into the cache folder. APPLIANCE_TEST_OLLAMA names
a running server to use instead.
"""

import os

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_ollama" in item.fixturenames:
            item.add_marker(pytest.mark.ollama)


@pytest.fixture(scope="session")
def real_ollama():
    from appliance.ollama.server import own_ollama

    if running := os.environ.get("APPLIANCE_TEST_OLLAMA"):
        yield running
        return
    with own_ollama() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def _starter_models(real_ollama):
    from filelock import FileLock

    from appliance.ollama.starter import starter_models
    from appliance.system.home import cache

    # Parallel test processes share one folder of models.
    with FileLock(cache() / "starter-models.lock"):
        return starter_models(real_ollama, print)


@pytest.fixture(scope="session")
def chat_model(_starter_models):
    return _starter_models[0]


@pytest.fixture(scope="session")
def embed_model(_starter_models):
    return _starter_models[1]


@pytest.fixture(scope="session")
def modest_model(real_ollama, chat_model):
    """The chat model on one thread. On all cores it slows many times over beside any other process."""
    import ollama

    client, name = ollama.Client(real_ollama, trust_env=False), f"one-thread-{os.getpid()}"
    client.create(name, from_=chat_model, parameters={"num_thread": 1})
    yield name
    client.delete(name)
