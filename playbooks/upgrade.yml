# Takes the cluster to the admin host's version of the appliance, and to Debian's latest updates.
- name: Prepare
  ansible.builtin.import_playbook: prepare.yml

- name: Check the hosts, before any work is stopped
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Require this version's Debian
      ansible.builtin.import_role:
        name: hardening
        tasks_from: checks

- name: Drain
  ansible.builtin.import_playbook: drain.yml

- name: Back up
  ansible.builtin.import_playbook: backup.yml

# A worker is not updated. It is recycled from a newer template.
# A bundle lacks some of what a guest's image holds, and apt would fail on the first such update.
- name: Update Debian
  hosts: all:!worker_hosts
  gather_facts: false
  tasks:
    - name: Install the updates
      ansible.builtin.apt:
        update_cache: true
        upgrade: safe
        install_recommends: false
        lock_timeout: 300
      when: not (machine.adopted or cluster.network.air_gapped)

- name: Install and migrate
  ansible.builtin.import_playbook: site.yml

- name: Check
  hosts: orchestrator_hosts
  gather_facts: false
  tasks:
    - name: Run the doctor
      admin_step:
        step: doctor

- name: Go back to work
  ansible.builtin.import_playbook: undrain.yml
