- name: Read the bundles' keys
  ansible.builtin.shell:
    cmd: |
      set -eo pipefail
      if [ -d {{ backup_keys }} ]; then flock {{ backup_keys }} tar -cz -C {{ backup_keys }} . | base64 -w 0; fi
    chdir: /
    executable: /bin/bash
  register: backup_keys_read
  changed_when: false
  no_log: true
  when: machine.role == 'orchestrator'

- name: Bring their one copy on the admin host up to date
  admin_step:
    step: keep_keys
    archive: "{{ backup_keys_read.stdout }}"
    restoring: "{{ backup_checked is defined }}"
  when: machine.role == 'orchestrator'
