- name: Write the callers' token
  ansible.builtin.copy:
    content: "{{ lookup('vault', 'lasting_password', 'winner') }}"
    dest: "{{ orchestrator_home }}/keys/served-{{ cluster.serve.name }}.token"
    owner: appliance
    group: appliance
    mode: "0600"
  diff: false

# Nothing waits for its port. It may first need an approval, and it asks again at each start.
- name: Run the winner's server
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: appliance-winner
    unit_description: The winner of the run {{ cluster.serve.run }}
    unit_user: appliance
    unit_command: >-
      {{ python_app_home }}/bin/appliance runs serve {{ cluster.serve.run }} --name {{ cluster.serve.name }}
      --host {{ machine.address }} --port {{ cluster_ports.winner }}
      --tls-cert /etc/appliance/tls/cert.pem --tls-key /etc/appliance/tls/key.pem
    unit_environment: "{{ orchestrator_settings }}"
    unit_inputs: ["{{ cluster_certificate }}", "{{ orchestrator_job_key.public }}"]
    unit_settings:
      SupplementaryGroups: ssl-cert
      StateDirectory: appliance
      StateDirectoryMode: "0700"
      RestartSec: 60
