- name: Unpack the bundle's packages
  ansible.builtin.include_role:
    name: program
  vars:
    program_archive: "{{ payload.programs.packages }}"
  when: cluster.network.air_gapped

- name: Read the sources that the image came with
  ansible.builtin.command:
    argv:
      - apt-get
      - --option=Dir::Etc::SourceList=sources.list
      - --option=Dir::Etc::SourceParts=sources.list.d
      - indextargets
      - --no-release-info
      - --format=$(RELEASE) $(REPO_URI)
  register: mirror_stock
  changed_when: false
  check_mode: false

- name: Require an upstream
  ansible.builtin.assert:
    that: mirror_upstreams.values() is all
    fail_msg: >-
      The mirror's image names no source for Debian {{ debian.release }} and its security updates.
      Set mirror.apt_upstream and mirror.apt_security_upstream in cluster.yaml.
    quiet: true

- name: Write the authority of a proxy that opens TLS
  ansible.builtin.copy:
    content: "{{ mirror_proxy_authority }}\n"
    dest: /usr/local/share/ca-certificates/appliance-proxy.crt
    mode: "0644"
  register: mirror_trusted
  when: mirror_proxy_authority != ''

- name: Delete one that the file no longer names
  ansible.builtin.file:
    path: /usr/local/share/ca-certificates/appliance-proxy.crt
    state: absent
  register: mirror_distrusted
  when: mirror_proxy_authority == ''

- name: List the trusted authorities anew  # noqa: no-handler
  ansible.builtin.command: update-ca-certificates --fresh
  changed_when: true
  when: mirror_trusted is changed or mirror_distrusted is changed

- name: Take the mirror's own packages from there
  ansible.builtin.template:
    src: "{{ item }}.j2"
    dest: /{{ item }}
    mode: "0644"
  loop:
    - etc/apt/apt.conf.d/90appliance
    - etc/apt/appliance.list
  register: mirror_sources

- name: Read the lists of packages  # noqa: no-handler command-instead-of-module
  ansible.builtin.command: apt-get update --error-on=any
  changed_when: true
  when: mirror_sources is changed
