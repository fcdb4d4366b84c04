backup_key: "{{ lookup('vault', 'lasting_key', 'backup') }}"
backup_archive: /var/backups/appliance.tar.age
backup_dumps: var/lib/postgresql/dumps
backup_keys: var/lib/appliance/home/evalsets.keys
backup_databases: [appliance, mlflow]
backup_state: "{{ backup_states[machine.role] }}"
backup_states:
  orchestrator:
    units: [appliance-retention.timer, appliance]
    paths: [var/lib/appliance/home]
  registry:
    units: [mlflow, minio]
    paths: ["{{ backup_dumps }}", var/lib/minio, var/lib/mlflow]
  vector:
    units: [qdrant]
    paths: [var/lib/qdrant]
