"""Proxmox's firewall. It filters only where it is on at the data centre, the guest and the guest's NIC."""

from collections.abc import Iterable

import pulumi
from pulumi_proxmoxve import firewall
from pulumi_proxmoxve.cluster import FirewallLegacy, FirewallLegacyArgs
from pulumi_proxmoxve.cluster.firewall import security

from appliance.cluster.topology.crossings import Side
from appliance.cluster.topology.hosts import Host, hosts
from appliance.cluster.topology.schema import Cluster, Role

from . import rules
from .network import legs

_LONGEST_GROUP_NAME = 18


def declare_datacenter(cluster: Cluster, options: pulumi.ResourceOptions) -> list[pulumi.Resource]:
    """The admin host is let in twice over before the firewall goes on."""
    if cluster.proxmox.datacenter_firewall == "keep":
        return []
    members = [cluster.admin.address, *(node.address for node in cluster.proxmox.nodes)]
    # Deleting the options leaves the firewall on, so these rules must outlive the stack.
    allowed = firewall.RulesLegacy(
        "datacenter-rules",
        firewall.RulesLegacyArgs(rules=_rules(rules.of_nodes(cluster), {})),
        options.merge(pulumi.ResourceOptions(retain_on_delete=True)),
    )
    # A change deletes the set for a moment, during which the rules hold the door.
    management = firewall.IpsetLegacy(
        "management",
        firewall.IpsetLegacyArgs(
            name="management",
            comment=f"{cluster.name}: the admin host and the nodes",
            cidrs=[firewall.IpsetLegacyCidrArgs(name=str(member)) for member in members],
        ),
        options.merge(pulumi.ResourceOptions(depends_on=[allowed], delete_before_replace=True)),
    )
    # These policies are the nodes' own, which need their updates, storage and backups.
    policies = FirewallLegacyArgs(enabled=True, ebtables=True, input_policy="DROP", output_policy="ACCEPT")
    last = options.merge(pulumi.ResourceOptions(depends_on=[allowed, management]))
    return [FirewallLegacy("datacenter", policies, last)]


def declare_groups(cluster: Cluster, options: pulumi.ResourceOptions) -> dict[Role, security.GroupLegacy]:
    """One for each role. The router has none, since a group's rules cannot tell its legs apart."""
    groups: dict[Role, security.GroupLegacy] = {}
    for role in dict.fromkeys(host.role for host in hosts(cluster) if not host.adopted):
        if role != "router":
            listed = [
                security.GroupLegacyRuleArgs(
                    type=rule.direction,
                    action="ACCEPT",
                    source=rule.source,
                    dest=rule.dest,
                    proto=rule.protocol,
                    dport=rule.ports,
                    comment=rule.comment,
                )
                for rule in rules.of_role(cluster, role)
            ]
            name = f"{cluster.name}-{role}"[:_LONGEST_GROUP_NAME]
            arguments = security.GroupLegacyArgs(name=name, comment=f"{cluster.name}: {role}", rules=listed)
            groups[role] = security.GroupLegacy(f"group-{role}", arguments, options)
    return groups


def declare_guest(
    cluster: Cluster,
    host: Host,
    guest: pulumi.CustomResource,
    group: security.GroupLegacy | None,
    options: pulumi.ResourceOptions,
) -> None:
    assert host.node
    vm_id, container_id = (host.guest_id, None) if host.kind == "vm" else (None, host.guest_id)
    # Proxmox deletes a guest's firewall with the guest, and the provider would not notice.
    tied = options.merge(
        pulumi.ResourceOptions(
            depends_on=[guest], deleted_with=guest, replace_with=[guest], delete_before_replace=True
        )
    )
    if group:
        listed = [firewall.RulesLegacyRuleArgs(security_group=group.name)]
        own = firewall.IpsetLegacyArgs(
            node_name=host.node,
            vm_id=vm_id,
            container_id=container_id,
            name="ipfilter-net0",
            cidrs=[firewall.IpsetLegacyCidrArgs(name=str(host.address))],
        )
        firewall.IpsetLegacy(f"{host.name}-ipfilter", own, tied)
    else:
        devices = {leg.side: f"net{number}" for number, leg in enumerate(legs(cluster, host))}
        listed = _rules(rules.of_router(cluster), devices)
    allowed = firewall.RulesLegacyArgs(
        node_name=host.node, vm_id=vm_id, container_id=container_id, rules=listed
    )
    firewall.RulesLegacy(f"{host.name}-rules", allowed, tied)
    policies = firewall.OptionsLegacyArgs(
        node_name=host.node,
        vm_id=vm_id,
        container_id=container_id,
        enabled=True,
        input_policy="DROP",
        output_policy="DROP",
        macfilter=True,
        # The router sends others' packets. Its rules name the sources that each leg may carry.
        ipfilter=host.role != "router",
        dhcp=False,
        ndp=False,
        radv=False,
        log_level_out="info" if host.role == "worker" else "nolog",
    )
    firewall.OptionsLegacy(f"{host.name}-firewall", policies, tied)


def _rules(accepted: Iterable[rules.Accept], devices: dict[Side, str]) -> list[firewall.RulesLegacyRuleArgs]:
    return [
        firewall.RulesLegacyRuleArgs(
            type=rule.direction,
            action="ACCEPT",
            iface=devices[rule.side] if rule.side else None,
            source=rule.source,
            dest=rule.dest,
            proto=rule.protocol,
            dport=rule.ports,
            comment=rule.comment,
        )
        for rule in accepted
    ]
