"""`appliance cluster plan`, `preflight`, `template` and `paths`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.cli.output import AsJson, say, show, show_json, show_table

if TYPE_CHECKING:
    from appliance.cluster.topology.overview import Overview
    from appliance.cluster.topology.schema import Cluster

app = typer.Typer()

_DEFAULT = "Default: APPLIANCE_CLUSTER, or the nearest cluster.yaml."
File = Annotated[
    Path | None, typer.Argument(help=f"The cluster's description. {_DEFAULT}", show_default=False)
]
FileOption = Annotated[Path | None, typer.Option("--cluster", help=f"The cluster's description. {_DEFAULT}")]


@app.command()
def plan(
    file: File = None,
    draw: Annotated[Path | None, typer.Option(help="Also draw the network into this PNG file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check a cluster.yaml, and show its network, hosts, flows and sizes. Needs no Proxmox."""
    from appliance.cluster.topology import drawing
    from appliance.cluster.topology.overview import overview
    from appliance.schema.errors import BadInput
    from appliance.system.files import write_whole

    if draw and draw.suffix.lower() != ".png":
        raise BadInput(f"The picture is a PNG file. Give --draw {draw.stem or 'network'}.png.")
    cluster = _load(file)
    planned = overview(cluster)
    if draw:
        write_whole(draw, drawing.as_png(cluster), mode=0o644)
        say(f"Drew {draw}.")
    if as_json:
        show_json(planned)
        return
    show(drawing.as_text(cluster) + "\n")
    _show_hosts(planned)
    _show_flows(cluster)
    _show_routing(cluster, planned)


@app.command()
def preflight(file: File = None, as_json: AsJson = False) -> None:
    """Check that Proxmox can take the cluster, and that its firewall will shut nobody out."""
    from appliance.cluster.proxmox import preflight as checking

    checks = checking.preflight(_load(file))
    failed = sum(check.status == "failed" for check in checks)
    if as_json:
        show_json({"passed": not failed, "checks": checks})
    for check in () if as_json else checks:
        show(
            f"{check.status:8} {check.name}" + (f": {check.problem}\n{'':9}{check.fix}" if check.fix else "")
        )
    if failed:
        say(f"Mend what failed before `pulumi up`: {failed} in all.")
        raise typer.Exit(1)


@app.command()
def template(
    file: File = None,
    folder: Annotated[
        Path | None,
        typer.Option("--from", help="Upload the images from this folder, for a site without internet."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Put the containers' image on Proxmox, and build each node's VM template."""
    from appliance.cluster.proxmox.template import build

    templates = build(_load(file), say, folder)
    if as_json:
        show_json(templates)
        return
    rows = ((one.node, one.guest_id, one.name, "built" if one.built else "up to date") for one in templates)
    show_table(("node", "id", "template", "state"), rows, "")


@app.command()
def paths(as_json: AsJson = False) -> None:
    """Show where this install keeps the example files, the Pulumi program, the playbooks and the roles."""
    from appliance.system.assets import EXAMPLE, SMALL_EXAMPLE, asset

    found = {name: str(asset(name)) for name in ("infra", "playbooks", "roles")}
    found |= {"example": str(asset(EXAMPLE)), "small_example": str(asset(SMALL_EXAMPLE))}
    if as_json:
        show_json(found)
        return
    show_table(("part", "path"), found.items(), "")


def _load(file: Path | None) -> "Cluster":
    from appliance.cluster.topology import description

    return description.load(description.locate(file))


def _show_hosts(planned: "Overview") -> None:
    rows: list[tuple[object, ...]] = [
        (one.name, "adopted", one.zone, one.address, *[None] * 6)
        if one.adopted
        else (
            *(one.name, one.kind, one.zone, one.address, one.node, one.guest_id),
            *(one.cores, f"{one.memory_gb:g}", one.disk_gb, " ".join(one.gpus) or None),
        )
        for one in planned.hosts
    ]
    totals = [*planned.nodes.items()] * (len(planned.nodes) > 1) + [("", planned.total)]
    for node, total in totals:
        rows.append(
            ("total", "", "", "", node, "", total.cores, f"{total.memory_gb:g}", total.disk_gb, total.gpus)
        )
    show_table(
        ("host", "kind", "zone", "address", "node", "id", "cores", "ram gib", "disk gib", "gpus"), rows, ""
    )


def _show_flows(cluster: "Cluster") -> None:
    from appliance.cluster.topology.flows import ROLES, rules
    from appliance.cluster.topology.hosts import hosts

    roles = {host.role for host in hosts(cluster)}
    entered = {rule.target for rule in rules(cluster) if rule.service == "ssh" and rule.source == "admin"}
    rows = [("every host", "22/tcp", "ssh", "admin")] if roles <= entered else []
    sources: dict[tuple[str, int, str, str], list[str]] = {}
    for rule in rules(cluster):
        if not (rows and rule.target in roles and (rule.source, rule.service) == ("admin", "ssh")):
            sources.setdefault((rule.target, rule.port, rule.protocol, rule.service), []).append(rule.source)
    for (target, port, protocol, service), members in sorted(sources.items()):
        if roles <= {*members, target}:
            members = ["every host", *(member for member in members if member not in ROLES)]
        rows.append((target, f"{port}/{protocol}", service, ", ".join(members)))
    show("\nAll is closed, in both directions, but for these flows and their replies:")
    show_table(("to", "port", "service", "from"), rows, "")


def _show_routing(cluster: "Cluster", planned: "Overview") -> None:
    if cluster.network.router == "guest":
        show("\nYour network needs these routes, on its router or on each machine that uses the cluster:")
        for route in planned.routes:
            show(f"  {route.subnet} via {route.via}")
        return
    show("\nYour router needs these addresses:")
    for route in planned.routes:
        show(f"  {route.gateway}/{route.subnet.prefixlen} on VLAN {route.vlan} ({route.zone})")
    show("It must forward the following and their replies, and drop all else to or from those VLANs:")
    rows = []
    for rule in planned.router_rules:
        sandbox = str(cluster.network.sandbox.subnet)
        source = sandbox if rule.source == "worker" else _listed(rule.source_networks)
        named = {"worker": sandbox, "internet": "all but the zones and the nodes"}
        target = named.get(rule.target) or _listed(rule.target_networks)
        ports = ",".join(map(str, rule.ports))
        rows.append((f"{rule.source} to {rule.target}", rule.protocol, ports, source, target))
    show_table(("flow", "protocol", "ports", "source", "destination"), rows, "")


def _listed(networks: tuple[object, ...]) -> str:
    return ",".join(str(network).removesuffix("/32") for network in networks)
