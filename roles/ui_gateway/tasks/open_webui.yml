- name: Install the Python that Open WebUI runs on
  ansible.builtin.include_role:
    name: program
  vars:
    program_archive: "{{ payload.programs.python }}"

- name: Install Open WebUI
  ansible.builtin.include_role:
    name: python_app
  vars:
    python_app_name: open-webui
    python_app_python: "{{ payload.programs.python.folder }}/bin/python3"
    python_app_lock: open-webui.txt
    python_app_requirements: "{{ python_app_versions.split() }}"
    python_app_exact: true
    # Its own modules would make a database when they are imported.
    python_app_modules: [open_webui, aiohttp, alembic.command, black, fastapi, httpx, langchain_core.documents, mcp, openai, socketio, sqlalchemy.orm]

- name: Run Open WebUI
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: open-webui
    unit_description: Open WebUI
    unit_user: open-webui
    unit_command: "{{ python_app_home }}/bin/open-webui serve --host 127.0.0.1 --port {{ ui_gateway_open_webui_port }}"
    unit_environment: >-
      {{
        dict(ui_gateway_open_webui_disabled | map('regex_replace', '^', 'ENABLE_') | product(['false']))
        | combine({'PYTHONTZPATH': '/usr/share/zoneinfo'}, cluster_trust, ui_gateway_open_webui_settings, ui_gateway_open_webui_environment)
      }}
    unit_files:
      - {path: /etc/appliance/appliance_function.py, content: "{{ lookup('file', 'appliance_function.py', rstrip=false) }}"}
      - {path: /etc/appliance/load_function.py, content: "{{ lookup('file', 'load_function.py', rstrip=false) }}"}
    unit_settings:
      StateDirectory: open-webui
      StateDirectoryMode: "0700"
      CacheDirectory: open-webui
      WorkingDirectory: /var/lib/open-webui
      ExecStartPre: "{{ python_app_home }}/bin/python -I /etc/appliance/load_function.py /etc/appliance/appliance_function.py"
      TimeoutStartSec: 600
    unit_port: "{{ ui_gateway_open_webui_port }}"
