"""One cluster for all tests here: three workers, and three scripted Ollamas behind gateways."""

from contextlib import ExitStack

import pytest

from appliance.cluster.stack.cluster import Services, cluster_on
from appliance.evalsets import catalog
from support.planted_search import KEY, LAYOUT, SETS, Pool
from support.stack_users import Site, Tap
from support.terminal import Desk


@pytest.fixture(scope="session")
def services(postgres, rabbitmq, minio, mlflow_server):
    return Services(postgres, rabbitmq, minio, mlflow_server)


@pytest.fixture(scope="session")
def pool():
    with Pool() as pool:
        yield pool


@pytest.fixture(scope="session")
def site(services, pool, tmp_path_factory):
    """Its sets hold the planted string, as does every reply."""
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as running:
        cluster = running.enter_context(cluster_on(services, folder, pool.urls, 3, name="scripted"))
        site = Site(cluster, folder)
        site.tap = running.enter_context(Tap(cluster))
        outside = Desk(None, None, None, tmp_path_factory.mktemp("sources"))
        for kind, name, rows in SETS:
            catalog.key(site.home / "evalsets", name, KEY)
            site.bring_in(outside.csv(name, rows), name, kind, **LAYOUT[kind])
        yield site
