sync_timer_python: '"{{ ansible_playbook_python }}" -m'
# A backup stops the orchestrator, which the doctor would take for a failure.
sync_timer_in_turn: /usr/bin/flock --close "{{ cluster_folder }}/timers.lock"
sync_timer_jobs:
  sync:
    description: Enrols, scales and recycles the appliance's workers
    command: "{{ sync_timer_python }} appliance workers sync"
    patience: 3h
    timer: {OnActiveSec: 10, OnUnitInactiveSec: "{{ sync_timer_seconds }}", AccuracySec: 5}
  doctor:
    description: Checks the appliance's cluster, and tells the webhook of new failures
    command: "{{ sync_timer_in_turn }} {{ sync_timer_python }} appliance doctor --scheduled"
    patience: 12h
    timer: {OnCalendar: "*:20"}
  backup:
    description: Backs the appliance's cluster up, and deletes old backups
    command: '{{ sync_timer_in_turn }} {{ sync_timer_python }} ansible playbook "{{ playbooks_folder }}/backup.yml" -e backup_nightly=true'
    patience: 12h
    timer: {OnCalendar: "{{ cluster.backups.hour }}:00", Persistent: "true"}
