argument_specs:
  main:
    short_description: Run `appliance workers sync`, the doctor and the nightly backup on timers, as the account that runs the playbook.
    options:
      sync_timer_seconds: {type: int, default: 60, description: The pause between two syncs.}
      sync_timer_variables:
        description: Those of them that are set now are copied to a file that only root reads.
        type: list
        elements: str
