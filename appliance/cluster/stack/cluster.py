"""The parts, wired together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from appliance.accounts import users
from appliance.cluster.stack.minio import MinIO
from appliance.cluster.stack.mlflow import MLflow
from appliance.cluster.stack.parts import Gateway, Orchestrator, Worker
from appliance.cluster.stack.postgres import Postgres
from appliance.cluster.stack.rabbitmq import RabbitMQ
from appliance.cluster.stack.service import Service, await_all
from appliance.dispatch import permissions
from appliance.governance.grants import job_key
from appliance.governance.policy_file import account_name, site_policy, write_policy
from appliance.schema.identity import Invitation
from appliance.schema.person import Person
from appliance.schema.policy import POOL
from appliance.store.store import Store


@dataclass(frozen=True)
class Services:
    postgres: Postgres
    rabbitmq: RabbitMQ
    minio: MinIO
    mlflow: MLflow

    @property
    def all(self) -> tuple[Service, ...]:
        return (self.postgres, self.rabbitmq, self.minio, self.mlflow)


@dataclass(frozen=True)
class Cluster:
    services: Services
    orchestrator: Orchestrator
    gateways: tuple[Gateway, ...]
    workers: tuple[Worker, ...]
    invitation: Invitation | None
    """The admin's one-time login, unless they have logged in before."""

    @property
    def all(self) -> tuple[Service, ...]:
        return (*self.services.all, *self.gateways, self.orchestrator, *self.workers)


@contextmanager
def services_in(folder: Path, say: Callable[[str], None]) -> Iterator[Services]:
    services = Services(
        Postgres(folder / "postgres", say),
        RabbitMQ(folder / "rabbitmq", say),
        MinIO(folder / "minio", say),
        MLflow(folder / "mlflow"),
    )
    with _together(services.all):
        yield services


@contextmanager
def cluster_on(
    services: Services,
    folder: Path,
    ollamas: Sequence[str],
    workers: int,
    *,
    name: str = "appliance",
    new_login: bool = False,
) -> Iterator[Cluster]:
    """An orchestrator, workers, and a gateway for each Ollama. Database, bucket and vhost are `name`."""
    broker, minio, home = services.rabbitmq, services.minio, folder.absolute() / "orchestrator" / "home"
    settings = {
        "APPLIANCE_HOME": str(home),
        "APPLIANCE_DATABASE_URL": services.postgres.new_database(name),
        "APPLIANCE_S3_URL": minio.url,
        "APPLIANCE_S3_BUCKET": minio.new_bucket(name),
        "APPLIANCE_S3_ACCESS_KEY": minio.access_key,
        "APPLIANCE_S3_SECRET_KEY": minio.secret_key,
        "APPLIANCE_BROKER_URL": broker.add_account("orchestrator", *permissions.orchestrator(), name),
        "MLFLOW_TRACKING_URI": services.mlflow.url,
        # So that a model with no endpoint is looked for in the pool.
        "OLLAMA_HOST": POOL,
    }
    orchestrator, key = Orchestrator(home.parent, settings), home / "keys" / "jobs.pem"
    gateways = tuple(Gateway(folder / f"gateway-{n}", url, key) for n, url in enumerate(ollamas, 1))
    crew = tuple(
        Worker(folder / worker, broker.add_account(worker, *permissions.worker(worker), name), key)
        for worker in (f"worker-{n:02}" for n in range(1, workers + 1))
    )
    store = Store(home, database_url=settings["APPLIANCE_DATABASE_URL"])
    try:
        invitation = _prepared(store, tuple(gateway.url for gateway in gateways), new_login)
    finally:
        store.engine.dispose()
    with _together((*gateways, *crew, orchestrator)):
        yield Cluster(services, orchestrator, gateways, crew, invitation)


def _prepared(store: Store, pool: tuple[str, ...], new_login: bool) -> Invitation | None:
    """The admin is made here, because the server would print the login into its log."""
    owner, policy = Person(name=account_name(), roles=frozenset({"admin"})), site_policy(store)
    job_key(store)
    write_policy(store, owner, policy.model_copy(update={"pools": policy.pools | {POOL: pool}}))
    return users.first_admin(store) or (users.recover(store, owner, users.FIRST_ADMIN) if new_login else None)


@contextmanager
def _together(services: Sequence[Service]) -> Iterator[None]:
    """They start side by side, and stop from the last to the first."""
    with ExitStack() as running:
        for service in services:
            running.callback(service.stop)
            service.launch()
        await_all(services)
        yield
