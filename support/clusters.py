"""The example cluster, with changes."""

import copy
from pathlib import Path

import yaml

from appliance.cluster.topology import description

EXAMPLE = Path(__file__).parent.parent / "cluster.example.yaml"
SMALL = EXAMPLE.with_name("cluster.small.example.yaml")
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcH ann@admin"

_BASES = {path: yaml.safe_load(path.read_text()) for path in (EXAMPLE, SMALL)}


def described(base=EXAMPLE, **changes):
    """Mappings are merged into the example's, and None takes a key out."""
    return _merged(_merged(_BASES[base], {"admin": {"ssh_keys": [KEY]}}), changes)


def written(folder, **changes):
    path = folder / "cluster.yaml"
    path.write_text(yaml.safe_dump(described(**changes), sort_keys=False))
    return path


def cluster(**changes):
    return description.parse(yaml.safe_dump(described(**changes)).encode(), "cluster.yaml")


def nodes(count, gpus=("0000:01:00",)):
    return [{"name": f"pve{n}", "address": f"10.10.0.{10 + n}", "gpus": [*gpus]} for n in range(1, count + 1)]


def _merged(base, changes):
    merged = copy.deepcopy(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if nested else value
    return {key: value for key, value in merged.items() if value is not None}
