"""Talking to Proxmox: checks, templates, clean disks, and Pulumi."""
