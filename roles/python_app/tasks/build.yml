- name: Install uv
  ansible.builtin.include_role:
    name: program
  vars:
    program_archive: "{{ payload.programs.uv }}"

- name: Make the environment
  ansible.builtin.command:
    argv:
      - "{{ payload.programs.uv.folder }}/bin/uv"
      - venv
      - --allow-existing
      - --python={{ python_app_python }}
      - "{{ python_app_home }}"
    creates: "{{ python_app_home }}/bin/python"

- name: Copy the appliance
  ansible.builtin.copy:
    src: "{{ python_app_wheel }}"
    dest: "{{ python_app_home }}/"
    mode: "0644"
  when: python_app_wheel != ''

- name: Install the packages
  ansible.builtin.command:
    argv: >-
      {{
        [payload.programs.uv.folder ~ '/bin/uv', 'pip', 'install', '--quiet', '--python=bin/python', '--constraint=-']
        + (['--no-deps'] if python_app_exact else [])
        + python_app_requirements | map('regex_replace', '^appliance', './' ~ python_app_wheel | basename)
      }}
    stdin: "{{ python_app_versions }}"
    chdir: "{{ python_app_home }}"
  environment: "{{ python_app_environment | combine({'UV_HTTP_TIMEOUT': 300, 'UV_CACHE_DIR': '/opt/uv-cache'}) }}"
  changed_when: true
  register: python_app_installed
  retries: 2
  delay: 5
  until: python_app_installed is succeeded

- name: Import its modules
  ansible.builtin.command:
    argv: ["{{ python_app_home }}/bin/python", -I, -c, "import {{ python_app_modules | join(', ') }}"]
  changed_when: true

- name: Point to it
  ansible.builtin.file:
    src: "{{ python_app_home }}"
    dest: /opt/{{ python_app_name }}/current
    state: link

# The one before may still be running, until its unit restarts.
- name: Delete the environments before the last two
  ansible.builtin.command:
    argv: >-
      {{
        ['find', '/opt/' ~ python_app_name, '-mindepth', '1', '-maxdepth', '1', '-type', 'd']
        + ['!', '-path', python_app_home, '!', '-path', python_app_current.stat.lnk_target]
        + ['-exec', 'rm', '-r', '{}', '+']
      }}
  changed_when: true
  when: python_app_current.stat.exists
