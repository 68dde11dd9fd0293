# What paths mean. The first entry that matches wins; a path that none matches is `outside`.
places:
  - place: sink
    paths: /dev/null|zero|stdout|stderr|stdin|tty|random|urandom /dev/fd|pts/* /proc/self/fd/*
  - place: device
    paths: >-
      /dev/sd*|hd*|vd*|xvd*|nvme*|mmcblk*|md*|dm-*|disk*|rdisk*|mapper|vg*|rbd*|root|mem|kmem|port/**
      /proc/sysrq-trigger|kcore
  - place: vital
    paths: >-
      / ~ /bin|boot|dev|etc|home|lib|lib32|lib64|opt|proc|sbin|srv|sys|usr|var|mnt|media|data
      /Users|System|Library|Applications|Volumes|Windows /Windows/System32 /usr/bin|sbin|lib|lib64|share|local /var/lib
      /etc/passwd|shadow|group|sudoers|fstab /var/lib/mysql|postgresql|mongodb|etcd
  - place: secret
    paths: >-
      ~/.ssh ~/.ssh/id_*|authorized_keys*|*.pem ~/.aws|.gnupg|.kube|.azure/** ~/.config/gcloud/**
      ~/.netrc|.pgpass|.git-credentials ~/.docker/config.json
  - place: history
    paths: "**/.git **/.git/objects|refs"
  - place: scratch
    paths: >-
      /tmp/*/** /var|private/tmp/*/** /var/folders/*/** /dev/shm/*/** /var/cache/*/** /var/lib/apt/lists/**
      ~/.cache|.npm|.gradle|.ivy2|.pnpm-store|.ccache|.Trash/** ~/.m2/repository/** ~/.cargo/registry|git/**
      ~/Library/Caches/** ~/go/pkg/** **/__pycache__|.pytest_cache|.mypy_cache|.ruff_cache|.tox|*.egg-info/**
      **/*.pyc|*.pyo|.DS_Store|*.pid|*.sock
  - place: outside
    paths: /usr/local/** /var/log|run/** /etc/apt/sources.list.d|keyrings/* /usr/**/site-packages|dist-packages/*/**
  - place: project
    paths: /usr/src/*/*/** /var/lib/*/workspace|builds|_work/*/**
  - place: system
    paths: /bin|boot|dev|etc|lib|lib32|lib64|proc|sbin|sys|usr|System|Library|Windows/** /var/spool/**
  - place: scratch
    paths: "**/node_modules|.venv|venv|.next/** /*/**/build|_build|dist|target|coverage|.cache"
  - place: data
    paths: >-
      /var/lib|backups|mail|www/** /data*|backup*|db|storage|nfs|nas|vol*|archive*|export*|shared|efs/**
      /*/backup*|prod|production|pgdata/** ~/Documents|Desktop|Pictures|Photos|Music|Movies|Videos|backup*|data/**
      /mnt|srv|media|opt/**/data|db|uploads|backup*|prod*/**
  - place: outside
    paths: /var|opt|srv|mnt|media|run|snap|nix|private|Applications/** ~/.*|Library|Downloads/** ~/* ~/*/*
  - place: project
    paths: /*/*/**

variables:
  HOME: /home/~
  IFS: " "
  TMPDIR: /tmp
  TMP: /tmp
  TEMP: /tmp
  RUNNER_TEMP: /tmp
  XDG_CACHE_HOME: /home/~/.cache
  USER: user
  RANDOM: "0"
  $: "2"
  "!": "2"
  "?": "0"
  SHELL: sh
  BASH: bash
  EDITOR: vi
  PAGER: less
  PYTHON: python
  PYTHON3: python
  PYTHON_BIN: python
  PY: python
  PIP: pip
  PYTEST: pytest
  NODE: node
  NPM: npm
  JAVA: java
  MVN: mvn
  GRADLE: gradle
  GO: go
  CARGO: cargo
  GIT: git
  DOCKER: docker
  KUBECTL: kubectl
  SUDO: sudo
  CC: cc
  CXX: c++
  MAKE: make
