import httpx
from matplotlib.figure import Figure

from appliance.web.client import trust
from lab.outside import REQUESTS
from support.terminal import until

TITLE = "Racing Candidates on Blocks of Items"


def test_a_pdf_is_read_on_the_papers_host_which_workers_cannot_reach(lab):
    page = Figure(figsize=(8.5, 11))
    page.text(0.1, 0.9, TITLE, size=22)
    for line in range(30):
        page.text(
            0.1,
            0.8 - line / 70,
            f"In round {line} the weaker half of the candidates is dropped from the race.",
        )
    page.savefig(lab.folder / "paper.pdf")

    lab.on("papers", "systemctl stop appliance-papers")
    try:
        assert "papers.internal" in lab.command("papers", "add", "paper.pdf", code=1).stderr
    finally:
        lab.on("papers", "systemctl start appliance-papers")
    until(lambda: lab.on("papers", "ss -Hltn sport 8070").stdout)
    assert [paper["title"] for paper in lab.json("papers", "add", "paper.pdf")] == [TITLE]

    assert not any(
        name in lab.on("worker-01", "cat /run/appliance/worker.env").stdout for name in ("GROBID", "QDRANT")
    )
    assert lab.on("worker-01", "bash -c ': </dev/tcp/papers.internal/8070'", check=False).returncode


def test_the_webhook_leaves_the_cluster_from_the_routers_address(lab, finished):
    until(lambda: f"{lab.site.cluster.network.uplink.address.ip} POST /hook\n" in REQUESTS.read_text())


def test_without_open_webui_the_proxy_points_to_the_console(lab):
    gateway = lab.site.only("ui-gateway")
    reply = httpx.get(
        f"https://{gateway.address}", verify=trust(str(lab.site.authority_file())), trust_env=False
    )
    assert reply.headers["Location"] == lab.site.url
