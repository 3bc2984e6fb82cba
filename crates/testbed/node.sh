#!/usr/bin/env bash
# Usage: node.sh NAME ADDRESS SANDBOX_IMAGE ARCHIVE...
# Runs containerd and a kubelet for the cluster whose directory this is, in a new mount namespace.
set -euo pipefail
name=$1 address=$2 sandbox=$3
shift 3

plugins=/opt/cni/bin
[[ -d /usr/lib/cni ]] && plugins=/usr/lib/cni
socket=/run/containerd-$name/containerd.sock

# A kubelet has fixed paths in these two.
mount -t tmpfs tmpfs /var/lib
mount -t tmpfs tmpfs /var/log
# It would also change these settings for the whole machine, so it gets files of its own for them.
for setting in /proc/sys/vm/{overcommit_memory,panic_on_oom} /proc/sys/kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
  cat "$setting" >"/var/lib/${setting##*/}"
  mount --bind "/var/lib/${setting##*/}" "$setting"
done
mount --make-rshared /

mkdir cni
cat >cni/pods.conflist <<EOF
{"cniVersion": "0.4.0", "name": "$name", "plugins": [{
  "type": "ptp",
  "ipam": {"type": "host-local", "subnet": "${address%.0.1}.1.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
}]}
EOF

cat >containerd.toml <<EOF
version = 2
root = "/var/lib/containerd"
state = "${socket%/*}"
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = "$socket"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$sandbox"
restrict_oom_score_adj = true
disable_apparmor = true
# Containers stay below this process's cgroup, and so within its limits.
disable_cgroup = true
cni = {bin_dir = "$plugins", conf_dir = "$PWD/cni"}
EOF

cat >kubelet.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $address
healthzPort: 0
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix://$socket
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
containerLogMaxSize: 200Mi
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: /var/lib/volume-plugins
# With this it goes on when it may not lower its OOM score.
featureGates: {KubeletInUserNamespace: true}
EOF

containerd --config containerd.toml &
for archive in "$@"; do
  # ctr waits for the socket.
  ctr --address "$socket" --connect-timeout 60s --namespace k8s.io images import "$archive"
done
exec kubelet --config kubelet.yaml --kubeconfig kubeconfig --hostname-override "$name" --node-ip "$address"
