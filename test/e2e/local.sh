#!/usr/bin/env bash
# Usage: local.sh SUITE JOBFERRY [MODE]
# Builds both images offline, and runs the suite on three local clusters that have them.
set -euo pipefail
cd "$(dirname "$0")/../.."
export E2E_CONTROLLER_IMAGE=localhost/jobferry E2E_JOB_IMAGE=localhost/jobferry-e2e:1

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
deploy/rootfs.sh "$2" "$scratch/controller"
version=$("$2" --version)
deploy/image.sh deploy/Dockerfile "$scratch/controller" "$E2E_CONTROLLER_IMAGE:${version#* }" "$scratch/controller.tar"

# It must be linked statically, as Debian's busybox-static is.
install -D "$(command -v busybox)" "$scratch/job/bin/busybox"
"$scratch/job/bin/busybox" --install "$scratch/job/bin"
deploy/image.sh test/e2e/Dockerfile "$scratch/job" "$E2E_JOB_IMAGE" "$scratch/job.tar"

E2E_LOCAL_IMAGES=$scratch/controller.tar:$scratch/job.tar test/e2e/isolate.sh "$@"
