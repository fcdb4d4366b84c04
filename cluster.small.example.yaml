# A cluster for one Proxmox node on an ordinary LAN: one GPU, 48 GiB of memory, a 500 GB disk, and no managed
# switch. Copy it to cluster.yaml, and change the lines marked CHANGE. docs/proxmox.md lists every key.
# It holds no secret: Proxmox's token goes in the variable PROXMOX_VE_API_TOKEN.

name: mas

proxmox:
  nodes:
    - name: pve                 # CHANGE: the node's name in Proxmox
      address: 192.168.1.5      # CHANGE: its address in your LAN
      gpus: ["0000:01:00"]      # CHANGE: from `lspci -D`
  bridge: vmbr1                 # a new name
  private_bridge: true          # Pulumi creates it with no port, so the zones' VLANs never leave the node

network:                        # the zones exist only inside the node. Their subnets must be free in your LAN
  control: {vlan: 20, subnet: 10.20.0.0/24}      # the services
  model: {vlan: 30, subnet: 10.30.0.0/24}        # Ollama
  sandbox: {vlan: 40, subnet: 10.40.0.0/24}      # the workers
  uplink:                       # the router guest, which is the only guest in your LAN
    bridge: vmbr0               # the bridge that Proxmox's installer made
    address: 192.168.1.2/24     # CHANGE: a free address
    gateway: 192.168.1.1        # CHANGE
  dns: [192.168.1.1]            # CHANGE: for the mirror, the only host with a way out

admin:                          # the machine on which you run Pulumi, Ansible and `appliance workers sync`
  address: 192.168.1.10         # CHANGE
  ssh_keys:                     # CHANGE: the line of ~/.ssh/id_ed25519.pub
    - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA replace-me

operators: [192.168.1.0/24]     # CHANGE: the networks from which people use the GUI and the API

workers: 2
max_workers: 3                  # the memory has room for no more

models:
  - name: qwen3:4b

sizes:                          # Proxmox's installer leaves about 340 GiB of a 500 GB disk for guests
  mirror: {memory_gb: 1, disk_gb: 30}
  registry: {memory_gb: 3, disk_gb: 60}
  queue: {memory_gb: 1, disk_gb: 6}
  vector: {memory_gb: 1, disk_gb: 10}
  papers: {memory_gb: 2, disk_gb: 10}
  orchestrator: {memory_gb: 3, disk_gb: 20}
  ui-gateway: {memory_gb: 3, disk_gb: 20}
  ollama: {memory_gb: 16, disk_gb: 120}
