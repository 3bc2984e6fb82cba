#!/usr/bin/env bash
# Usage: image.sh DOCKERFILE ROOTFS NAME ARCHIVE
# Builds an image with no network and no daemon, by putting the directory ROOTFS in the place of the
# Dockerfile's stage "rootfs".
set -euo pipefail
dockerfile=$1 rootfs=$2 name=$3 archive=$4

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
rm -f "$archive"
buildah --root "$scratch/storage" --runroot "$scratch/run" --storage-driver vfs build --quiet \
  --pull-never --build-context "rootfs=$rootfs" --tag "docker-archive:$archive:$name" \
  "$(dirname "$dockerfile")"
