ollama_program: "{{ payload.programs['ollama_gpu' if machine.gpus else 'ollama'] }}"
ollama_driver_version: "{{ payload.programs.nvidia_driver.archive | splitext | first | split('-') | last }}"
ollama_driver_installer: /root/nvidia-driver.run
ollama_url: "{{ machine.server.url.rstrip('/') if machine.server else 'http://' ~ ollama_settings.OLLAMA_HOST }}"
# It is trusted besides Debian's public ones.
ollama_server_authority: >-
  {{ lookup('file', [cluster_file | dirname, machine.server.ca_file] | path_join) if machine.server and machine.server.ca_file else '' }}
ollama_settings:
  OLLAMA_HOST: 127.0.0.1:{{ cluster_ports.ollama }}
  OLLAMA_NUM_PARALLEL: "{{ machine.slots }}"
  OLLAMA_NO_CLOUD: 1
  # Debug logging records prompts.
  OLLAMA_DEBUG: 0
ollama_gpu_access:
  PrivateDevices: false
  # This setting would also close every device.
  ProtectClock: false
  SupplementaryGroups: video render
  # Without privileges, CUDA cannot load its modules or make its device files.
  ExecStartPre: +/bin/sh -c 'nvidia-smi --list-gpus && nvidia-modprobe --unified-memory --create-nvidia-device-file=0'
