"""What should run on each host, and the commands that show whether it works."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from appliance.cluster.packaging.versions import versions
from appliance.cluster.secrets.authority import RENEW_WITHIN
from appliance.cluster.site import Site
from appliance.cluster.topology.flows import PORTS
from appliance.cluster.topology.hosts import Host

CONVERGE = "Run `ansible-playbook site.yml`."


class Command(NamedTuple):
    check: str
    script: str
    fix: str


def units(site: Site, host: Host) -> tuple[str, ...]:
    caches = () if site.cluster.network.air_gapped else ("apt-cacher-ng", "devpi")
    postgres = f"postgresql@{versions().debian.postgres}-main"
    logs = ("appliance-logs", "appliance-logs-seal.timer", "appliance-logs-prune.timer")
    ui = site.cluster.ui
    own = {
        "mirror": ("nginx", "chrony", *caches),
        "registry": (postgres, "minio", "mlflow", "nginx", *logs),
        "queue": ("rabbitmq-server", "appliance-expire-accounts.timer"),
        "vector": ("qdrant",),
        "papers": ("nginx",) if site.cluster.grobid_port else ("appliance-papers",),
        "ui-gateway": (
            "nginx",
            *(["open-webui"] if ui.open_webui else []),
            *([postgres, "flowise"] if ui.flowise_user else []),
        ),
        "ollama": ("appliance-gateway",) if host.server else ("ollama", "appliance-gateway"),
        "orchestrator": (
            "appliance",
            "appliance-retention.timer",
            *["appliance-winner"] * bool(site.cluster.serve),
        ),
        "worker": ("appliance-worker",),
    }
    return ("nftables", "rsyslog", *own.get(host.role, ()))


def commands(site: Site, host: Host) -> Iterator[Command]:
    def read(unit: str) -> str:
        return f"Read `journalctl -u {unit}` on {host.name}."

    yield Command("firewall", "nft list chain inet appliance output | grep -q 'policy drop'", CONVERGE)
    if host.role != "worker":
        ending = f"openssl x509 -in /etc/appliance/tls/cert.pem -checkend {RENEW_WITHIN.days // 2 * 86400}"
        yield Command("certificate", f"{ending} >&2", f"{CONVERGE} It renews the certificate.")
    match host.role:
        case "registry":
            yield Command(
                "postgres", "runuser -u postgres -- psql appliance -Atqc '' ", read("'postgresql@*'")
            )
            yield Command(
                "s3", _get(f"https://{host.fqdn}:{PORTS['s3']}/minio/health/cluster"), read("minio")
            )
            yield Command("mlflow", _get("http://127.0.0.1:5001/health"), read("mlflow"))
            yield Command("logs", "appliance-logs verify >&2", "Find out who changed the logs.")
        case "queue":
            fix = "Give the queue more memory or disk, under `sizes`."
            yield Command(
                "broker", "rabbitmq-diagnostics -q check_local_alarms >&2", f"{read('rabbitmq-server')} {fix}"
            )
        case "papers":
            fix = (
                "Start your GROBID on grobid_port." if site.cluster.grobid_port else read("appliance-papers")
            )
            yield Command("extractor", _get(f"https://{host.fqdn}:{PORTS['grobid']}/api/isalive"), fix)
        case "ui-gateway" if site.cluster.ui.open_webui:
            yield Command("open-webui", _get(f"https://{host.fqdn}/health"), read("open-webui"))
        case "ollama":
            yield Command(
                "gateway", _get(f"https://{host.fqdn}:{PORTS['gateway']}/metrics"), read("appliance-gateway")
            )
            if host.gpus:
                yield Command("gpu", "nvidia-smi --query-gpu=name --format=csv,noheader", CONVERGE)
        case "worker":
            missing = "test -e /run/appliance/stamp || { echo it holds no credentials; exit 1; }"
            yield Command("enrolment", missing, "Run `appliance workers sync`, and timer.yml to repeat that.")
            suite = (
                f"https://mirror.internal:{PORTS['apt']}/debian/dists/{versions().debian.release}/InRelease"
            )
            index = f"https://mirror.internal:{PORTS['pypi']}/simple/celery/"
            yield Command(
                "mirror", f"{_get(suite)} && {_get(index)}", "Check the mirror's way out, or its bundle."
            )


def _python(code: str) -> str:
    prelude = "import json, sys, urllib.request as web; sys.tracebacklimit = 0; "
    return f"SSL_CERT_FILE=/etc/appliance/ca.pem python3 -c {shlex.quote(prelude + code)}"


def _get(url: str) -> str:
    return _python(f"web.urlopen({url!r}, timeout=60).read()")
