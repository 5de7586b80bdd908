# The policy of a sandbox whose request and image bring none. It is compiled into the programs:
# to change it, pass a copy with --policy. docs/policies.md explains every field.
version: 1

# These are the sandbox's paths, never the host's. One that an image lacks is passed over.
filesystem_policy:
  include_workdir: true
  read_only:
    - /app
    - /bin
    - /etc
    - /home
    - /lib
    - /lib32
    - /lib64
    - /libx32
    - /nix
    - /opt
    - /proc
    - /run
    - /sbin
    - /srv
    - /sys
    - /usr
    - /var
  read_write:
    - /dev/null
    - /dev/shm
    - /sandbox
    - /tmp
    - /var/tmp

landlock:
  compatibility: best_effort

# With no rules, nothing can be reached.
network_policies: {}
