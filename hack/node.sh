#!/usr/bin/env bash
# Runs a command in namespaces and cgroups of its own, prepared for a one-node cluster. Nothing in there can
# reach the outside, and all of it ends with the command.
# Usage: hack/node.sh --check | COMMAND...
set -euo pipefail

fail() { echo "error: the node cannot run here: $*" >&2; exit 1; }

check() {
  [ "$(uname -s)" = Linux ] || fail "it needs Linux"
  [ "$(id -u)" = 0 ] || fail "it needs root; use sudo"
  local program controller missing=""
  for program in buildah containerd ctr runc ip iptables ipset conntrack unshare setpriv; do
    command -v "$program" >/dev/null || missing+=" $program"
  done
  [ -x /usr/lib/cni/bridge ] || missing+=" /usr/lib/cni/bridge"
  [ -z "$missing" ] || fail "it lacks$missing. On Debian or Ubuntu, install:" \
    "buildah containerd runc containernetworking-plugins iproute2 iptables ipset conntrack"
  unshare --net --mount --pid --cgroup --uts --fork true 2>/dev/null || fail "it may not create namespaces; a container must be privileged"
  [ -e /proc/sys/net/bridge/bridge-nf-call-iptables ] || fail "it needs a kernel module; run: modprobe br_netfilter"
  [[ "$(realpath "$0")" != /@(run|var/lib|var/log)/* ]] || fail "it hides /run, /var/lib and /var/log; move the checkout elsewhere"
  [ -n "$(hierarchies)" ] || for controller in cpu cpuset memory pids; do
    grep -qw "$controller" /sys/fs/cgroup/cgroup.subtree_control ||
      fail "the root cgroup does not pass on a controller; run: echo +$controller >/sys/fs/cgroup/cgroup.subtree_control"
  done
}

# Prints "MOUNT_POINT CONTROLLERS" for each cgroup v1 hierarchy. With cgroup v2 alone there are none.
hierarchies() {
  awk '$3 == "cgroup" { n = split($4, o, ","); c = ""
    for (i = 1; i <= n; i++) if (o[i] !~ /^(r[ow]|no(suid|dev|exec)|relatime|xattr|seclabel|clone_children|release_agent=.*)$/) c = c (c ? "," : "") o[i]
    print $2, c }' /proc/mounts
}

# Removes the cgroups that a killed run has left under a parent.
sweep() {
  local cgroup
  for cgroup in "$1"/secretscluster-node-*; do
    [ ! -d "$cgroup" ] || [ -d "/proc/${cgroup##*-}" ] || find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null || true
  done
}

# Makes a cgroup in each hierarchy, and lists them in $cgroups. Under v1 it is a child of the present one, whose limits hold.
make_cgroups() {
  local name="secretscluster-node-$$" mount controllers parent
  if [ -z "$NODE_HIERARCHIES" ]; then
    # Under cgroup v2, only the root may both hold processes and pass controllers on.
    sweep /sys/fs/cgroup
    mkdir "/sys/fs/cgroup/$name" && cgroups+=("/sys/fs/cgroup/$name")
    return
  fi
  while read -r mount controllers; do
    parent="$mount$(awk -F: -v c="$controllers" '$2 == c { print $3 }' /proc/self/cgroup)"
    sweep "$parent"
    mkdir "$parent/$name" && cgroups+=("$parent/$name")
    if [ -e "$parent/cpuset.cpus" ]; then
      cat "$parent/cpuset.cpus" >"$parent/$name/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$parent/$name/cpuset.mems"
    fi
  done <<<"$NODE_HIERARCHIES"
}

remove_cgroups() {
  local cgroup
  for cgroup in "${cgroups[@]}"; do
    # The kernel may still be ending the last processes.
    for _ in $(seq 100); do
      find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null && continue 2
      sleep 0.1
    done
    echo "warning: could not remove the cgroup $cgroup" >&2
  done
}

mount_cgroups() {
  local mount controllers
  if [ -z "$NODE_HIERARCHIES" ]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /sys/fs/cgroup/init
    echo $$ >/sys/fs/cgroup/init/cgroup.procs
    sed 's/[a-z_]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r mount controllers; do
    [[ "$controllers" != name=* ]] || controllers="none,$controllers"
    mkdir "$mount"
    mount -t cgroup -o "$controllers" cgroup "$mount"
  done <<<"$NODE_HIERARCHIES"
}

# prepare runs as PID 1 of the new namespaces.
prepare() {
  # Private first, so that no mount in here shows outside.
  mount --make-rprivate /
  mount --make-rshared /
  mount -t sysfs sysfs /sys
  mount_cgroups
  local directory setting
  for directory in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$directory"; done
  # The kubelet would set these for the whole machine, unless they already seem to have its values.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" >"/run/${setting//\//.}"
    mount --bind "/run/${setting//\//.}" "/proc/sys/${setting%=*}"
  done

  # These must agree with internal/testing/node.
  echo node >/proc/sys/kernel/hostname
  ip link set lo up
  ip link add cni0 type bridge
  ip address add 10.244.0.1/24 dev cni0
  ip link set cni0 address 02:00:00:00:00:01 up
  ip route add default dev cni0
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
}

case "${1:-}" in
  "" | -h | --help) echo "usage: $0 --check | COMMAND..." >&2; exit 2 ;;
  --check) check ;;
  --inside)
    [ $$ = 1 ] || fail "--inside is only for this script itself"
    shift
    prepare
    # This shell stays PID 1, and so reaps the processes that containerd leaves behind.
    NODE_ISOLATED=1 "$@" &
    wait $!
    ;;
  *)
    check
    NODE_HIERARCHIES="$(hierarchies)"
    export NODE_HIERARCHIES
    cgroups=()
    trap 'kill -KILL $(jobs -p) 2>/dev/null || true; wait; remove_cgroups' EXIT
    make_cgroups
    # The cgroups are entered by PID 1 alone, which then makes them the root of its view.
    setpriv --pdeathsig KILL unshare --net --mount --pid --uts --kill-child --mount-proc bash -ec '
      for cgroup in $1; do echo 0 >"$cgroup/cgroup.procs"; done
      shift
      exec unshare --cgroup "$@"' - "${cgroups[*]}" "$0" --inside "$@" &
    wait $!
    ;;
esac
