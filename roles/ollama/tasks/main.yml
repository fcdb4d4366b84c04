- name: Install the GPU's driver
  ansible.builtin.include_tasks: driver.yml
  when: machine.gpus | length > 0 and not machine.adopted

- name: Copy the models
  ansible.builtin.import_tasks: models.yml
  when: not machine.server

- name: Run Ollama
  ansible.builtin.include_tasks: "{{ 'adopted.yml' if machine.adopted else 'server.yml' }}"
  when: not machine.server

- name: Name the site's own Ollama
  ansible.builtin.blockinfile:
    path: /etc/hosts
    marker: "# {mark} the site's Ollama"
    block: "{{ machine.server.address ~ ' ' ~ machine.server.url | urlsplit('hostname') }}"
  when: machine.server is not none

- name: Install the gateway
  ansible.builtin.include_role:
    name: python_app
  vars:
    python_app_name: appliance
    python_app_requirements: [appliance]
    python_app_modules: [appliance.cli.app, appliance.governance.keys, appliance.ollama.gateway.server]

- name: Run the gateway
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: appliance-gateway
    unit_description: The gateway before Ollama
    unit_user: gateway
    unit_command: >-
      {{ python_app_home }}/bin/appliance gateway --upstream {{ ollama_url }}
      --host {{ machine.address }} --port {{ cluster_ports.gateway }} --slots {{ machine.slots }}
      --key /etc/appliance/jobs.pem --tls-cert /etc/appliance/tls/cert.pem --tls-key /etc/appliance/tls/key.pem
    unit_files:
      - {path: /etc/appliance/jobs.pem, content: "{{ lookup('vault', 'job_key').public }}"}
      - {path: /etc/appliance/ollama-ca.pem, content: "{{ ollama_server_authority }}", mode: "0644"}
    unit_environment:
      SSL_CERT_FILE: /etc/appliance/ollama-ca.pem
    unit_inputs: ["{{ cluster_certificate }}"]
    unit_settings:
      SupplementaryGroups: ssl-cert
    unit_address: "{{ machine.address }}"
    unit_port: "{{ cluster_ports.gateway }}"
