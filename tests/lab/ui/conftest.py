"""People with a browser. Their screenshots go to `lab/screenshots` in the cache folder."""

import shutil

import pytest

from appliance.cluster.topology.hosts import FLOWISE
from appliance.system.home import cache

SCREENSHOTS = cache() / "lab" / "screenshots"


@pytest.fixture(scope="session")
def new_page(lab):
    """Gives a page in a browser of its own, which can reach the lab's two web hosts and nothing else."""
    from playwright.sync_api import expect, sync_playwright

    gateway, orchestrator = (lab.site.only(role).address for role in ("ui-gateway", "orchestrator"))
    rules = f"MAP {FLOWISE} {gateway}, MAP * ~NOTFOUND, EXCLUDE {gateway}, EXCLUDE {orchestrator}"
    assert shutil.which("chromium"), "install chromium"
    expect.set_options(timeout=180_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=[f"--host-resolver-rules={rules}", "--no-proxy-server"],
        )

        def opened(url):
            # Chromium takes an authority only from its own store. The other clients check the certificate.
            size = {"width": 1200, "height": 950}
            page = browser.new_context(base_url=url, ignore_https_errors=True, viewport=size).new_page()
            page.set_default_timeout(180_000)
            return page

        yield opened
        browser.close()


@pytest.fixture
def shot():
    return lambda page, name: page.screenshot(path=SCREENSHOTS / f"{name}.png", animations="disabled")
