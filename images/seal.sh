#!/bin/sh
# Leaves nothing that clones must not share. Only success powers the VM off, which is how the builder knows.
set -eux

install -m 644 /mnt/guest.yaml /etc/cloud/cloud.cfg.d/99_appliance.cfg

# Ansible needs these, and cannot fetch them.
for program in python3 sudo sshd; do command -v "$program"; done

# Updates come from the playbooks.
systemctl mask apt-daily.timer apt-daily-upgrade.timer

sed -i '/[[:space:]]swap[[:space:]]/d' /etc/fstab

cloud-init clean --logs --seed
rm -f /etc/ssh/ssh_host_* /root/.ssh/authorized_keys /etc/netplan/*.yaml

# Stopping this service saves a seed, so it is stopped first.
systemctl stop systemd-random-seed.service
rm -f /var/lib/systemd/random-seed /var/lib/systemd/credential.secret /var/lib/dbus/machine-id
journalctl --relinquish-var
rm -rf /var/log/journal/*
: > /etc/machine-id

systemctl poweroff
