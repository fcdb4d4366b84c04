- name: Install the appliance
  ansible.builtin.include_role:
    name: python_app
  vars:
    python_app_name: appliance
    python_app_requirements: ["appliance[cluster]"]
    python_app_modules:
      - appliance.cli.app
      - appliance.dispatch.broker
      - appliance.runs.publish.publishing
      - appliance.web.serving
      - alembic.command
      - boto3
      - mlflow
      - psycopg
      - sqlalchemy.dialects.postgresql

- name: Delete expired bundles on a schedule
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: appliance-retention
    unit_description: Deletes the items of expired bundles
    unit_user: appliance
    unit_command: "{{ python_app_home }}/bin/appliance evalset expire"
    unit_environment: "{{ orchestrator_settings }}"
    unit_schedule: "{{ orchestrator_retention_schedule }}"
    unit_settings:
      StateDirectory: appliance
      StateDirectoryMode: "0700"

- name: Prepare the store
  ansible.builtin.import_tasks: store.yml

- name: Name the webhook's host
  ansible.builtin.blockinfile:
    path: /etc/hosts
    marker: "# {mark} the appliance's webhook"
    block: "{{ cluster.webhook.address ~ ' ' ~ orchestrator_webhook_host if cluster.webhook else '' }}"

- name: Run the orchestrator
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: appliance
    unit_description: The appliance's orchestrator
    unit_user: appliance
    unit_command: >-
      {{ python_app_home }}/bin/appliance serve --host {{ machine.address }} --port {{ cluster_ports.api }}
      --tls-cert /etc/appliance/tls/cert.pem --tls-key /etc/appliance/tls/key.pem
    unit_environment: "{{ orchestrator_doors | combine(orchestrator_settings) }}"
    unit_files: "{{ orchestrator_webhook_files }}"
    unit_inputs: ["{{ cluster_certificate }}", "{{ orchestrator_job_key.public }}"]
    unit_settings:
      SupplementaryGroups: ssl-cert
      StateDirectory: appliance
      StateDirectoryMode: "0700"
    unit_address: "{{ machine.address }}"
    unit_port: "{{ cluster_ports.api }}"

- name: Serve a winner
  ansible.builtin.include_tasks: winner.yml
  when: cluster.serve is not none

- name: Serve none
  ansible.builtin.include_role:
    name: unit
    tasks_from: retire
  vars:
    unit_names: [appliance-winner]
  when: cluster.serve is none
