"""The router and the services, as unprivileged containers."""

import pulumi
import pulumi_proxmoxve as proxmox

from appliance.cluster.proxmox import images
from appliance.cluster.topology.hosts import DOMAIN, Host
from appliance.cluster.topology.schema import Cluster

from .network import legs, resolvers

_STATELESS = ("router", "papers")

# Both count only at creation, yet a change to either would replace the container.
_FIRST_BOOT_ONLY = ["initialization.userAccount", "operatingSystem.templateFileId"]


def declare(cluster: Cluster, host: Host, options: pulumi.ResourceOptions) -> proxmox.ContainerLegacy:
    assert host.node
    own, has_state = legs(cluster, host), host.role not in _STATELESS
    arguments = proxmox.ContainerLegacyArgs(
        node_name=host.node,
        vm_id=host.guest_id,
        pool_id=cluster.name,
        tags=sorted({cluster.name, host.role}),
        unprivileged=True,
        # systemd confines its services with namespaces.
        features=proxmox.ContainerLegacyFeaturesArgs(nesting=True),
        protection=has_state,
        started=True,
        start_on_boot=True,
        startup=proxmox.ContainerLegacyStartupArgs(order=host.start_order, up_delay=5),
        operating_system=proxmox.ContainerLegacyOperatingSystemArgs(
            template_file_id=images.sources()[1].volume(cluster), type="debian"
        ),
        cpu=proxmox.ContainerLegacyCpuArgs(cores=host.cores),
        memory=proxmox.ContainerLegacyMemoryArgs(dedicated=round(host.memory_gb * 1024), swap=0),
        disk=proxmox.ContainerLegacyDiskArgs(datastore_id=cluster.proxmox.storage, size=host.disk_gb),
        network_interfaces=[
            proxmox.ContainerLegacyNetworkInterfaceArgs(
                name=f"eth{number}", bridge=leg.bridge, vlan_id=leg.vlan, mac_address=leg.mac, firewall=True
            )
            for number, leg in enumerate(own)
        ],
        initialization=proxmox.ContainerLegacyInitializationArgs(
            hostname=host.name,
            dns=proxmox.ContainerLegacyInitializationDnsArgs(domain=DOMAIN, servers=resolvers(cluster, host)),
            ip_configs=[
                proxmox.ContainerLegacyInitializationIpConfigArgs(
                    ipv4=proxmox.ContainerLegacyInitializationIpConfigIpv4Args(
                        address=leg.address, gateway=leg.gateway
                    )
                )
                for leg in own
            ],
            user_account=proxmox.ContainerLegacyInitializationUserAccountArgs(keys=cluster.admin.ssh_keys),
        ),
    )
    kept = pulumi.ResourceOptions(protect=has_state, ignore_changes=_FIRST_BOOT_ONLY)
    return proxmox.ContainerLegacy(host.name, arguments, options.merge(kept))
