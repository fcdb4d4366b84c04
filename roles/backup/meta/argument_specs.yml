argument_specs:
  save:
    short_description: Stop the services with state, encrypt that state on each host, and fetch it.
    options:
      backup_folder: {type: str, description: A new folder on the admin host. The default is backups/TIME beside cluster.yaml.}
      backup_nightly: {type: bool, default: false, description: Whether it is the timer's. Only the newest of those are kept.}
  restore:
    short_description: Stop the services with state, and replace that state. The other roles start them again.
    options:
      backup_folder: {type: str, required: true, description: What `save` wrote.}
      backup_overwrite: {type: bool, default: false, description: Whether a cluster that holds runs or bundles may lose them.}
      backup_without_keys: {type: bool, default: false, description: Whether to go on though keys of its bundles are lost.}
  keys:
    short_description: Bring the admin host's copy of the bundles' keys up to date. No archive holds them.
    options: {}
