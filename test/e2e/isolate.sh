#!/usr/bin/env bash
# Usage: isolate.sh COMMAND...
# Runs COMMAND in new mount, PID and network namespaces. Whatever it starts ends with it.
set -euo pipefail

if [[ -z ${JOBFERRY_IN_NAMESPACES-} ]]; then
  for program in containerd ctr helm ip kubelet runc; do
    command -v "$program" >/dev/null || { echo "$program is missing; see docs/testing.md" >&2 && exit 1; }
  done
  ((EUID == 0)) || { echo "real containers need root" >&2 && exit 1; }
  JOBFERRY_IN_NAMESPACES=1 exec unshare --mount --net --pid --mount-proc --kill-child "$0" "$@"
fi

mount -t tmpfs tmpfs /run
ip link set lo up
ip route add default dev lo
unset {HTTP,HTTPS,ALL}_PROXY {http,https,all}_proxy

# The containers' cgroups would outlast the namespaces.
runc=(runc --root /run/containerd/runc/k8s.io)
trap '"${runc[@]}" list --quiet 2>/dev/null | xargs -r -n 1 "${runc[@]}" delete --force' EXIT
"$@"
