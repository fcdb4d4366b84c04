- name: Check the backup  # noqa: run-once[task]
  admin_step:
    step: check_backup
    folder: "{{ backup_folder }}"
  run_once: true
  register: backup_checked

- name: Look for what would be lost
  ansible.builtin.shell:
    cmd: set -e; appliance-local runs list --json; appliance-local evalset list --json; appliance-local corpus list --json
  register: backup_held
  changed_when: false
  when: machine.role == 'orchestrator' and not backup_overwrite | bool

- name: Require that nothing is
  ansible.builtin.assert:
    that: backup_held.stdout_lines | unique == ['[]']
    fail_msg: This cluster holds runs or bundles, which a restore would delete. To allow that, add -e backup_overwrite=true.
    quiet: true
  when: backup_held is not skipped

- name: Save the keys that the orchestrator holds
  ansible.builtin.import_tasks: keys.yml

- name: Require the keys of the backup's bundles
  admin_step:
    step: check_keys
    folder: "{{ backup_folder }}"
  when: machine.role == 'orchestrator' and not backup_without_keys | bool

- name: Copy the archive
  ansible.builtin.copy:
    src: "{{ backup_checked.folder }}/{{ machine.role }}.tar.age"
    dest: "{{ backup_archive }}"
    mode: "0600"

- name: Stop the services
  ansible.builtin.import_tasks: stop.yml

- name: Note a withdrawal that came before the stop
  ansible.builtin.import_tasks: keys.yml

# It is read through once before anything is deleted.
- name: Replace the state
  ansible.builtin.shell:
    cmd: |
      set -eo pipefail
      key=$(cat)
      opened() { printf '%s\n' "$key" | age --decrypt --identity /dev/stdin {{ backup_archive }}; }
      opened | tar -t >/dev/null
      rm -rf {{ backup_state.paths | join(' ') }}
      opened | tar -x {{ backup_state.paths | join(' ') }}
      rm {{ backup_archive }}
    stdin: "{{ backup_key.private }}"
    chdir: /
    executable: /bin/bash
  changed_when: true

- name: Read today's keys
  admin_step:
    step: kept_keys
  register: backup_keys_kept
  no_log: true
  when: machine.role == 'orchestrator'

# A set that was withdrawn since the backup gets the mark of its destroyed key, and `evalset expire` deletes it again.
- name: Put them in place
  ansible.builtin.shell:
    cmd: |
      set -eo pipefail
      umask 077
      mkdir -p {{ backup_keys }}
      base64 -d | tar -xzm -C {{ backup_keys }}
      chown -R appliance:appliance {{ backup_keys }}
      chmod -R go= {{ backup_keys }}
    stdin: "{{ backup_keys_kept.archive }}"
    chdir: /
    executable: /bin/bash
  changed_when: true
  no_log: true
  when: machine.role == 'orchestrator'

- name: Replace the databases
  ansible.builtin.shell:
    cmd: |
      set -e
      runuser -u postgres -- dropdb --force --if-exists {{ item }}
      runuser -u postgres -- pg_restore --create --exit-on-error --dbname=postgres /{{ backup_dumps }}/{{ item }}
      rm /{{ backup_dumps }}/{{ item }}
    chdir: /
  loop: "{{ backup_databases }}"
  changed_when: true
  when: machine.role == 'registry'
