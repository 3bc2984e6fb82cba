#!/usr/bin/env bash
# Usage: kind.sh SUITE JOBFERRY
# Builds both images with Docker, and runs the suite on three kind clusters. It needs a Linux host,
# which reaches the nodes at the same addresses as the manager's pods do.
set -euo pipefail
cd "$(dirname "$0")/../.."
export E2E_CONTROLLER_IMAGE=localhost/jobferry E2E_JOB_IMAGE=localhost/jobferry-e2e:1

# A node image is made for one release of kind.
kind_version=0.31.0
node_image=kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48
if [[ -z ${KIND_IMAGE-} && $(kind --version) != "kind version $kind_version" ]]; then
  echo "Install kind $kind_version, or set KIND_IMAGE to a node image for yours" >&2 && exit 1
fi

version=$("$2" --version)
images=("$E2E_CONTROLLER_IMAGE:${version#* }" "$E2E_JOB_IMAGE")
docker build --file deploy/Dockerfile --tag "${images[0]}" .
docker build --tag "${images[1]}" test/e2e

scratch=$(mktemp -d)
created=()
finish() {
  for cluster in "${created[@]}"; do
    kind delete cluster --name "$cluster" --kubeconfig "$scratch/$cluster"
  done
  rm -rf "$scratch"
}
trap finish EXIT

for cluster in jobferry-{manager,east,west}; do
  kubeconfig=$scratch/$cluster
  kind create cluster --name "$cluster" --kubeconfig "$kubeconfig" --wait 3m --image "${KIND_IMAGE:-$node_image}" \
    --config test/e2e/kind.yaml
  created+=("$cluster")
  kind load docker-image --name "$cluster" "${images[@]}"
  address=$(docker inspect --format '{{.NetworkSettings.Networks.kind.IPAddress}}' "$cluster-control-plane")
  kubectl --kubeconfig "$kubeconfig" config set-cluster "kind-$cluster" --server "https://$address:6443"
  # --wait covers only the node. The suite says why if a pod is still not ready after this.
  kubectl --kubeconfig "$kubeconfig" wait --namespace kube-system pods --all --for condition=Ready --timeout 2m || true
done

E2E_KUBECONFIGS=$scratch/jobferry-manager:$scratch/jobferry-east:$scratch/jobferry-west "$@"
