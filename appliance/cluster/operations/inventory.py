"""Ansible's inventory: the hosts, and the part of the flow table that concerns each. It holds no secret."""

import shlex
from collections.abc import Callable
from typing import Any

from appliance.cluster.packaging.versions import versions
from appliance.cluster.site import Site
from appliance.cluster.topology.crossings import crossings
from appliance.cluster.topology.flows import OLLAMA_PORT, PORTS, Rule, networks, rules
from appliance.cluster.topology.hosts import FLOWISE, GUEST_ZONES, Host, hosts, hosts_of, ssh_address
from appliance.cluster.topology.schema import Cluster, Role
from appliance.dispatch import permissions
from appliance.schema.policy import POOL
from appliance.system.assets import asset


def group_of(role: Role) -> str:
    """Ansible warns of a group that is named like a host."""
    return f"{role.replace('-', '_')}_hosts"


def endpoint_of(host: Host) -> str:
    return f"https://{host.fqdn}:{PORTS['gateway']}"


def shared_variables(site: Site) -> dict[str, Any]:
    cluster, known_hosts = site.cluster, f'"{site.known_hosts}"'
    trust = [f"UserKnownHostsFile={known_hosts}", "StrictHostKeyChecking=accept-new", "HashKnownHosts=no"]
    return {
        "ansible_ssh_common_args": shlex.join(word for option in trust for word in ("-o", option)),
        **({"ansible_ssh_private_key_file": str(site.ssh_key)} if site.ssh_key else {}),
        "playbooks_folder": str(asset("playbooks")),
        "debian": versions().debian.model_dump(mode="json"),
        "cluster": cluster.model_dump(mode="json"),
        "cluster_file": str(site.path),
        "cluster_folder": str(site.folder),
        "cluster_ports": {**PORTS, "ollama": OLLAMA_PORT},
        "cluster_addresses": {host.name: str(host.address) for host in hosts(cluster)},
        "cluster_subnets": [str(cluster.network.segment(zone).subnet) for zone in GUEST_ZONES],
        "cluster_proxy": f"http://{proxy.address}:{proxy.port}" if (proxy := cluster.mirror.proxy) else "",
        "cluster_pool": POOL,
        "cluster_flowise_name": FLOWISE,
        "cluster_slots": {endpoint_of(host): host.slots for host in hosts_of(cluster, "ollama")},
        "cluster_broker_permissions": permissions.orchestrator()._asdict(),
    }


def host_variables(cluster: Cluster, host: Host) -> dict[str, Any]:
    forwarded = crossings(cluster) if host.role == "router" else ()
    crossing = {(passage.source, passage.target) for _, _, passage in forwarded}
    return {
        "ansible_host": str(ssh_address(cluster, host)),
        "ansible_user": host.ssh_user,
        # Set to false, it would overrule a task that becomes another account.
        **({} if host.ssh_user == "root" else {"ansible_become": True}),
        "machine": host.model_dump(mode="json"),
        "firewall_inbound": _rows(cluster, lambda rule: rule.target == host.role),
        "firewall_outbound": _rows(cluster, lambda rule: rule.source == host.role),
        "firewall_forward": _rows(cluster, lambda rule: (rule.source, rule.target) in crossing),
    }


def _rows(cluster: Cluster, wanted: Callable[[Rule], bool]) -> list[dict[str, Any]]:
    return [
        {
            "name": f"{rule.source} to {rule.target}: {rule.service}",
            "sources": [str(network) for network in networks(cluster, rule.source)],
            "targets": [str(network) for network in networks(cluster, rule.target)],
            "protocol": rule.protocol,
            "port": rule.port,
        }
        for rule in filter(wanted, rules(cluster))
    ]
