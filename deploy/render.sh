#!/usr/bin/env bash
# Writes the manifests in config that come from the chart.
set -euo pipefail
cd "$(dirname "$0")/.."

render() {
  local template=$1 file=$2
  shift 2
  {
    echo "# Generated from deploy/chart/templates/$template by \`make generate\`. Do not edit."
    helm template jobferry deploy/chart --namespace jobferry-system --kube-version 1.34.0 \
      --show-only "templates/$template" "$@" | sed '1d; /^# Source: /d; /^$/d'
  } >"config/$file"
}

render rbac.yaml rbac/manager.yaml
render rbac-secrets.yaml rbac/optional/secrets.yaml --set propagateSecrets=true
render rbac-serviceaccounts.yaml rbac/optional/serviceaccounts.yaml --set propagateServiceAccounts=true
render rbac-clusterprofiles.yaml rbac/optional/clusterprofiles.yaml \
  --set 'clusterProfileProviders[0].name=any,clusterProfileProviders[0].execConfig.command=any'
render controller.yaml manager/controller.yaml
render api.yaml manager/api.yaml
render require-managed-by.yaml admission/require-managed-by.yaml
render require-node.yaml admission/require-node.yaml
render namespace-opt-in.yaml admission/optional/namespace-opt-in.yaml \
  --api-versions admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy
render namespace-opt-in.yaml admission/optional/v1/namespace-opt-in.yaml \
  --api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy
render node-rbac.yaml node/rbac.yaml --set node.enabled=true
render node-policy.yaml node/policy.yaml --set node.enabled=true
