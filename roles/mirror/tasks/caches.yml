- name: Make a folder for apt-cacher-ng, which reads every file in its own
  ansible.builtin.file:
    path: /etc/appliance/acng
    state: directory
    mode: "0755"

- name: Run apt-cacher-ng
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: apt-cacher-ng
    unit_description: Cache of Debian's packages
    unit_user: apt-cacher-ng
    unit_command: /usr/sbin/apt-cacher-ng -c /etc/appliance/acng
    unit_files: [{path: /etc/appliance/acng/acng.conf}]
    unit_inputs: ["{{ mirror_proxy_authority }}"]
    unit_settings:
      RuntimeDirectory: apt-cacher-ng
      CacheDirectory: apt-cacher-ng
      LogsDirectory: apt-cacher-ng
    unit_port: "{{ mirror_apt_port }}"

- name: Install devpi
  ansible.builtin.include_role:
    name: python_app
  vars:
    python_app_name: devpi
    python_app_lock: devpi.txt
    python_app_requirements: [devpi-server]
    python_app_modules: [devpi_server.main, devpi_server.views, pyramid.config]
    python_app_environment: >-
      {{ mirror_way_out | combine({'UV_DEFAULT_INDEX': cluster.mirror.pypi_upstream} if cluster.mirror.pypi_upstream else {}) }}

- name: Run devpi
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: devpi
    unit_description: Cache of Python's packages
    unit_user: devpi
    unit_command: >-
      {{ python_app_home }}/bin/devpi-server --serverdir /var/lib/devpi --restrict-modify root
      --host 127.0.0.1 --port {{ mirror_devpi_port }} --request-timeout 120 --mirror-cache-expiry 86400
    unit_environment: "{{ mirror_way_out | combine({'DEVPISERVER_ROOT_PASSWD': mirror_devpi_password}) }}"
    unit_inputs: ["{{ mirror_proxy_authority }}"]
    unit_settings:
      StateDirectory: devpi
      ExecStartPre: >-
        /bin/sh -c 'test -e /var/lib/devpi/.serverversion || {{ python_app_home }}/bin/devpi-init --serverdir /var/lib/devpi'
      TimeoutStartSec: 300
    unit_port: "{{ mirror_devpi_port }}"

- name: Configure the index
  when: not ansible_check_mode
  block:
    - name: Read the index's settings
      ansible.builtin.uri:
        url: "{{ mirror_devpi_index }}?no_projects="
        headers: {Accept: application/json}
      register: mirror_index

    - name: Set them
      ansible.builtin.uri:
        url: "{{ mirror_devpi_index }}"
        method: PATCH
        user: root
        password: "{{ mirror_devpi_password }}"
        force_basic_auth: true
        body_format: json
        body: "{{ mirror_devpi_settings.items() | map('join', '=') | list }}"
        headers: {Accept: application/json}
      changed_when: true
      when: mirror_index.json.result | combine(mirror_devpi_settings) != mirror_index.json.result
