#!/usr/bin/env bash
# What can be told of the chart and its alerts without a cluster.
set -euo pipefail
cd "$(dirname "$0")/.."

render() {
  helm template jobferry deploy/chart --kube-version 1.34.0 "$@" 2>&1
}

# Usage: expect TEXT HELM_FLAG...
expect() {
  local text=$1 output
  shift
  output=$(render "$@") || true
  grep -qF -- "$text" <<<"$output" || { echo "With $*, the chart does not give: $text" >&2 && exit 1; }
}

monitoring=(--set 'monitoring.serviceMonitor=true,monitoring.prometheusRule=true,monitoring.dashboard=true')
helm lint --strict --quiet --kube-version 1.34.0 "${monitoring[@]}" deploy/chart
expect 'kind: ServiceMonitor' "${monitoring[@]}"
expect 'alert: JobferryHasNoLeader' "${monitoring[@]}"
expect 'grafana_dashboard: "1"' "${monitoring[@]}"

node=(--set node.enabled=true)
helm lint --strict --quiet --kube-version 1.34.0 "${node[@]}" deploy/chart
expect '--node-listen=0.0.0.0:4443' "${node[@]}" --set node.port=4443
expect '--node-address-type=InternalIP' "${node[@]}" --set node.addressType=InternalIP
expect 'resourceNames: ["example.com/serving"]' "${node[@]}" --set node.signerName=example.com/serving
# As after `helm upgrade --reuse-values` from a release that had no such values.
expect '--node-listen=0.0.0.0:10250' "${node[@]}" --set node.port=null,node.addressType=null
expect 'kind: Deployment' --set node=null

expect '--api-listen=0.0.0.0:10250' --set api.port=10250
expect '--api-listen=0.0.0.0:8443' --set api.port=null
expect 'ip_unprivileged_port_start, value: "443"' "${node[@]}" --set api.port=443
expect 'must differ' "${node[@]}" --set node.port=8443
expect '"mountPath":"/extra"' --set 'extraVolumeMounts[0].name=extra,extraVolumeMounts[0].mountPath=/extra'

# Flux takes a chart's directory and nothing around it.
alone=$(mktemp -d)
trap 'rm -rf "$alone"' EXIT
cp --recursive --no-dereference deploy/chart "$alone"
crds=$(helm template "$alone/chart" --kube-version 1.34.0 | grep -c '^kind: CustomResourceDefinition')
[[ $crds == "$(find config/crd -type f | wc -l)" ]] || { echo "By itself, the chart has $crds CRDs" >&2 && exit 1; }

version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
digest=sha256:$(printf '%064d' 7)
expect "image: \"example.com:5000/jobferry:$version\"" --set image.repository=example.com:5000/jobferry
expect "image: \"jobferry@$digest\"" --set "image.digest=$digest"
expect "image: \"jobferry:v2@$digest\"" --set "image.digest=$digest,image.tag=v2"
expect 'image: "jobferry:20270101"' --values <(echo 'image: {tag: 20270101}')
for bad in image.repository=jobferry:v2 image.digest=abc replica=3 node.port=8080 'allowKubeconfig={anything}'; do
  expect "values don't meet the specifications of the schema" --set "$bad"
done

promtool check rules deploy/chart/files/alerts.yaml
promtool test rules test/alerts.yaml
