- hosts: all
  tasks:
    - name: Write a fact of the host to a file
      ansible.builtin.copy:
        content: "{{ ansible_facts.hostname }}"
        dest: ~/name
    - name: Fetch the file
      ansible.builtin.fetch:
        src: ~/name
        dest: "{{ fetched }}/{{ inventory_hostname }}"
        flat: true
    - name: Get a command's status
      ansible.builtin.shell: exit 42
      register: result
      failed_when: result.rc != 42
      changed_when: false
