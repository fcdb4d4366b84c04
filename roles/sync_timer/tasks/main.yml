- name: Require a key that works with no agent
  ansible.builtin.assert:
    that: (cluster_folder ~ '/ssh_key') is file
    fail_msg: >-
      The timer has no SSH agent. Run `ssh-keygen -t ed25519 -N '' -f {{ cluster_folder }}/ssh_key`, add the public half to
      admin.ssh_keys, and run site.yml.
    quiet: true

- name: Write the timers' settings
  ansible.builtin.template:
    src: etc/appliance-sync.env.j2
    dest: /etc/appliance-sync.env
    mode: "0600"
  diff: false

- name: Write the timers and their services
  ansible.builtin.template:
    src: "{{ item.1 }}.j2"
    dest: /etc/systemd/system/appliance-{{ item.0 }}.{{ item.1 }}
    mode: "0644"
  loop: "{{ sync_timer_jobs | product(['service', 'timer']) }}"
  register: sync_timer_written

- name: Run the timers
  ansible.builtin.systemd_service:
    name: appliance-{{ item }}.timer
    daemon_reload: "{{ sync_timer_written is changed }}"
    enabled: true
    state: "{{ 'restarted' if sync_timer_written is changed else 'started' }}"
  loop: "{{ sync_timer_jobs | list }}"
  when: not (ansible_check_mode and sync_timer_written is changed)
