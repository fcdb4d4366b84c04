python_app_lock: hosts.txt
python_app_python: /usr/bin/python3
python_app_exact: false
python_app_environment: "{{ cluster_trust | combine({'UV_DEFAULT_INDEX': cluster_pypi_url}) }}"
