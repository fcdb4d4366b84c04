# Brings the one copy of the bundles' keys up to date, and stops nothing. Run it after a withdrawal.
- name: Back up the bundles' keys
  hosts: orchestrator_hosts
  gather_facts: false
  tasks:
    - name: Copy new keys, and destroy the copies of destroyed ones
      ansible.builtin.import_role:
        name: backup
        tasks_from: keys
