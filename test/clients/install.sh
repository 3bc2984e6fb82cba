#!/usr/bin/env bash
# Usage: install.sh DIRECTORY
# Gives each workflow engine a Python environment of its own, since they pin different libraries.
set -euo pipefail

install() {
  local environment=$1
  shift
  [[ -d $environment ]] || python3 -m venv "$environment"
  "$environment/bin/pip" install --quiet --disable-pip-version-check "$@"
}

install "$1/airflow" 'apache-airflow-core==3.3.*' apache-airflow-providers-cncf-kubernetes==12.0.0
install "$1/prefect" 'prefect==3.9.*' prefect-kubernetes==0.8.1
install "$1/dagster" dagster-k8s==0.29.27
