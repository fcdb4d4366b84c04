"""A browser sends a file to the cluster's MinIO, under TLS and from the console's origin."""

from playwright.sync_api import expect

from appliance.cluster.topology.flows import PORTS
from support.browser import press, upload
from support.terminal import Desk, tickets


def test_a_browser_uploads_through_minio_under_tls(lab, new_page):
    page, sent = new_page(lab.site.url), []
    page.on("request", lambda request: request.method == "PUT" and sent.append(request.url))
    page.goto("/")
    page.get_by_label("Key or one-time code").fill(lab.tokens["admin"])
    press(page, "Sign in")
    expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
    upload(page, Desk(None, None, None, lab.folder).csv("uploaded", tickets(30)))
    expect(page.locator("#problem:visible, h1:has-text('mported')")).to_be_visible()

    assert "30 rows, confidential" in page.inner_text("main")
    assert {url.split("/appliance/")[0] for url in sent} == {
        f"https://{lab.site.only('registry').address}:{PORTS['s3']}"
    }
