argument_specs:
  main:
    short_description: Build a virtual environment from locked packages, beside the one in use.
    description: It sets python_app_home. A unit that names that folder restarts when the content changes.
    options:
      python_app_name:
        description: The environments lie in /opt/NAME, where `current` points to the newest.
        type: str
        required: true
      python_app_requirements:
        description: What to install. A first word `appliance`, with or without extras, means the admin host's own code.
        type: list
        elements: str
        required: true
      python_app_modules:
        description: Imported once, which proves the install and leaves bytecode for a service that cannot write it.
        type: list
        elements: str
        required: true
      python_app_lock:
        description: The file of playbooks/locks that gives each version.
        type: str
        default: hosts.txt
      python_app_python:
        description: The interpreter.
        type: str
        default: /usr/bin/python3
      python_app_exact:
        description: Install the requirements alone, and not what they say that they depend on.
        type: bool
        default: false
      python_app_environment:
        description: Where uv finds packages. The default is the mirror.
        type: dict
