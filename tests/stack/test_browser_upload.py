import pytest
from playwright.sync_api import expect

from appliance.accounts import tokens
from appliance.governance import retention
from appliance.registry import datasets
from support.browser import upload
from support.leaks import PLANTED, holds, leaking
from support.terminal import Desk, tickets

pytestmark = pytest.mark.cluster


def test_a_browser_uploads_to_the_object_store_and_a_worker_imports(signed_in, site, tmp_path):
    rows = [row | {"text": f"{PLANTED} {row['text']}"} for row in tickets(30)]
    page, sent = signed_in(site.url, site.call(tokens.own_code).token), []
    before = set(site.objects())
    page.on("request", lambda request: sent.append((request.method, request.url)))
    upload(page, Desk(None, None, None, tmp_path).csv("uploaded", rows))
    expect(page.locator("#problem:visible, h1:has-text('Imported')")).to_be_visible()
    assert "Imported uploaded/1" in page.inner_text("main")

    assert {url.startswith(site.services.minio.url) for method, url in sent if method == "PUT"} == {True}
    added = {key: holds(content) for key, content in site.objects().items() if key not in before}
    assert {"evalsets/uploaded/1/dataset.parquet", "evalsets/uploaded/1/manifest.yaml"} <= added.keys()
    assert not any(added.values())
    assert leaking(site.cluster.orchestrator.folder) == []
    assert not any(holds(bytes(message.body)) for message in site.tap.messages)
    assert site.call(datasets.verify_bundles, name="uploaded")[0].status == "ready"
    site.call(retention.withdraw, name="uploaded", version="1", reason="The other tests count the bundles")
