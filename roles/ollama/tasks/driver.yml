- name: Install the kernel's headers and a compiler
  ansible.builtin.include_role:
    name: packages
  vars:
    packages_names: "{{ debian.packages.gpu }}"

- name: Keep the kernel's own driver off the GPU
  community.general.kernel_blacklist:
    name: nouveau
    blacklist_file: /etc/modprobe.d/appliance.conf

- name: Ask the driver for its version
  ansible.builtin.command: nvidia-smi --query-gpu=driver_version --format=csv,noheader
  register: ollama_driver_found
  changed_when: false
  failed_when: false
  check_mode: false

- name: Install NVIDIA's driver {{ ollama_driver_version }}
  when: ollama_driver_version not in ollama_driver_found.stdout_lines | default([])
  block:
    - name: Copy the installer
      ansible.builtin.copy:
        src: "{{ payload.programs.nvidia_driver.archive }}"
        dest: "{{ ollama_driver_installer }}"
        mode: "0700"

    - name: Take nouveau out of the boot image
      ansible.builtin.command: update-initramfs -u -k all
      changed_when: true

    - name: Start the newest kernel, for which the headers are
      ansible.builtin.reboot:

    # The installer chooses between the open and the closed module by the GPU. DKMS builds it again for each new kernel.
    - name: Run the installer
      ansible.builtin.command:
        argv: ["{{ ollama_driver_installer }}", --silent, --dkms, --no-opengl-files, --allow-installation-with-running-driver]
      changed_when: true

    - name: Delete the installer
      ansible.builtin.file:
        path: "{{ ollama_driver_installer }}"
        state: absent

    - name: Load the driver
      ansible.builtin.reboot:

    - name: Ask the driver again
      ansible.builtin.command: nvidia-smi --list-gpus
      register: ollama_gpus
      changed_when: false
      failed_when: false

    - name: Require a GPU
      ansible.builtin.assert:
        that: ansible_check_mode or ollama_gpus.rc == 0
        fail_msg: >-
          NVIDIA's driver finds no GPU on {{ inventory_hostname }}. Check that the VM has it and that Secure Boot is off.
          For a GPU that this driver does not know, run Ollama on a machine of your own, and name that as `server` in cluster.yaml.
