# Installs the admin host's timers: `appliance workers sync`, the doctor and the nightly backup.
# It needs sudo there: add -K for its password.
- name: Timers
  hosts: "{{ timer_host | default('localhost') }}"
  gather_facts: false
  become: "{{ lookup('pipe', 'id -u') != '0' }}"
  roles: [sync_timer]
