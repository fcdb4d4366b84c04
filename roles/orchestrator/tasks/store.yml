- name: Install the command that acts on the store as the server does
  ansible.builtin.copy:
    src: appliance-local
    dest: /usr/local/bin/appliance-local
    mode: "0755"

- name: Make the home
  ansible.builtin.file:
    path: "{{ orchestrator_home }}/keys"
    state: directory
    owner: appliance
    group: appliance
    mode: "0700"

- name: Write the job key
  ansible.builtin.copy:
    content: "{{ orchestrator_job_key[item.value] }}"
    dest: "{{ orchestrator_home }}/keys/{{ item.key }}"
    owner: appliance
    group: appliance
    mode: "0600"
  loop: "{{ {'jobs-private.pem': 'private', 'jobs.pem': 'public'} | dict2items }}"
  diff: false

# It comes before the first start, or the server would print a login into its log.
- name: Migrate the database, set the policy's pool, and add the admin host's user
  ansible.builtin.command:
    argv: [appliance-local, --python, -m, appliance.cluster.operations.seeding]
    stdin: "{{ {'pool': cluster_pool, 'slots': cluster_slots} | to_json }}"
  register: orchestrator_seeded
  changed_when: orchestrator_seeded.stdout != ''
