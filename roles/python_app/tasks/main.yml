- name: Name the environment after its content
  ansible.builtin.set_fact:
    python_app_home: >-
      /opt/{{ python_app_name }}/{{
        ([python_app_python, python_app_versions, python_app_requirements, python_app_wheel | dirname | basename]
        | to_json | hash('sha256'))[:12]
      }}

- name: Look for the environment in use
  ansible.builtin.stat:
    path: /opt/{{ python_app_name }}/current
  register: python_app_current

- name: Build the environment
  ansible.builtin.include_tasks: build.yml
  when: python_app_current.stat.lnk_target | default('') != python_app_home and not ansible_check_mode
