"""A cluster that lasts as long as one command."""

import importlib.util
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NoReturn

from filelock import FileLock, Timeout

from appliance.ollama.library import held_models
from appliance.ollama.server import any_ollama
from appliance.schema.base import Frozen
from appliance.schema.errors import BadInput
from appliance.schema.policy import POOL
from appliance.system.extras import missing_extra

_LOOK_SECONDS = 2


class Addresses(Frozen):
    url: str
    login_code: str | None
    """The admin's, for `appliance login`. None if they have logged in before."""
    mlflow_url: str
    pool: str
    gateways: tuple[str, ...]
    models: tuple[str, ...]
    folder: Path
    pids: dict[str, int | None]


def run(
    folder: Path,
    ollamas: Sequence[str],
    workers: int,
    new_login: bool,
    announce: Callable[[Addresses], None],
    say: Callable[[str], None],
) -> NoReturn:
    """Run until a signal raises KeyboardInterrupt. A part that dies is started again, as systemd would."""
    if sys.platform != "linux":
        raise BadInput("`appliance stack` needs Linux, as its workers do. Use `appliance serve` here.")
    if not all(map(importlib.util.find_spec, ("boto3", "celery", "mlflow", "psycopg"))):
        raise missing_extra("cluster", "The stack")
    from appliance.cluster.stack.cluster import cluster_on, services_in

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with ExitStack() as running:
        wanted: Sequence[str | None] = ollamas or (None,)
        upstreams = [running.enter_context(any_ollama(url, say)) for url in wanted]
        models = {model.name for url in upstreams for model in held_models(url) if not model.remote}
        running.enter_context(_claim(folder))
        say("Starting Postgres, RabbitMQ, MinIO and MLflow.")
        services = running.enter_context(services_in(folder, say))
        say("Starting the gateways, the orchestrator and the workers.")
        cluster = running.enter_context(cluster_on(services, folder, upstreams, workers, new_login=new_login))
        running.callback(say, "Stopping.")
        announce(
            Addresses(
                url=cluster.orchestrator.url,
                login_code=cluster.invitation.code if cluster.invitation else None,
                mlflow_url=services.mlflow.url,
                pool=POOL,
                gateways=tuple(gateway.url for gateway in cluster.gateways),
                models=tuple(sorted(models)),
                folder=folder,
                pids={part.folder.name: part.pid for part in cluster.all},
            )
        )
        while True:
            time.sleep(_LOOK_SECONDS)
            for part in cluster.all:
                if not part.pid:
                    part.launch()
                    say(
                        f"{part.folder.name} stopped, and starts again as process {part.pid}. See {part.log}."
                    )


@contextmanager
def _claim(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "stack.lock").acquire(timeout=0)
    except Timeout:
        raise BadInput(f"A stack is running in {folder}. Stop it, or give another --folder.") from None
    with held:
        yield
