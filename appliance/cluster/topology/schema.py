"""`cluster.yaml`: the one description of a cluster. It holds no secret."""

import re
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from appliance.cluster.topology.values import (
    Address,
    Endpoint,
    GuestId,
    Label,
    Leg,
    Package,
    PciAddress,
    SshKey,
    Subnet,
    Url,
    Vlan,
    shaped,
)
from appliance.schema.base import Format, Frozen, Name

Zone = Literal["management", "control", "model", "sandbox"]
Role = Literal[
    "router",
    "mirror",
    "registry",
    "queue",
    "vector",
    "papers",
    "orchestrator",
    "ui-gateway",
    "ollama",
    "worker",
]

MAX_WORKERS = 99
MAX_OLLAMA_HOSTS = 64

FIRST_ADDRESS = 10
"""Host number n of a zone has address FIRST_ADDRESS + n in its subnet. The gateway has address 1."""


class _Section(Frozen):
    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """A key whose lines are all commented out counts as absent."""
        if not isinstance(given, dict):
            return given
        return {
            key: value for key, value in given.items() if value is not None or key not in cls.model_fields
        }


class Node(_Section):
    name: Label
    address: Address
    """In the management zone, or in the site's own network if there is no such zone."""
    gpus: tuple[PciAddress, ...] = Field(default=(), max_length=64)
    trunk: Label | None = None
    """A free network port. If the nodes name one, the bridge is created on it. Otherwise it must exist."""


class Proxmox(_Section):
    nodes: tuple[Node, ...] = Field(min_length=1, max_length=32)
    endpoint: Endpoint | None = None
    """The API. It defaults to the first node's address."""
    verify_tls: bool = True
    storage: Label = "local-lvm"
    """For guests' disks."""
    image_storage: Label = "local"
    """For downloaded images and container templates."""
    bridge: Label = "vmbr0"
    private_bridge: bool = False
    """Create the bridge with no port, so that the zones never leave the one node."""
    add_management_vlan: bool = False
    """Give each node its address on the management VLAN, where it does not have it yet."""
    datacenter_firewall: Literal["manage", "keep"] = "manage"
    """`keep` leaves the data centre's options and rules to their owner, who must have switched them on."""
    trusted: tuple[Subnet, ...] = Field(default=(), max_length=32)
    """What else may reach the nodes, on any port: Ceph's network, a backup server, other admins."""
    first_id: GuestId = 4000
    ids: dict[Label, GuestId] = {}
    """Ids for single guests, in place of those counted from `first_id`."""

    @property
    def api_url(self) -> str:
        return (self.endpoint or f"https://{self.nodes[0].address}:8006").rstrip("/")


class Segment(_Section):
    vlan: Vlan
    subnet: Subnet

    @property
    def room(self) -> int:
        """The highest host number that has an address here."""
        return max(self.subnet.num_addresses - 2 - FIRST_ADDRESS, 0)


class Uplink(_Section):
    """The router guest's leg in the site's own network."""

    address: Leg
    gateway: Address
    vlan: Vlan | None = None
    bridge: Label | None = None
    """It defaults to the zones' bridge."""


class Network(_Section):
    management: Segment | None = None
    """Left out where the nodes are in the site's own network."""
    control: Segment
    model: Segment
    sandbox: Segment
    router: Literal["guest", "own"] = "guest"
    uplink: Uplink | None = None
    dns: tuple[Address, ...] = Field(default=(), max_length=3)
    """For the mirror alone. Other hosts resolve nothing but the cluster's own names."""
    time: tuple[Address, ...] = Field(default=(), max_length=8)
    """The site's time servers. With none, the mirror serves its own clock."""
    air_gapped: bool = False

    @property
    def zones(self) -> dict[Zone, Segment]:
        return {zone: segment for zone in get_args(Zone) if (segment := getattr(self, zone))}

    def segment(self, zone: Zone) -> Segment:
        return self.zones[zone]


class Admin(_Section):
    address: Address
    ssh_keys: tuple[SshKey, ...] = Field(min_length=1, max_length=32)


class Size(_Section):
    """What is left out keeps the role's default."""

    cores: int | None = Field(default=None, ge=1, le=512)
    memory_gb: float | None = Field(default=None, ge=0.25, le=8192)
    disk_gb: int | None = Field(default=None, ge=2, le=1_000_000)


class Remote(_Section):
    """A service on a machine of the site's own."""

    url: Url
    address: Address
    """That of the URL's host, since guests resolve no name. A URL that has an address needs none."""
    ca_file: Annotated[str, shaped(r"[\w./-]+", "give a path of letters, digits and . _ / -")] | None = None
    """The authority to trust for it, beside this file."""

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, given: Any) -> Any:
        given = {"url": given} if isinstance(given, str) else given
        if isinstance(given, dict) and (
            found := re.match(r"https?://([\d.]+)([:/]|$)", str(given.get("url")))
        ):
            return given | {"address": given.get("address") or found[1]}
        return given

    @model_validator(mode="after")
    def _one_host(self) -> "Remote":
        if self.host.replace(".", "").isdigit() and self.host != str(self.address):
            raise ValueError(f"the url is at {self.host}. Give that as the address too")
        return self

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or (443 if self.url.startswith("https:") else 80)


class OllamaHost(_Section):
    number: int | None = Field(default=None, ge=1, le=MAX_OLLAMA_HOSTS)
    """The NN of `ollama-NN`. It is the place in the list unless given."""
    node: Label | None = None
    gpus: tuple[PciAddress, ...] = Field(default=(), max_length=16)
    size: Size = Size()
    slots: int = Field(default=1, ge=1, le=64)
    adopt: Address | None = None
    """The address of an existing machine in the model zone, whose Ollama listens on loopback."""
    ssh_user: Label | None = None
    server: Remote | None = None
    """An Ollama that the site runs, and that is left as it is. The guest then holds only the gateway."""
    cpu: bool = False
    """For `adopt` and `server`: the machine has no GPU, so the doctor expects none."""


class Model(_Section):
    name: Annotated[
        str,
        shaped(r"(\w[\w.-]*/){0,2}\w[\w.-]*(:\w[\w.-]*)?", "write the name as Ollama does, such as qwen3:4b"),
    ]
    digest: Annotated[str, shaped(r"[0-9a-f]{12,64}", "copy the ID that `ollama list` shows")] | None = None
    """As `ollama list` shows it, or longer. Without it, the first digest that is deployed is kept."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class Allow(_Section):
    """Flows that are closed unless switched on."""

    workers_to_vector: bool = False
    workers_to_papers: bool = False
    operators_to_models: bool = False
    """For `runs inspect`, which asks the model from the operator's machine."""


class Mirror(_Section):
    apt_upstream: Url | None = None
    apt_security_upstream: Url | None = None
    pypi_upstream: Url | None = None
    """Each upstream defaults to the public one that the mirror's program knows."""
    proxy: Remote | None = None
    """The site's HTTP proxy. It is then the mirror's only way out."""
    apt_packages: tuple[Package, ...] = Field(default=(), max_length=2000)
    python_packages: tuple[Package, ...] = Field(default=(), max_length=2000)
    """What workers may install, besides what the appliance itself needs."""


class Ui(_Section):
    open_webui: bool = True
    flowise_user: (
        Annotated[str, shaped(r"[a-z0-9][a-z0-9._@-]{0,99}", "give a name from `appliance users list`")]
        | None
    ) = None
    """Switches Flowise on. It has one account, and its flows act as this user."""


class Serve(_Section):
    """A run's winner, which the orchestrator serves and `ui-gateway` passes on."""

    run: Name
    name: Name = "winner"
    """The model's, for callers. It stays the same when another run takes over."""


class Backups(_Section):
    """The nightly ones, which `timer.yml` sets up."""

    hour: int = Field(default=3, ge=0, le=23)
    keep: int = Field(default=7, ge=1, le=1000)
    folder: Annotated[str, shaped(r"[\w./-]+", "give a path of letters, digits and . _ / -")] = "backups"
    """Beside this file, unless it starts with a slash. They go in its folder `nightly`."""


class Cluster(_Section):
    format: Format = 1
    name: Annotated[
        str, shaped(r"[a-z][a-z0-9]{1,7}", "use 2 to 8 small letters and digits, and start with a letter")
    ] = "mas"
    proxmox: Proxmox
    network: Network
    admin: Admin
    operators: tuple[Subnet, ...] = Field(min_length=1, max_length=64)
    workers: int = Field(default=3, ge=1, le=MAX_WORKERS)
    max_workers: int | None = Field(default=None, ge=1, le=MAX_WORKERS)
    """The most that the GUI may ask for. The default is 8 if they fit, or `workers` if that is more."""
    recycle_hours: int = Field(default=168, ge=1, le=24 * 365)
    ollama: tuple[OllamaHost, ...] = Field(default=(), max_length=MAX_OLLAMA_HOSTS)
    """If empty, each GPU of the nodes gets a VM."""
    models: tuple[Model, ...] = Field(default=(), max_length=200)
    sizes: dict[Role, Size] = {}
    allow: Allow = Allow()
    mirror: Mirror = Mirror()
    ui: Ui = Ui()
    serve: Serve | None = None
    webhook: Remote | None = None
    backups: Backups = Backups()
    log_days: int = Field(default=90, ge=1, le=36500)
    grobid_port: int | None = Field(default=None, ge=1024, le=65535)
    """Where the site's own GROBID listens on the `papers` host. It replaces the built-in extractor."""

    @property
    def worker_limit(self) -> int:
        return self.max_workers or max(min(8, self.network.sandbox.room), self.workers)
