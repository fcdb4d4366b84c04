- name: Receive the hosts' logs
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: appliance-logs
    unit_description: Receives the cluster's logs
    unit_user: log-receiver
    unit_command: /usr/sbin/rsyslogd -n -iNONE -f /etc/appliance/log-receiver.conf
    unit_files: [{path: /etc/appliance/log-receiver.conf}]
    unit_inputs: ["{{ cluster_certificate }}"]
    unit_settings:
      SupplementaryGroups: ssl-cert
      LogsDirectory: appliance
      LogsDirectoryMode: "0750"
      UMask: "0027"
    unit_port: "{{ cluster_ports.logs }}"

- name: Install the command that signs and checks them
  ansible.builtin.copy:
    src: appliance-logs
    dest: /usr/local/bin/appliance-logs
    mode: "0755"

# Another account than the receiver's, so that a flaw there cannot sign what it rewrote.
- name: Sign them every hour
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: appliance-logs-seal
    unit_description: Signs a manifest of the finished logs
    unit_user: log-sealer
    unit_command: /usr/local/bin/appliance-logs seal {{ cluster.log_days }}
    unit_schedule: "*:05"
    unit_files:
      - {path: /etc/appliance/logs.key, content: "{{ logs_key.private }}"}
      - {path: /etc/appliance/logs.signers, content: "registry {{ logs_key.public }}\n", mode: "0644"}
    unit_settings:
      SupplementaryGroups: log-receiver
      StateDirectory: appliance-logs
      UMask: "0022"
      PrivateNetwork: true

# The account that owns the files deletes them, once the other has signed that their time is up.
- name: Delete the old ones every day
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: appliance-logs-prune
    unit_description: Deletes the logs whose time is up
    unit_user: log-receiver
    unit_command: /usr/local/bin/appliance-logs prune
    unit_schedule: "00:35"
    unit_settings:
      ReadWritePaths: /var/log/appliance
      PrivateNetwork: true
