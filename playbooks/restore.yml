# ansible-playbook restore.yml -e backup_folder=DIR, on hosts that site.yml has set up.
- name: Prepare
  ansible.builtin.import_playbook: prepare.yml

- name: Put the data back
  hosts: orchestrator_hosts:registry_hosts:vector_hosts
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Replace the hosts' state
      ansible.builtin.import_role:
        name: backup
        tasks_from: restore

- name: Start the registry, with today's passwords
  hosts: registry_hosts
  gather_facts: false
  roles: [registry]

- name: Start the vector store
  hosts: vector_hosts
  gather_facts: false
  roles: [vector]

- name: Start the orchestrator
  hosts: orchestrator_hosts
  gather_facts: false
  pre_tasks:
    - name: Delete what was withdrawn or has expired since the backup, before anyone can ask for it
      ansible.builtin.command: appliance-local evalset expire
      register: expired
      changed_when: true
      # The server goes on trying to reach MLflow and Ollama.
      failed_when: expired.rc != 0 and 'The deletion is done' not in expired.stderr
  roles: [orchestrator]

- name: Finish
  ansible.builtin.import_playbook: finish.yml

- name: Go back to work
  hosts: orchestrator_hosts
  gather_facts: false
  tasks:
    - name: Give jobs to the workers that an upgrade had drained for its backup
      admin_step:
        step: undrain
        backup: "{{ backup_folder }}"
