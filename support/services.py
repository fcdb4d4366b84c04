"""Real Postgres, RabbitMQ, MinIO and MLflow on loopback, each started when a test first asks for it.

Each has `url`, `folder`, `kill()` and `start()`. A test that kills one starts it again; `start()` does
nothing to one that is running. Tests that use them carry the marker `cluster`.
"""

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of parallel test processes, one starts the services."""
    for item in items:
        if item.get_closest_marker("cluster"):
            item.add_marker(pytest.mark.xdist_group("cluster"))


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """`new_database()` gives the URL of an empty database, and `dump()` all of them as SQL."""
    from appliance.cluster.stack.postgres import Postgres

    with Postgres(tmp_path_factory.mktemp("postgres")) as service:
        yield service


@pytest.fixture(scope="session")
def rabbitmq(tmp_path_factory):
    """`url` is the administrator's. `add_account(name, configure, write, read, vhost="/")` gives another."""
    from appliance.cluster.stack.rabbitmq import RabbitMQ

    with RabbitMQ(tmp_path_factory.mktemp("rabbitmq")) as service:
        yield service


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """Has `access_key`, `secret_key`, `new_bucket()`, which gives a name, and a boto3 `client()`."""
    from appliance.cluster.stack.minio import MinIO

    with MinIO(tmp_path_factory.mktemp("minio")) as service:
        yield service


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory):
    from appliance.cluster.stack.mlflow import MLflow

    with MLflow(tmp_path_factory.mktemp("mlflow")) as service:
        yield service
