# Copies the models of cluster.yaml to every endpoint. Nothing restarts.
- name: Prepare
  ansible.builtin.import_playbook: prepare.yml

- name: Models
  hosts: ollama_hosts
  gather_facts: false
  tasks:
    - name: Copy the listed models
      ansible.builtin.import_role:
        name: ollama
        tasks_from: models
      when: not machine.server
