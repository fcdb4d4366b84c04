"""A withdrawal on the stack, while a run is under way, and a search of every service's own files."""

import pytest

from appliance.evalsets import catalog, keys
from appliance.governance import retention
from appliance.registry import datasets
from appliance.runs import records
from appliance.schema.policy import POOL
from support.leaks import holds, leaking, packings
from support.planted_search import LAYOUT
from support.terminal import Desk, tickets, until

pytestmark = pytest.mark.cluster

ITEM, NAME = "zqwithdrawnitem", "Zqwithdrawnname"
SPEC = {"model": f"ollama://small@{POOL}", "benchmarks": [{"id": "consented"}]}


def test_after_a_withdrawal_no_service_yields_an_item_a_name_or_the_key(site, pool, tmp_path):
    rows = [row | {"id": f"{ITEM}-{row['id']}", "text": f"{ITEM} {row['text']}"} for row in tickets(150)]
    rows = [row | {"team": f"{NAME} {row['team']}", "label": f"{NAME} {row['label']}"} for row in rows]
    site.bring_in(Desk(None, None, None, tmp_path).csv("consented", rows), "consented", **LAYOUT["evalset"])
    pool.renew("before the withdrawal")
    site.forget_tries()
    site.ended(finished := site.begin(SPEC))
    site.tracked(finished)
    assert NAME in site.call(datasets.show_bundle, name="consented").model_dump_json()
    key = keys.get(site.home / "evalsets", "consented/1")
    copy = site.objects()[f"evalsets/consented/1/{catalog.DATASET}"]
    assert holds(keys.decrypt(key, copy), ITEM)

    pool.renew("during the withdrawal")
    site.forget_tries()
    for server in pool.servers:
        server.seconds = 0.2
    try:
        stopped = site.begin(SPEC)
        until(lambda: any(server.chats for server in pool.servers))
        site.call(retention.withdraw, name="consented", version="1", reason="Consent ended")
        sent = sum(len(server.chats) for server in pool.servers)
        assert site.call(records.show, run_id=stopped).status == "cancelled"
        until(lambda: len(site.workers("idle")) == 3)
        assert sum(len(server.chats) for server in pool.servers) == sent < len(rows)
    finally:
        for server in pool.servers:
            server.seconds = 0

    left = [name for name in site.objects() if "/consented/" in name and not name.startswith("identities/")]
    assert left == ["evalsets/consented/1/manifest.yaml"]
    services = site.services
    folders = (site.folder, *(service.folder for service in services.all))
    texts = [services.postgres.dump().encode(), *(bytes(one.body) for one in list(site.tap.messages))]
    assert not any(holds(text, ITEM, NAME, key.hex()) for text in texts)
    for folder in folders:
        assert leaking(folder, ITEM, NAME, key.hex()) == []
    assert not [path for path in site.home.rglob("*") if path.is_file() and key in path.read_bytes()]

    # The same search finds a copy that MinIO has wrapped in its own format.
    bucket = services.minio.new_bucket()
    for form, content in packings("zqcontrol").items():
        services.minio.client().put_object(Bucket=bucket, Key=form, Body=content)
    assert len(leaking(next(services.minio.folder.rglob(bucket)), "zqcontrol")) == 3
