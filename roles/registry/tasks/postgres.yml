- name: Run Postgres
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: postgresql@{{ debian.postgres }}-main
    unit_description: Postgres
    unit_user: postgres
    unit_command: /usr/lib/postgresql/{{ debian.postgres }}/bin/postgres -c config_file=/etc/appliance/postgresql.conf
    unit_files: [{path: /etc/appliance/postgresql.conf}, {path: /etc/appliance/pg_hba.conf}]
    unit_inputs: ["{{ cluster_certificate }}"]
    unit_settings:
      Type: notify
      SupplementaryGroups: ssl-cert
      ReadWritePaths: /var/lib/postgresql /run/postgresql
      KillMode: mixed
      KillSignal: SIGINT
      TimeoutStartSec: infinity

- name: Make the databases and their owners
  become: true
  become_method: ansible.builtin.su
  become_user: postgres
  block:
    - name: Make the accounts
      community.postgresql.postgresql_user:
        name: "{{ item }}"
        password: "{{ registry_passwords.postgres if item == 'appliance' else omit }}"
      loop: "{{ registry_databases }}"

    - name: Make the databases
      community.postgresql.postgresql_db:
        name: "{{ item }}"
        owner: "{{ item }}"
        encoding: UTF8
        lc_collate: C.UTF-8
        lc_ctype: C.UTF-8
        template: template0
      loop: "{{ registry_databases }}"

    - name: Close them to other accounts
      community.postgresql.postgresql_privs:
        login_db: "{{ item }}"
        type: database
        roles: PUBLIC
        privs: ALL
        state: absent
      loop: "{{ registry_databases }}"
