"""From a site's `cluster.yaml` to the lab's, which has no GPU, its own key and its own way out."""

from pathlib import Path
from typing import Any

from appliance.cluster.topology import description
from appliance.cluster.topology.hosts import ollama_entries
from appliance.cluster.topology.schema import Cluster
from appliance.schema import documents
from appliance.system.files import read_limited
from lab import network
from lab.place import INTERNET

FLOWISE_USER = "flo"


def adapted(source: Path, ssh_key: str, *, front_ends: bool) -> tuple[Cluster, dict[str, Any]]:
    """The cluster as the file gives it, and the keys of the lab's copy."""
    keys: dict[str, Any] = documents.parse_mapping(read_limited(source, documents.MAX_BYTES), source.name)
    if isinstance(keys.get("admin"), dict):
        keys["admin"]["ssh_keys"] = [ssh_key]
    given = description.parse(documents.to_yaml(keys).encode(), source.name)
    network.uplink_of(given)

    for node in keys["proxmox"]["nodes"]:
        node.pop("gpus", None)
    # An adopted machine, or a site's own, would have to bring its Ollama.
    kept = {"number", "slots"}
    keys["ollama"] = [one.model_dump(include=kept, exclude_defaults=True) for one in ollama_entries(given)]
    keys["ui"] = {"open_webui": True, "flowise_user": FLOWISE_USER} if front_ends else {"open_webui": False}
    keys["mirror"] = (keys.get("mirror") or {}) | {
        "proxy": None,
        "apt_upstream": None,
        "apt_security_upstream": None,
        "pypi_upstream": f"http://{INTERNET}/simple/",
    }
    return given, keys
