ui_gateway_open_webui_port: 8080
ui_gateway_flowise_port: 3000
ui_gateway_api: https://orchestrator.internal:{{ cluster_ports.api }}
ui_gateway_postgres: postgresql@{{ debian.postgres }}-main

ui_gateway_suggestions:
  - {title: [Compare Models, See them in one table], content: Compare Models}
  - {title: [New Eval Tree, "Choose models, benchmarks and a budget"], content: New Eval Tree}
  - {title: [Approve Patch, Read what waits for approval], content: Approve Patch}
  - {title: [Run Replication, Repeat a run with fixed seeds], content: Run Replication}
  - {title: [Generate Report, "Plots, Markdown and the evidence pack"], content: Generate Report}
  - {title: [Workers, See and set the worker count], content: Workers}

ui_gateway_open_webui_settings:
  APPLIANCE_URL: "{{ ui_gateway_api }}"
  APPLIANCE_CA_FILE: /etc/appliance/ca.pem
  APPLIANCE_CHAT_KEY: "{{ lookup('vault', 'password', 'chat') }}"
  HOME: /var/lib/open-webui
  DATA_DIR: /var/lib/open-webui
  STATIC_DIR: /var/cache/open-webui
  WEBUI_URL: https://{{ machine.address }}
  CORS_ALLOW_ORIGIN: https://{{ machine.address }};https://{{ inventory_hostname }}.internal
  WEBUI_SECRET_KEY: "{{ lookup('vault', 'password', 'open-webui-sessions') }}"
  WEBUI_SESSION_COOKIE_SECURE: "true"
  JWT_EXPIRES_IN: 12h
  WEBUI_ADMIN_EMAIL: "{{ ui_gateway_admin_email }}"
  WEBUI_ADMIN_PASSWORD: "{{ lookup('vault', 'lasting_password', 'open-webui') }}"
  # It is installed as a package. Its own command sets this, and load_function.py needs it too.
  FROM_INIT_PY: "true"
  GLOBAL_LOG_LEVEL: WARNING
  # Open WebUI's own mode without local models. locks/open-webui.txt has only what that mode needs.
  USE_SLIM_DOCKER: "true"
  OFFLINE_MODE: "true"
  # The function is the only model, and the appliance decides who may use it.
  DEFAULT_MODELS: appliance
  BYPASS_MODEL_ACCESS_CONTROL: "true"
  DEFAULT_PROMPT_SUGGESTIONS: "{{ ui_gateway_suggestions | to_json }}"
# PERSISTENT_CONFIG among them, so that every start has these settings, whatever the admin's page has stored.
ui_gateway_open_webui_disabled:
  - PERSISTENT_CONFIG
  - SIGNUP
  - OLLAMA_API
  - OPENAI_API
  - TOOLS
  - CODE_EXECUTION
  - CODE_INTERPRETER
  - COMMUNITY_SHARING
  - EVALUATION_ARENA_MODELS
  - TITLE_GENERATION
  - TAGS_GENERATION
  - FOLLOW_UP_GENERATION
  - MESSAGE_RATING
  - AUTOMATIONS
  - CALENDAR
  - MEMORIES
  - NOTES

ui_gateway_flowise_settings:
  APPLIANCE_URL: "{{ cluster_public_url }}"
  APPLIANCE_FLOWS_KEY: "{{ lookup('vault', 'password', 'flows') }}"
  NODE_EXTRA_CA_CERTS: /etc/appliance/ca.pem
  # This build of Node would look in the folder that it was built in.
  OPENSSL_CONF: /dev/null
  HOME: /var/lib/flowise
  HOST: 127.0.0.1
  PORT: "{{ ui_gateway_flowise_port }}"
  APP_URL: https://{{ cluster_flowise_name }}
  TRUST_PROXY: 1
  OFFLINE: "true"
  LOG_LEVEL: warn
  LOG_PATH: /var/lib/flowise/logs
  SECRETKEY_PATH: /var/lib/flowise
  BLOB_STORAGE_PATH: /var/lib/flowise/storage
  DATABASE_TYPE: postgres
  DATABASE_HOST: /run/postgresql
  DATABASE_USER: flowise
  DATABASE_NAME: flowise
  # By default a flow reaches no private address, and the orchestrator has one. The firewall allows no other.
  HTTP_SECURITY_CHECK: "false"
  HTTP_DENY_LIST: "0.0.0.0/8,127.0.0.0/8,169.254.0.0/16,::1,::"
  DENYLIST_URLS: "{{ ui_gateway_flowise_closed | map('regex_replace', '^', '/api/v1/') | join(',') }}"
# Flowise opens these to anyone by default. Here they need its login, or one of its API keys.
ui_gateway_flowise_closed:
  - prediction/
  - webhook/
  - mcp/
  - public-chatflows
  - public-chatbotConfig
  - public-executions
  - attachments
  - get-upload-file
  - feedback
  - leads
  - text-to-speech/generate
  - account/forgot-password
  - account/reset-password
