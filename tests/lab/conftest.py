"""These tests need a lab that site.yml has set up. `make lab` and `make lab-full` run them."""

import os
import shutil

import pytest

if not os.environ.get("APPLIANCE_LAB"):
    collect_ignore_glob = ["test_*.py", "ui"]


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    from tests.lab.visit import Visit

    return Visit(tmp_path_factory.mktemp("lab"))


@pytest.fixture(scope="session")
def finished(lab):
    """The summary of a search on a confidential set, in every item of which a string is planted."""
    run_id = lab.begin(lab.spec(requests=70))
    return lab.json("runs", "watch", run_id)


@pytest.fixture(scope="module")
def new_page(lab):
    """Gives a page in a browser of its own, which can reach the lab's web hosts and nothing else."""
    from playwright.sync_api import expect, sync_playwright

    from appliance.cluster.topology.hosts import FLOWISE

    hosts = [lab.site.only(role).address for role in ("ui-gateway", "orchestrator", "registry")]
    rules = f"MAP {FLOWISE} {hosts[0]}, MAP * ~NOTFOUND" + "".join(f", EXCLUDE {host}" for host in hosts)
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
