backup_overwrite: false
backup_without_keys: false
