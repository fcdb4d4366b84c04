"""Workers and Ollama hosts, as clones of their node's template."""

import pulumi
import pulumi_proxmoxve as proxmox
from pulumi_proxmoxve import hardware

from appliance.cluster.proxmox import passthrough
from appliance.cluster.topology.hosts import DOMAIN, Host, hosts, template_ids
from appliance.cluster.topology.schema import Cluster

from .network import legs, resolvers


def declare(cluster: Cluster, host: Host, options: pulumi.ResourceOptions) -> proxmox.VmLegacy:
    assert host.node
    storage, (leg,) = cluster.proxmox.storage, legs(cluster, host)
    # The older firmware cannot map a large GPU's memory. Secure Boot would refuse the GPU's driver.
    uefi = proxmox.VmLegacyEfiDiskArgs(datastore_id=storage, type="4m", pre_enrolled_keys=False)
    arguments = proxmox.VmLegacyArgs(
        node_name=host.node,
        vm_id=host.guest_id,
        name=host.name,
        pool_id=cluster.name,
        tags=sorted({cluster.name, host.role}),
        clone=proxmox.VmLegacyCloneArgs(vm_id=template_ids(cluster)[host.node], full=True, retries=3),
        started=True,
        on_boot=True,
        startup=proxmox.VmLegacyStartupArgs(order=host.start_order),
        stop_on_destroy=True,
        # The image has no agent, and the provider would wait for one.
        agent=proxmox.VmLegacyAgentArgs(enabled=False),
        operating_system=proxmox.VmLegacyOperatingSystemArgs(type="l26"),
        machine="q35",
        bios="ovmf" if host.role == "ollama" else "seabios",
        efi_disk=uefi if host.role == "ollama" else None,
        # The default type lacks the vector instructions that Ollama and NumPy need.
        cpu=proxmox.VmLegacyCpuArgs(cores=host.cores, type="host"),
        memory=proxmox.VmLegacyMemoryArgs(dedicated=round(host.memory_gb * 1024), floating=0),
        # Without a serial port, Debian's image panics while it grows its disk.
        serial_devices=[proxmox.VmLegacySerialDeviceArgs(device="socket")],
        scsi_hardware="virtio-scsi-single",
        # Left out, the provider attaches the node's own drive, which the token may not do.
        cdrom=proxmox.VmLegacyCdromArgs(file_id="none"),
        boot_orders=["scsi0"],
        disks=[
            proxmox.VmLegacyDiskArgs(
                interface="scsi0",
                datastore_id=storage,
                size=host.disk_gb,
                discard="on",
                iothread=True,
                backup=False,
                replicate=False,
            )
        ],
        network_devices=[
            proxmox.VmLegacyNetworkDeviceArgs(
                bridge=leg.bridge, vlan_id=leg.vlan, mac_address=leg.mac, model="virtio", firewall=True
            )
        ],
        # An API token may pass a device through only by way of a mapping.
        hostpcis=[
            proxmox.VmLegacyHostpciArgs(
                device=f"hostpci{slot}",
                mapping=_mapping(cluster, host, slot, options).name,
                pcie=True,
                # Proxmox's default. Left out, the provider would switch it off.
                rombar=True,
            )
            for slot in range(len(host.gpus))
        ],
        # No snippet: one needs SSH to the node, and a change to it replaces the VM.
        initialization=proxmox.VmLegacyInitializationArgs(
            datastore_id=storage,
            interface="scsi1",
            upgrade=False,
            dns=proxmox.VmLegacyInitializationDnsArgs(domain=DOMAIN, servers=resolvers(cluster, host)),
            ip_configs=[
                proxmox.VmLegacyInitializationIpConfigArgs(
                    ipv4=proxmox.VmLegacyInitializationIpConfigIpv4Args(
                        address=leg.address, gateway=leg.gateway
                    )
                )
            ],
            user_account=proxmox.VmLegacyInitializationUserAccountArgs(
                username=host.ssh_user, keys=cluster.admin.ssh_keys
            ),
        ),
    )
    # cloud-init runs once: new keys would only restart the VM, and a new address needs a new VM.
    # The provider fills in speed limits of 0 and reads back none, so each `up` would rewrite every disk.
    once = pulumi.ResourceOptions(
        ignore_changes=["initialization.userAccount", "disks[0].speed"],
        replace_on_changes=["initialization.ipConfigs"],
    )
    return proxmox.VmLegacy(host.name, arguments, options.merge(once))


def _mapping(
    cluster: Cluster, host: Host, slot: int, options: pulumi.ResourceOptions
) -> hardware.mapping.Pci:
    """Proxmox starts the VM only if the mapping repeats what the node says of the device."""
    assert host.node
    node, path = host.node, host.gpus[slot]

    def find(listed: hardware.GetPciResult) -> hardware.outputs.GetPciDeviceResult:
        users = {gpu: other.name for other in hosts(cluster) if other.node == node for gpu in other.gpus}
        devices = [
            passthrough.Device(one.id, one.class_, one.vendor, one.device, one.iommu_group, one.device_name)
            for one in listed.devices
        ]
        # Preflight is optional, and the node would lose a device at the VM's first start.
        if obstacle := next(passthrough.obstacles(node, users, devices), None):
            raise pulumi.RunError(f"{obstacle.problem} {obstacle.fix}")
        return next(one for one in listed.devices if one.id in (path, f"{path}.0"))

    def entry(device: hardware.outputs.GetPciDeviceResult) -> hardware.mapping.PciMapArgs:
        subsystem = device.subsystem_vendor and f"{device.subsystem_vendor}:{device.subsystem_device}"
        return hardware.mapping.PciMapArgs(
            node=node,
            path=path,
            id=f"{device.vendor}:{device.device}".replace("0x", ""),
            subsystem_id=subsystem.replace("0x", "") if subsystem else None,
            iommu_group=device.iommu_group,
        )

    asking = pulumi.InvokeOptions(provider=options.provider)
    device = hardware.get_pci_output(node_name=node, pci_class_blacklists=[], opts=asking).apply(find)
    arguments = hardware.mapping.PciArgs(
        name=f"{cluster.name}-{host.name}-gpu{slot}",
        maps=[device.apply(entry)],
        mediated_devices=device.apply(lambda found: bool(found.mdev)),
    )
    own = pulumi.ResourceOptions(provider=options.provider, parent=options.parent, aliases=options.aliases)
    return hardware.mapping.Pci(f"{host.name}-gpu{slot}", arguments, own)
