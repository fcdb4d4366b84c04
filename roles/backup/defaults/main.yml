backup_nightly: false
backup_overwrite: false
backup_without_keys: false
