# Takes fresh guests to a working cluster, and a working cluster to what cluster.yaml now says.
# Each role has its name as a tag.
- name: Prepare
  ansible.builtin.import_playbook: prepare.yml
  tags: always

- name: Authority
  hosts: mirror_hosts
  gather_facts: false
  any_errors_fatal: true
  tasks:
    # Only a run of every role on every host can hand a new one out.
    - name: Replace it if it is near its end, or made for other subnets
      admin_step:
        step: renew_authority
      when: ansible_limit is not defined and 'all' in ansible_run_tags and not ansible_skip_tags

- name: Router
  hosts: router_hosts
  gather_facts: false
  any_errors_fatal: true
  roles:
    - {role: hardening, tags: hardening}
    - {role: firewall, tags: firewall}

- name: Mirror
  hosts: mirror_hosts
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Harden
      ansible.builtin.import_role: {name: hardening}
      tags: hardening

    # A new host can install no firewall until it has sources. An old one's rules would block a new proxy.
    - name: Look for the sources and the firewall of an earlier run
      ansible.builtin.stat: {path: "{{ item }}", get_checksum: false}
      loop: [/etc/apt/appliance.list, /usr/sbin/nft]
      register: earlier_run
      tags: firewall

    - name: Bring its rules up to date first
      ansible.builtin.include_role: {name: firewall, apply: {tags: firewall}}
      when: earlier_run.results | map(attribute='stat.exists') is all
      tags: firewall

    - name: Mirror
      ansible.builtin.import_role: {name: mirror}
      tags: mirror

    - name: Firewall
      ansible.builtin.import_role: {name: firewall}
      tags: firewall

- name: Every other host
  hosts: all:!router_hosts:!mirror_hosts
  gather_facts: false
  roles:
    - {role: hardening, tags: hardening}
    - {role: firewall, tags: firewall}

- name: Logs
  hosts: all
  gather_facts: false
  roles:
    - {role: logs, tags: logs}

- name: Registry
  hosts: registry_hosts
  gather_facts: false
  roles:
    - {role: registry, tags: registry}

- name: Queue
  hosts: queue_hosts
  gather_facts: false
  roles:
    - {role: queue, tags: queue}

- name: Vector store
  hosts: vector_hosts
  gather_facts: false
  roles:
    - {role: vector, tags: vector}

- name: Papers
  hosts: papers_hosts
  gather_facts: false
  roles:
    - {role: papers, tags: papers}

- name: Ollama hosts
  hosts: ollama_hosts
  gather_facts: false
  roles:
    - {role: ollama, tags: ollama}

- name: Orchestrator
  hosts: orchestrator_hosts
  gather_facts: false
  roles:
    - {role: orchestrator, tags: orchestrator}

- name: Workers
  hosts: worker_hosts
  gather_facts: false
  roles:
    - {role: runner, tags: runner}

- name: Front ends
  hosts: ui_gateway_hosts
  gather_facts: false
  roles:
    - {role: ui_gateway, tags: ui_gateway}

- name: Finish
  ansible.builtin.import_playbook: finish.yml
  tags: runner
