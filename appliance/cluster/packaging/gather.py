"""All that one run of the playbooks hands out."""

from collections.abc import Collection, Sequence
from pathlib import Path

from appliance.cluster.packaging import models, programs
from appliance.cluster.packaging.flowise import flowise
from appliance.cluster.packaging.offline import contents
from appliance.cluster.packaging.wheel import wheel
from appliance.cluster.site import Site
from appliance.cluster.topology.hosts import hosts_of
from appliance.cluster.topology.schema import Cluster
from appliance.schema.base import Frozen
from appliance.schema.errors import BadInput
from appliance.settings import settings


class Payload(Frozen):
    wheel: Path
    programs: dict[str, programs.Program]
    models: list[models.Stored]


def program_names(cluster: Cluster, without: Collection[str] = ()) -> list[str]:
    ours = [one for one in hosts_of(cluster, "ollama") if not (one.adopted or one.server)]
    needed = {
        **dict.fromkeys(("uv", "minio", "mc", "qdrant"), True),
        "node": bool(cluster.ui.flowise_user),
        "python": cluster.ui.open_webui,
        "ollama": any(not one.gpus for one in ours),
        **dict.fromkeys(("ollama_gpu", "nvidia_driver"), any(one.gpus for one in ours)),
    }
    return [name for name, is_needed in needed.items() if is_needed and name not in without]


def held_models(site: Site, stores: Sequence[Path]) -> list[models.Stored]:
    """The models to hand out. A site's own Ollama gets none."""
    if all(one.server for one in hosts_of(site.cluster, "ollama")):
        return []
    return models.located(site.cluster.models, stores, site.folder / "models.json")


def bundle_folder(site: Site) -> Path:
    return settings().bundle or site.path.parent / "bundle"


def gather(site: Site, without: Collection[str] = (), *, workers_only: bool = False) -> Payload:
    """An air-gapped cluster takes everything from its bundle."""
    cluster, stores = site.cluster, models.usual_stores()
    bundle = bundle_folder(site) if cluster.network.air_gapped else None
    archives = {}
    if bundle:
        listed = contents.checked(bundle, quick=workers_only)
        if "qdrant" in listed.left_out and "qdrant" not in without and not workers_only:
            raise BadInput(
                f"{bundle} was made without qdrant. Make it again with it, "
                """or pass -e '{"cluster_without": ["qdrant"]}'."""
            )
        folder = f"/srv/bundle-{listed.files[contents.PACKAGES][:12]}"
        archives["packages"] = programs.Program(archive=bundle / contents.PACKAGES, folder=folder)
        stores.insert(0, bundle / "models")
    for name in ["uv"] if workers_only else program_names(cluster, without):
        archives[name] = programs.program(name, bundle and bundle / "programs")
    if "node" in archives:
        archives["flowise"] = flowise(bundle and bundle / "programs")
    held = [] if workers_only else held_models(site, stores)
    return Payload(wheel=wheel(), programs=archives, models=held)
