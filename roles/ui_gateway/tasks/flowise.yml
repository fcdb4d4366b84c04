- name: Install Node and Flowise
  ansible.builtin.include_role:
    name: program
  vars:
    program_archive: "{{ payload.programs[ui_gateway_program] }}"
  loop: [node, flowise]
  loop_control:
    loop_var: ui_gateway_program

# Flowise's SQLite driver would have to be compiled. Debian's settings admit each local account under its own name.
- name: Run Postgres for it
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: "{{ ui_gateway_postgres }}"
    unit_description: Postgres
    unit_user: postgres
    unit_command: >-
      /usr/lib/postgresql/{{ debian.postgres }}/bin/postgres -c config_file=/etc/postgresql/{{ debian.postgres }}/main/postgresql.conf
      -c listen_addresses= -c ssl=off
    unit_settings:
      Type: notify
      ReadWritePaths: /var/lib/postgresql /run/postgresql
      KillMode: mixed
      KillSignal: SIGINT
      TimeoutStartSec: infinity

- name: Make its database
  become: true
  become_method: ansible.builtin.su
  become_user: postgres
  block:
    - name: Make the account
      community.postgresql.postgresql_user:
        name: flowise

    - name: Make the database
      community.postgresql.postgresql_db:
        name: flowise
        owner: flowise
        encoding: UTF8
        lc_collate: C.UTF-8
        lc_ctype: C.UTF-8
        template: template0

- name: Run Flowise
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: flowise
    unit_description: Flowise
    unit_user: flowise
    unit_command: "{{ payload.programs.node.folder }}/bin/node {{ payload.programs.flowise.folder }}/node_modules/flowise/bin/run start"
    unit_environment: "{{ ui_gateway_flowise_settings }}"
    unit_inputs: ["{{ cluster_authority }}"]
    unit_conditions:
      After: "{{ ui_gateway_postgres }}.service"
    unit_settings:
      StateDirectory: flowise
      StateDirectoryMode: "0700"
      WorkingDirectory: /var/lib/flowise
    unit_port: "{{ ui_gateway_flowise_port }}"

- name: Load the flows
  when: not ansible_check_mode
  block:
    - name: Look for its account
      ansible.builtin.command:
        cmd: runuser -u flowise -- psql --no-psqlrc --tuples-only --no-align --command 'SELECT id FROM workspace'
        chdir: /
      register: ui_gateway_workspaces
      changed_when: false

    - name: Make its account
      ansible.builtin.uri:
        url: http://127.0.0.1:{{ ui_gateway_flowise_port }}/api/v1/account/register
        method: POST
        body_format: json
        body:
          user:
            name: "{{ cluster.ui.flowise_user }}"
            email: "{{ ui_gateway_admin_email }}"
            credential: "{{ lookup('vault', 'lasting_password', 'flowise') }}"
        status_code: 201
        timeout: 120
      changed_when: true
      when: ui_gateway_workspaces.stdout == ''

    - name: Build them
      admin_step:
        step: flows
      register: ui_gateway_built

    # Its API would need the account's password, which is its holder's to change.
    - name: Store them, with their variables
      ansible.builtin.command:
        cmd: runuser -u flowise -- psql --no-psqlrc --set ON_ERROR_STOP=1
        stdin: "{{ lookup('template', 'flows.sql.j2') }}"
        chdir: /
      register: ui_gateway_stored
      changed_when: ui_gateway_stored.stdout is search('INSERT 0 [1-9]')
