"""What lies beside the package, such as `infra` and `playbooks`, in a checkout or from a wheel."""

from pathlib import Path

from appliance.schema.errors import ApplianceError

EXAMPLE = "cluster.example.yaml"
SMALL_EXAMPLE = "cluster.small.example.yaml"

_PACKAGE = Path(__file__).resolve().parents[1]


def asset(name: str) -> Path:
    """A wheel keeps them side by side under `appliance/_assets`, so relative paths between them hold."""
    for folder in (_PACKAGE / "_assets" / name, _PACKAGE.parent / name):
        if folder.exists():
            return folder
    raise ApplianceError(f"This install of the appliance lacks {name}. Install it again from a whole clone.")
