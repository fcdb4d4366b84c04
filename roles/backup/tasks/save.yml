- name: Make the backup's folder  # noqa: run-once[task]
  admin_step:
    step: begin_backup
    folder: "{{ backup_folder | default(omit) }}"
    nightly: "{{ backup_nightly | bool }}"
  run_once: true
  register: backup_begun

- name: Count the ports that answer
  ansible.builtin.command: ss -Hltn
  register: backup_listening
  changed_when: false

- name: Write the archives
  block:
    - name: Stop the services
      ansible.builtin.import_tasks: stop.yml

    - name: Keep the bundles' keys apart
      ansible.builtin.import_tasks: keys.yml

    - name: Dump the databases
      ansible.builtin.shell:
        cmd: |
          set -e
          install -d -m 700 -o postgres /{{ backup_dumps }}
          runuser -u postgres -- pg_dump --format=custom --file=/{{ backup_dumps }}/{{ item }} {{ item }}
        chdir: /
      loop: "{{ backup_databases }}"
      changed_when: true
      when: machine.role == 'registry'

    - name: Encrypt the state
      ansible.builtin.shell:
        cmd: |
          set -eo pipefail
          mkdir -p {{ backup_state.paths | join(' ') }}
          tar -c --exclude={{ backup_keys }} {{ backup_state.paths | join(' ') }} |
            age --recipient {{ backup_key.public | quote }} --output {{ backup_archive }}
        chdir: /
        executable: /bin/bash
      changed_when: true
  always:
    - name: Delete the dumps
      ansible.builtin.file:
        path: /{{ backup_dumps }}
        state: absent

    - name: Start the services
      ansible.builtin.systemd_service:
        name: "{{ item }}"
        state: started
      loop: "{{ backup_state.units | reverse }}"

- name: Fetch the archive
  ansible.builtin.fetch:
    src: "{{ backup_archive }}"
    dest: "{{ backup_begun.folder }}/{{ machine.role }}.tar.age"
    flat: true

- name: Delete it from the host
  ansible.builtin.file:
    path: "{{ backup_archive }}"
    state: absent

# The doctor's round may be next. It reports a service that stays away.
- name: Give the services time to answer again
  ansible.builtin.shell:
    cmd: |
      set -o pipefail
      until (( $(ss -Hltn | wc -l) >= {{ backup_listening.stdout_lines | length }} || SECONDS > 120 )); do sleep 1; done
    executable: /bin/bash
  changed_when: false

- name: List the backup's files  # noqa: run-once[task]
  admin_step:
    step: seal_backup
    folder: "{{ backup_begun.folder }}"
  run_once: true

- name: Delete the nightly backups that are too many  # noqa: run-once[task]
  admin_step:
    step: prune_backups
  run_once: true
  when: backup_nightly | bool

- name: The backup is whole  # noqa: run-once[task]
  ansible.builtin.debug:
    msg: >-
      It is in {{ backup_begun.folder }}. It opens only with the vault's key, which you keep elsewhere.
      Its items also need .appliance/bundle-keys.json. Replace your one copy of that now, and keep no older one.
  run_once: true
