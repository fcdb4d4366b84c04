- name: Wait for SSH
  ansible.builtin.wait_for_connection:
    timeout: 300

- name: Read what the host is
  ansible.builtin.shell:
    cmd: . /etc/os-release; echo "$VERSION_CODENAME $(uname -m)"; systemd-detect-virt --container; wc -l </proc/swaps
  register: hardening_system
  changed_when: false
  check_mode: false

- name: Require the Debian release that the versions are for
  ansible.builtin.assert:
    that: hardening_system.stdout_lines[0] == debian.release ~ ' x86_64'
    fail_msg: >-
      {{ inventory_hostname }} runs "{{ hardening_system.stdout_lines[0] }}". Give it Debian {{ debian.release }} on x86_64.
      The way from an earlier Debian is backup, rebuild and restore: see "From 0.1.0" in docs/deployment.md.
    quiet: true

# These two are set up before there is a mirror to install from.
- name: Require what the first plays need of the container template
  ansible.builtin.shell:
    cmd: >-
      for name in {{ (debian.packages.apt + debian.packages.firewall) | join(' ') }}; do
      [ "$(dpkg-query --show --showformat '${db:Status-Status}' $name)" = installed ] || { echo
      "This container lacks $name. Make it from the template that images/sources.yaml names."; exit 1; }; done
  changed_when: false
  check_mode: false
  when: machine.role in ('router', 'mirror')

- name: Require an adopted machine's own Ollama, while it can still reach the internet
  when: machine.adopted
  block:
    - name: Look for it
      ansible.builtin.systemd_service:
        name: ollama
      register: hardening_ollama

    - name: Require it
      ansible.builtin.assert:
        that: hardening_ollama.status.LoadState == 'loaded'
        fail_msg: "{{ inventory_hostname }} is adopted, and has no ollama.service. Install Ollama there first."
        quiet: true
