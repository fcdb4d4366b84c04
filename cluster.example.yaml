# The one description of a cluster. Copy it to cluster.yaml, and change the lines marked CHANGE.
# `appliance cluster plan` shows what it builds. docs/proxmox.md lists every key.
# It holds no secret: Proxmox's token goes in the variable PROXMOX_VE_API_TOKEN.

name: mas                       # names the Pulumi stack, the Proxmox pool and the firewall's groups

proxmox:
  nodes:                        # the containers run on the first; workers are spread over all
    - name: pve1                # CHANGE: the node's name in Proxmox
      address: 10.10.0.11       # CHANGE: its address in the management zone
      gpus: ["0000:01:00", "0000:41:00", "0000:81:00"]   # CHANGE: from `lspci -D`; each gets an Ollama VM
      # trunk: eno2             # create the bridge on this free port
  storage: local-lvm            # for the guests' disks
  image_storage: local          # must allow Import, ISO image and Container template
  bridge: vmbr0                 # must be VLAN aware
  first_id: 4000                # guests and templates take ids from here to 232 higher
  # If the nodes are not on the management VLAN yet, say where the API is today, and they are added to it:
  # endpoint: https://192.168.1.5:8006
  # add_management_vlan: true
  # trusted: [10.99.0.0/24]     # what else may reach the nodes: Ceph, a backup server, other admins

network:
  management: {vlan: 10, subnet: 10.10.0.0/24}   # CHANGE: Proxmox's own network. No guest is on it
  control: {vlan: 20, subnet: 10.20.0.0/24}      # the services
  model: {vlan: 30, subnet: 10.30.0.0/24}        # Ollama
  sandbox: {vlan: 40, subnet: 10.40.0.0/24}      # the workers
  router: guest                 # or own: your router is address .1 of each zone, and `plan` prints its rules
  uplink:                       # the router guest's leg in your network
    address: 192.168.1.2/24     # CHANGE: a free address
    gateway: 192.168.1.1        # CHANGE
  dns: [192.168.1.1]            # CHANGE: for the mirror, the only host with a way out
  # time: [192.168.1.1]         # the mirror passes these servers' time on
  # air_gapped: true            # closes the mirror's way out

admin:                          # the machine on which you run Pulumi, Ansible and `appliance workers sync`
  address: 192.168.1.10         # CHANGE
  ssh_keys:                     # CHANGE: the line of ~/.ssh/id_ed25519.pub
    - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA replace-me

operators: [192.168.1.0/24]     # CHANGE: the networks from which people use the GUI and the API

workers: 3                      # one for each GPU keeps them all busy
# max_workers: 8                # the most that the GUI may ask for
# recycle_hours: 168            # how often a worker returns to the clean image

models:                         # every Ollama host holds them all
  - name: qwen3:4b              # add `digest:` with the ID from `ollama list` to pin one

# In place of one VM for each GPU:
# ollama:
#   - gpus: ["0000:01:00", "0000:41:00"]    # two GPUs, for a 70B model
#     size: {memory_gb: 96}
#   - {}                                    # no GPU
#   - {adopt: 10.30.0.200, ssh_user: ops}   # an existing machine in the model zone
#   - server: http://192.168.1.30:11434     # an Ollama that you run already, on any system

# sizes:                        # `plan` shows the defaults
#   worker: {cores: 4, memory_gb: 8, disk_gb: 32}

# allow:                        # closed unless switched on
#   workers_to_vector: true
#   workers_to_papers: true

# ui:
#   open_webui: false           # the console alone
#   flowise_user: ann           # switches Flowise on, acting as this user. Read docs/front-ends.md first

# serve: {run: tickets-1, name: triage}     # a winner, at https://UI-GATEWAY/winner

# webhook: {url: "https://chat.example.org/hooks/lab", address: 192.168.1.20}   # announces approvals and runs

# backups: {hour: 3, keep: 7}   # the nightly ones
# log_days: 90

# mirror:
#   python_packages: [sympy]    # what workers may install, besides what the appliance needs
