# Installs the admin host's timers: `appliance workers sync`, the doctor and the nightly backup.
# It needs sudo there: add -K for its password.
- name: Timers
  hosts: "{{ timer_host | default('localhost') }}"
  gather_facts: false
  become: "{{ lookup('pipe', 'id -u') != '0' }}"
  roles: [sync_timer]
  tasks:
    - name: Make the folder for nightly backups, after which the doctor expects them
      admin_step:
        step: expect_backups
