# The real site.yml, over SSH, on the hosts that `python -m lab` has booted.
driver:
  name: default
  options:
    managed: false
prerun: false

ansible:
  env:
    ANSIBLE_CONFIG: ${MOLECULE_PROJECT_DIRECTORY}/playbooks/ansible.cfg
    ANSIBLE_INVENTORY_ENABLED: appliance,yaml
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/playbooks/inventory/hosts.yml
        # The lab takes everything from package archives, and none has Qdrant's server.
        - '--extra-vars={"cluster_without": ["qdrant"]}'
        # Compressing programs and models costs more than it saves on the lab's wires.
        - '--extra-vars={"mitogen_ssh_compression": false}'
  playbooks:
    converge: ../../playbooks/site.yml

scenario:
  converge_sequence: [converge]
  test_sequence: [converge, idempotence]
