"""People with a browser. Their screenshots go to `lab/screenshots` in the cache folder."""

import pytest

from appliance.system.home import cache

SCREENSHOTS = cache() / "lab" / "screenshots"


@pytest.fixture
def shot():
    return lambda page, name: page.screenshot(path=SCREENSHOTS / f"{name}.png", animations="disabled")
