"""The Proxmox resources of a cluster."""

import pulumi
import pulumi_proxmoxve as proxmox

from appliance.cluster.topology.hosts import GUEST_ZONES, hosts
from appliance.cluster.topology.schema import Cluster
from appliance.schema.errors import BadInput

from . import containers, firewall, network, vms


def declare(cluster: Cluster) -> None:
    if pulumi.get_stack() != cluster.name:
        # Another cluster's stack would lose all its guests.
        raise BadInput(
            f'This is the stack "{pulumi.get_stack()}", and cluster.yaml describes "{cluster.name}". '
            f"Run `pulumi stack select --create {cluster.name}`."
        )
    # The provider reads PROXMOX_VE_API_TOKEN itself, so that the state holds no secret.
    settings = proxmox.ProviderArgs(endpoint=cluster.proxmox.api_url, insecure=not cluster.proxmox.verify_tls)
    provider = proxmox.Provider("proxmox", settings)

    shared = _inside(pulumi.ComponentResource("appliance:index:Datacenter", cluster.name), provider)
    pool = proxmox.PoolLegacy("pool", proxmox.PoolLegacyArgs(pool_id=cluster.name), shared)
    links = network.declare(cluster, shared)
    switches = firewall.declare_datacenter(cluster, shared)
    groups = firewall.declare_groups(cluster, shared)
    zones = {zone: pulumi.ComponentResource("appliance:index:Zone", zone) for zone in GUEST_ZONES}

    # A node builds one guest at a time, since clones that run side by side time out on the storage's lock.
    latest: dict[str | None, list[pulumi.Resource]] = {}
    for host in hosts(cluster):
        if not host.adopted:
            in_zone = pulumi.ResourceOptions(parent=zones[host.zone])
            own = _inside(
                pulumi.ComponentResource("appliance:index:Guest", host.name, opts=in_zone), provider
            )
            before = [pool, *links, *switches, *latest.get(host.node, ())]
            placed = own.merge(pulumi.ResourceOptions(depends_on=before, delete_before_replace=True))
            guest: pulumi.CustomResource
            if host.kind == "lxc":
                guest = containers.declare(cluster, host, placed)
            else:
                guest = vms.declare(cluster, host, placed)
            firewall.declare_guest(cluster, host, guest, groups.get(host.role), own)
            latest[host.node] = [guest]

    pulumi.export("hosts", {host.name: str(host.address) for host in hosts(cluster)})


def _inside(component: pulumi.ComponentResource, provider: proxmox.Provider) -> pulumi.ResourceOptions:
    """A stack from 0.1.0 has every resource at its top. Without the alias, Pulumi would replace them all."""
    before = pulumi.Alias(parent=pulumi.ROOT_STACK_RESOURCE)
    return pulumi.ResourceOptions(parent=component, provider=provider, aliases=[before])
