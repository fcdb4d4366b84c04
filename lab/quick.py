"""Most of Ansible's time goes on starting Python for each task. Mitogen keeps one running on each host."""

from importlib.resources import files

from appliance.cluster.site import Site
from appliance.cluster.topology.hosts import hosts, ssh_address
from appliance.system.files import write_whole
from lab import machines


def settings(site: Site) -> dict[str, str]:
    """Ansible's environment. Mitogen enters only known hosts, so this also records their keys."""
    lines = (
        f"{ssh_address(site.cluster, host)} "
        + (machines.disk(host.name) / "etc/ssh/ssh_host_ed25519_key.pub").read_text()
        for host in hosts(site.cluster)
    )
    write_whole(site.known_hosts, "".join(lines))
    return {
        "ANSIBLE_STRATEGY": "mitogen_linear",
        "ANSIBLE_STRATEGY_PLUGINS": str(files("ansible_mitogen") / "plugins" / "strategy"),
    }
