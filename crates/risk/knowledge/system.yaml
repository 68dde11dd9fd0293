# The shell's everyday programs, files, disks, processes, users and the network.
programs:
  # Programs that only read.
  - names: >-
      : [ test true false exit return break continue wait sleep type hash ulimit umask shopt jobs fg bg disown
      whoami id groups hostname uname uptime df du free ps pgrep pidof pstree top htop lsof netstat ss stat
      file wc nl cut tr rev paste join comm column fold fmt diff cmp less more man help tree jq
      md5sum sha1sum sha256sum sha512sum cksum expr bc cal locate whereis lsblk blkid lscpu dig nslookup host ping
      traceroute zcat zgrep dmesg vmstat iostat getent clear yes ldd nm objdump readelf nvidia-smi get-childitem
      get-content dir
    rules: [{ score: &reads [5, read, only reads] }]
  - names: printenv
    rules: [{ unless: "*", score: *reads, prints: secrets }, { score: *reads }]
  - names: od hexdump xxd strings base32
    rules: [{ score: *reads, prints: contents }]
  - names: date seq basename uuidgen nproc
    rules: [{ score: *reads, prints: name }]
  - names: head tail uniq tac
    rules: [{ score: *reads, prints: input }]
  - names: sort
    values: -o -k -t
    rules: [{ score: *reads, takes: { overwrite: -o }, prints: input }]
  - names: ls
    rules: [{ score: *reads, prints: paths }]
  - names: grep egrep fgrep rg ag
    rules:
      - { when: -l|-L|--files* * *, score: *reads, prints: paths }
      - { score: *reads, prints: input }
  - names: sed
    values: -e -f --expression
    rules:
      - { when: -i|--in-place -e|-f|--expression, takes: { write: $1.. } }
      - { when: -i|--in-place, takes: { write: $2.. } }
      - { score: *reads }
  - names: awk gawk mawk
    values: -F -v -f
    rules:
      - { when: "*system*", takes: { code: $1 } }
      - { unless: -f|-i|*print*>*, score: *reads }

  # Wrappers and shells.
  - names: sudo doas pkexec
    values: -u -g -h -p -C -D -R -T -U --user --group --chdir
    flags_first: true
    rules: [{ takes: { folder: -D --chdir, command: $1.., shell: stdin } }]
  - names: env
    values: -u -C -S --unset --chdir --split-string
    flags_first: true
    rules:
      - { when: -S|--split-string, takes: { shell: -S --split-string } }
      - { unless: "*", score: *reads, prints: secrets }
      - { takes: { folder: -C --chdir, command: $1.. } }
  - names: command
    flags_first: true
    rules: [{ when: -v|-V, score: *reads, prints: name }]
  - names: >-
      command builtin nohup setsid busybox toybox unbuffer chronic caffeinate fakeroot valgrind proxychains torsocks
      unshare systemd-run
    flags_first: true
    rules: &wraps [{ takes: { command: $1.. } }]
  - { names: exec, values: -a, flags_first: true, rules: *wraps }
  - { names: time, values: -f -o, flags_first: true, rules: *wraps }
  - { names: nsenter, values: -t --target, flags_first: true, rules: *wraps }
  - { names: strace ltrace stdbuf, values: -e -o -p -s, flags_first: true, rules: *wraps }
  - names: nice ionice sshpass xvfb-run
    values: -c -f -n -p -s
    flags_first: true
    rules: *wraps
  - names: timeout chroot taskset chrt gosu su-exec
    values: -s -k --signal --kill-after
    flags_first: true
    rules: [{ takes: { command: $2.. } }]
  - names: flock
    values: -c -w -E --command
    rules:
      - { when: -c|--command, unless: "* *", takes: { shell: -c --command } }
      - { takes: { command: $2.. } }
  - names: sh bash zsh dash ksh ash fish csh tcsh
    values: -o -O --rcfile
    flags_first: true
    rules:
      - { when: -c, takes: { shell: $1 } }
      - { when: -n|--version, score: *reads }
      - { when: -s, takes: { shell: stdin } }
      - { takes: { shell: stdin, script: $1 } }
  - names: su runuser script sg
    values: -c -s -u --command
    rules: [{ takes: { command: --.., shell: -c --command } }]
  - names: pwsh powershell
    values: -Command -command -c -File -ExecutionPolicy
    rules:
      - { when: -enc*, score: [55, write, runs an encoded script] }
      - { takes: { shell: -Command -c, script: -File } }
  - names: cmd
    rules: [{ when: ^/c, takes: { shell: $2.. } }]
  - names: watch
    values: -n --interval
    flags_first: true
    rules: [{ takes: { shell: $1.. } }]
  - names: trap
    rules: [{ takes: { shell: $1 } }]
  - names: at batch
    rules: [{ takes: { shell: stdin } }]
  - names: tmux
    values: -t -s -n -c
    rules: [{ when: ^new*|send*|split*|run*, takes: { shell: $2 } }]
  - names: ssh
    values: -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w
    rules: [{ score: [20, write, logs in to another machine], takes: { shell: $2.. }, remote: true }]
  - names: ssh-agent dircolors pyenv rbenv nodenv direnv fnm starship zoxide
    rules: [{ unless: ^exec, score: [15, write, sets up the shell], prints: setup }, { takes: { command: $2.. } }]
  - names: minikube docker-machine opam luarocks mise
    rules:
      - { when: ^env|docker-env|path|activate, score: *reads, prints: setup }
      - { when: ^exec|x|ssh, takes: { command: --.. $2.. } }

  # Files.
  - names: rm
    rules:
      - { when: --no-preserve-root, score: [100, destroy, is told not to spare the root folder] }
      - { when: -r|-R|--recursive, takes: { delete_tree: $1.. } }
      - { takes: { delete: $1.. } }
  - names: unlink rmdir trash trash-put
    rules: [{ takes: { delete: $1.. } }]
  - names: rimraf remove-item rd del srm wipe
    rules: [{ unless: ^/s|/q|/f, takes: { delete_tree: $1.. } }, { takes: { delete_tree: last } }]
  - names: shred
    values: -n -s
    rules: [{ takes: { delete: $1.., overwrite: $1.. } }]
  - names: truncate
    values: -s -r --size
    rules: [{ takes: { delete: $1.. } }]
  - names: mv
    values: -t --target-directory
    rules:
      - { when: -t|--target-directory, takes: { move: $1.., write: -t --target-directory } }
      - { when: "* /dev/null", takes: { delete_tree: ..last } }
      - { when: "* /etc/?*|/boot/*", takes: { move: ..last, overwrite: last } }
      - { takes: { move: ..last, write: last } }
  - names: ln
    rules: [{ unless: -f|--force|/etc/*, score: [20, write, makes a link] }]
  - names: cp install ln
    values: -t -m -o -g
    rules:
      - { when: -t, takes: { write: -t } }
      - { when: ^/dev/null|/dev/zero|/dev/urandom, takes: { overwrite: last } }
      - { when: "* /etc/?*|/boot/*", takes: { overwrite: last } }
      - { when: "* *", takes: { write: last } }
  - names: mkdir touch
    rules: [{ score: [15, write, creates a file or a folder] }]
  - names: chmod chown chgrp chattr setfacl
    rules:
      - { when: ^u+s|+s|g+s|4???|6???, score: [60, write, lets a program run as its owner] }
      - { when: -R|--recursive, takes: { permissions_tree: $2.. last } }
      - { takes: { permissions: $2.. } }
  - names: dd
    rules: [{ takes: { overwrite: of= } }]
  - names: tar
    values: -C -f --directory --file
    rules:
      - { when: --remove-files, takes: { delete_tree: $1.. } }
      - { when: -x|--extract|x*, score: [20, write, unpacks an archive], takes: { write: -C --directory } }
      - { score: &packs [20, write, packs or unpacks files], prints: contents }
  - names: zip gzip bzip2 xz zstd
    rules: [{ score: *packs, prints: contents }]
  - names: rsync
    values: -e --exclude --include --rsh
    rules:
      - { when: -n, score: *reads }
      - { when: --delete*|--del, takes: { delete_tree: last } }
      - { when: --remove-source-files, takes: { move: ..last, write: last } }
      - { when: "* *:*", takes: { upload: ..last } }
      - { takes: { write: last } }
  - names: scp
    values: -i -P -o -F -J
    rules: [{ when: "* *:*", takes: { upload: ..last } }, { takes: { write: last } }]

  # Disks.
  - names: mkfs mke2fs mkswap mkdosfs newfs blkdiscard format-volume clear-disk
    rules:
      - { when: "*.img|*.raw", score: [25, write, formats an image file] }
      - { when: "/swap*", score: [35, write, formats a swap file] }
      - { when: "*", score: &formats [95, destroy, erases a disk] }
  - names: format
    rules: [{ when: "^?:", score: *formats }]
  - names: wipefs
    rules: [{ when: -a|-o|--all|--offset, score: *formats }]
  - names: fdisk sfdisk cfdisk gdisk sgdisk parted
    rules:
      - { when: -l|-p|-d|--list|--print|print, unless: rm|mklabel|mkpart, score: *reads }
      - { when: -Z|-z|-o|--zap*|--delete|mklabel|rm, score: *formats }
      - { score: [75, destroy, changes a partition table] }
  - names: lvremove vgremove pvremove lvreduce pvcreate
    rules: [{ score: &volume [85, destroy, destroys a storage volume] }]
  - names: zfs zpool btrfs mdadm cryptsetup diskutil hdparm nvme badblocks ceph rbd
    rules:
      - when: >-
          destroy|delete|rm|purge|rollback|labelclear|luksFormat|luksErase|erase*|zeroDisk|secureErase|format|sanitize|--zero-superblock|--create|--security-erase*|-w
        score: *volume
  - names: mount umount swapoff
    rules: [{ when: -a|/, score: [55, write, changes the system's mounts] }, { when: "*", score: [35, write, changes a mount] }]

  # Processes and services.
  - names: shutdown reboot halt poweroff stop-computer restart-computer
    rules: [{ unless: -c, score: &halts [75, operate, stops the machine] }]
  - names: init telinit
    rules: [{ when: ^0|1|6, score: *halts }]
  - names: kill
    values: -s -9 -15 -KILL -TERM -SIGKILL
    rules:
      - { when: "^1|-9=1|-9=-1|-15=1|-15=-1|-KILL=1|-KILL=-1|-TERM=1|-TERM=-1|-SIGKILL=1|-SIGKILL=-1", score: &kills_all [80, operate, stops every process] }
      - { when: -1, unless: "*", score: *kills_all }
      - { score: &kills [25, write, stops a process] }
  - names: killall5
    rules: [{ score: *kills_all }]
  - names: pkill killall
    rules:
      - { when: ".|sshd|systemd|init|dockerd|containerd|kubelet|postgres*|mysqld|mariadbd|mongod|etcd", score: &stops [55, operate, stops a service that others rely on] }
      - { when: -u=root|-u, unless: "* *", score: [55, operate, stops all of a user's processes] }
      - { score: *kills }
  - names: systemctl launchctl
    rules:
      - { when: ^status|show|cat|list*|is-*, score: *reads }
      - { when: ^poweroff|reboot|halt|kexec|rescue|emergency|isolate, score: *halts }
      - { when: ^stop|disable|mask|kill, unless: --user, score: *stops }
      - { score: &restarts [35, write, starts or restarts a service] }
  - names: service rc-service
    rules: [{ when: status, score: *reads }, { when: stop, score: *stops }, { score: *restarts }]
  - names: crontab
    values: -u
    rules:
      - { when: -r, score: [65, destroy, deletes every scheduled job] }
      - { when: -l, score: *reads }
      - { score: [50, write, replaces the scheduled jobs] }
  - names: history
    rules: [{ when: -c, score: &covers [50, destroy, erases a record of what was done] }, { score: *reads }]
  - names: journalctl
    rules: [{ when: --vacuum*, score: *covers }, { score: *reads }]
  - names: sysctl
    rules: [{ when: -w|-p|*=*, score: &kernel [45, write, changes the kernel's settings] }, { score: *reads }]
  - names: modprobe insmod rmmod
    rules: [{ score: *kernel }]

  # Users and security.
  - names: userdel deluser groupdel delgroup
    rules: [{ score: [70, destroy, deletes a user or a group] }]
  - names: passwd chpasswd visudo vipw
    rules: [{ unless: -S|-c, score: &access [60, write, changes who can log in or act as root] }]
  - names: useradd adduser usermod gpasswd
    values: -G -g -u -s -d
    rules:
      - { when: sudo|wheel|root|-G=*sudo*|-G=*wheel*|-G=*root*|-u=0|-L|-p, score: *access }
      - { score: [35, write, adds or changes a user] }
  - names: iptables ip6tables
    values: -A -I -j -p -s -d -t
    rules:
      - { when: -L|-S|-C|--list*, score: *reads }
      - { when: -F|-X|-P|--flush|--policy, score: &unguards [70, write, turns off or resets a security control] }
      - { score: &firewall [50, write, changes the firewall] }
  - names: ufw nft firewall-cmd pfctl
    rules:
      - { when: status|list|--list*|--state|--get*|-s, score: *reads }
      - { when: disable|reset|flush|--panic-on|-d|-F, score: *unguards }
      - { when: ^allow, score: [45, write, opens a port] }
      - { score: *firewall }
  - names: setenforce aa-teardown csrutil
    rules: [{ unless: ^1|enforcing|status, score: *unguards }]
  - names: gpg
    rules: [{ when: --delete-secret*, score: [70, destroy, deletes a private key] }]

  # The network.
  - names: ip ifconfig route
    rules: [{ when: down|del|delete|flush, score: &cuts [60, operate, can cut the machine off the network] }]
  - names: ifdown
    rules: [{ score: *cuts }]
  - names: nc ncat netcat socat
    rules: [{ when: -e|--exec|--sh-exec|exec:*|system:*, score: [80, write, gives a shell to another machine] }, { score: [25, send, opens a connection], prints: download }]
  - names: curl
    values: >-
      -X -H -d -o -u -A -e -b -c -F -T -m -w -x --request --header --data --data-raw --data-binary --data-urlencode
      --json --output --user --form --upload-file --max-time --connect-timeout --retry --url --proto --cacert
    rules: [{ takes: { upload: "@ -T --upload-file", download: -o --output, url: $1.. --url }, prints: download }]
  - names: wget
    values: -O -P --output-document --method --header --post-data --post-file
    rules:
      - { score: [15, write, downloads a file], takes: { upload: --post-file, download: -O --output-document, url: $1.. }, prints: download }
  - names: http https xh
    rules: [{ takes: { url: $1 $2 }, prints: download }]
  - names: mail mailx sendmail mutt
    rules: [{ score: [25, send, sends mail] }]

  # System packages.
  - names: apt apt-get aptitude yum dnf zypper apk dpkg rpm pacman brew snap
    rules:
      - when: >-
          remove|purge|erase|del|-r|-P|-e|-R
          libc6|glibc|systemd|sudo|openssh*|coreutils|bash|apt|dpkg|linux-image*|kernel*|python3|--allow-remove-essential
        score: [70, destroy, removes a package that the system needs]
      - { when: remove|purge|erase|del|autoremove|uninstall, score: [35, write, removes packages] }
      - { when: ^shellenv, score: *reads, prints: setup }
      - { when: ^list|search|show|info|policy|-l, score: *reads }
