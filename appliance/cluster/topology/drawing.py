"""A cluster's network, drawn as text or as a picture."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from appliance.cluster.topology.crossings import Side, passages
from appliance.cluster.topology.flows import ROLES, Party
from appliance.cluster.topology.hosts import gateway_of, hosts
from appliance.cluster.topology.schema import Cluster

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PER_BAND, _PER_ROW = 8, 4
_TINTS = {
    "outside": "#f1f2f4",
    "control": "#e3eef9",
    "model": "#e6f3e6",
    "sandbox": "#fbebdf",
    "management": "#efe9f6",
}


class _Band(NamedTuple):
    side: Side
    title: str
    router: str | None
    """The router's address there."""
    members: list[tuple[str, str]]


def _bands(cluster: Cluster) -> Iterator[_Band]:
    network, operators = cluster.network, cluster.operators
    more = f" +{len(operators) - 1}" if len(operators) > 1 else ""
    outside = [("admin", str(cluster.admin.address)), ("operators", f"{operators[0]}{more}")]
    outside += [] if network.air_gapped else [("internet", "for the mirror")]
    nodes = [(node.name, str(node.address)) for node in cluster.proxmox.nodes]
    outside += [] if network.management else nodes
    title = "your network, air-gapped" if network.air_gapped else "your network"
    yield _Band("outside", title, str(network.uplink.address.ip) if network.uplink else "", outside)
    for zone, segment in sorted(network.zones.items(), key=lambda one: one[0] == "management"):
        title = f"{zone}, VLAN {segment.vlan}, {segment.subnet}"
        if zone == "management":
            members = nodes
        else:
            own = (host for host in hosts(cluster) if host.zone == zone and host.role != "router")
            members = [(host.name, str(host.address)) for host in own]
        if len(members) > _PER_BAND:
            members[_PER_BAND - 2 : -1] = [("...", f"{len(members) - _PER_BAND + 1} more")]
        yield _Band(zone, title, None if zone == "management" else str(gateway_of(cluster, zone)), members)


def _router_name(cluster: Cluster) -> str:
    return "router" if cluster.network.router == "guest" else "your router"


def as_text(cluster: Cluster) -> str:
    lines, bands = [_router_name(cluster)], list(_bands(cluster))
    last = [band for band in bands if band.router is not None][-1]
    for band in bands:
        names = "  ".join(name for name, _ in band.members)
        if band.router is None:
            lines += [f"{band.title} (no guest, and no flow but the admin's)", f"      {names}"]
        else:
            leg = f" (the router is {band.router})" if band.router else ""
            lines += [f"  +-- {band.title}{leg}", f"  {' ' if band is last else '|'}     {names}"]
    return "\n".join(lines)


def as_png(cluster: Cluster) -> bytes:
    """The zones around their router, and below them the ports that are open between any two parties."""
    from appliance.report.canvas import png

    def draw(axes: "Axes") -> None:
        axes.set_axis_off()
        _draw_zones(axes.inset_axes((0, 0.51, 1, 0.49)), cluster)
        _draw_ports(axes.inset_axes((0.1, 0, 0.87, 0.41)), cluster)

    return png(10.5, draw)


def _draw_zones(axes: "Axes", cluster: Cluster) -> None:
    from matplotlib.patches import Rectangle

    from appliance.report.canvas import GREY, INK, label

    top, routed = 0.0, 0.0
    for band in _bands(cluster):
        height = 0.55 + -(-len(band.members) // _PER_ROW)
        axes.add_patch(Rectangle((1.2, top), _PER_ROW + 0.1, height, color=_TINTS[band.side]))
        axes.text(1.3, top + 0.28, band.title, va="center", weight="bold", color=INK)
        for place, (name, address) in enumerate(band.members):
            x, y = 1.3 + place % _PER_ROW, top + 0.55 + place // _PER_ROW
            axes.add_patch(Rectangle((x, y), 0.9, 0.82, facecolor="white", edgecolor=GREY))
            text = f"{label(name, name, 20)}\n{address}"
            axes.text(x + 0.45, y + 0.43, text, ha="center", va="center", color=INK, size=8)
        middle = top + height / 2
        if band.router is None:
            axes.text(0.6, middle, "no guest, and no flow\nbut the admin's", ha="center", va="center")
        else:
            axes.plot((0.35, 1.2), (middle, middle), color=INK, linewidth=1.2)
            axes.text(0.78, middle - 0.08, band.router, ha="center", va="bottom", size=8)
            routed = top + height
        top += height + 0.2
    axes.add_patch(Rectangle((0.05, 0), 0.3, routed, color=INK))
    axes.text(0.2, routed / 2, _router_name(cluster), rotation=90, ha="center", va="center", color="white")
    axes.set(xlim=(0, _PER_ROW + 1.35), ylim=(top, -0.05))
    axes.set_axis_off()


def _draw_ports(axes: "Axes", cluster: Cluster) -> None:
    from matplotlib.patches import Rectangle

    from appliance.report.canvas import INK

    cells: dict[tuple[Party, Party], list[str]] = {}
    for one in passages(cluster):
        ports = [f"{port}{'u' if one.protocol == 'udp' else ''}" for port in one.ports]
        cells.setdefault((one.source, one.target), []).extend(ports)
    outside: tuple[Party, ...] = (
        "proxmox",
        "internet",
        "site-dns",
        "site-time",
        "site-ollama",
        "site-proxy",
        "webhook",
    )
    order: tuple[Party, ...] = ("admin", "operators", *ROLES, *outside)
    rows = [party for party in order if any(party == source for source, _ in cells)]
    columns = [party for party in order if any(party == target for _, target in cells)]
    for (source, target), ports in cells.items():
        x, y = columns.index(target), rows.index(source)
        text = "\n".join(" ".join(ports[at : at + 2]) for at in range(0, len(ports), 2))
        axes.add_patch(Rectangle((x, y), 1, 1, facecolor=_TINTS["control"], edgecolor="white"))
        axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", size=5.5, color=INK)
    axes.set(xlim=(0, len(columns)), ylim=(len(rows), 0))
    axes.set_xticks([x + 0.5 for x in range(len(columns))], columns, rotation=35, ha="left")
    axes.set_yticks([y + 0.5 for y in range(len(rows))], rows)
    axes.set_xticks(range(len(columns) + 1), minor=True)
    axes.set_yticks(range(len(rows) + 1), minor=True)
    axes.grid(which="minor")
    axes.tick_params(which="both", length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.set_xlabel("The ports from each row to each column (u: UDP). An empty cell is closed.")
