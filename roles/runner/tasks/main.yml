- name: Install the sandbox
  ansible.builtin.include_role:
    name: packages
  vars:
    packages_names: "{{ debian.packages.runner }}"

- name: Install the appliance
  ansible.builtin.include_role:
    name: python_app
  vars:
    python_app_name: appliance
    python_app_requirements: [appliance, celery]
    python_app_modules:
      - appliance.cli.app
      - appliance.dispatch.consumer
      - appliance.dispatch.service
      - appliance.governance.keys
      - appliance.worker.worker
      - celery.apps.worker
      - jsonschema

- name: Run the worker
  ansible.builtin.include_role:
    name: unit
  vars:
    unit_name: appliance-worker
    unit_description: The appliance's worker
    unit_user: eval-worker
    unit_command: "{{ python_app_home }}/bin/appliance worker --key /run/appliance/jobs.pem"
    unit_environment: "{{ cluster_trust | combine({'HOME': '/tmp', 'HF_HUB_OFFLINE': 1}) }}"
    unit_conditions:
      ConditionPathExists: /run/appliance/worker.env
    unit_settings:
      EnvironmentFile: /run/appliance/worker.env
      # systemd's own private folders would lie on the disk.
      PrivateTmp: false
      TemporaryFileSystem: >-
        /tmp:size={{ runner_workspace_mb }}M,mode=1777 /var/tmp:ro /run/lock:ro /dev/shm:size=64M,mode=1777
      MemoryMax: "{{ runner_memory_mb }}M"
      CPUQuota: "{{ machine.cores * 100 }}%"
      TasksMax: "{{ runner_tasks }}"
      RuntimeMaxSec: "{{ runner_lifetime }}"
      TimeoutStopSec: "{{ runner_job_seconds }}"
      KillMode: mixed
      # A sandbox that is killed for its memory is the job's result, and no reason to stop the worker.
      OOMPolicy: continue
      # A worker whose sandbox does not start under these settings takes no job.
      ExecStartPre: >-
        {{ python_app_home }}/bin/python -I -c "from appliance.sandbox import box; box.require_sandbox()"
      # bubblewrap makes namespaces, names its host, and mounts by openat2, which RestrictSUIDSGID forbids.
      RestrictSUIDSGID: false
      RestrictNamespaces: false
      ProtectHostname: false
      SystemCallFilter: "@system-service @mount sethostname seccomp"
    unit_start: false
