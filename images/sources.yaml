# What the guests start from. Proxmox refuses a file whose checksum differs.
# A change here or in another file of this folder is a new version of the template.
format: 1

# `generic`, since the kernel of `genericcloud` lacks the drivers for a passed-through GPU.
vm:
  url: https://cloud.debian.org/images/cloud/trixie/20261021-2638/debian-13-generic-amd64-20261021-2638.qcow2
  sha512: 70ef6adc1c16155f8d575731b37d0f976d1c60b6144ac3f57914a3f4b30b202b69584d5d143aa39da0f0fe81df9e5b698909c0d94c7d91c6f6c4bb6581ead5f0

# Proxmox serves its templates over plain HTTP.
container:
  url: http://download.proxmox.com/images/system/debian-13-standard_13.6-1_amd64.tar.zst
  sha512: 4c0c27ca6ceab5ef0b84db57825a00f26157ef1854bafe97297813e1cbe8ecb8cc9c453cab6b3b0efe1ba193a50c47ece1e41d950e411b8730b835b71e9e754b
