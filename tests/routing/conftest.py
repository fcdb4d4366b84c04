import pytest

from support.terminal import tickets


@pytest.fixture
def routes(desk):
    """Imports a set that may be trained on, and writes route specs for it."""

    def spec(rows=None, settings=(), **keys):
        if not (desk.store.bundles / "tickets").exists():
            desk.evalset(rows=rows or tickets(50), **{"purpose": "training"} | dict(settings))
        return desk.route_spec(**{"budget": {"low": 20, "high": 60}, "rates": [5, 50]} | keys)

    return spec
