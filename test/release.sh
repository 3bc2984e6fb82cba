#!/usr/bin/env bash
# Usage: release.sh JOBFERRY
# Makes a release's files of this program, and uses them away from the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
version=$("$1" --version | cut -d ' ' -f 2)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$root/deploy/release.sh" archive "$1" linux amd64 "$scratch"
"$root/deploy/release.sh" finish "v$version" Example/jobferry "$scratch"
cd "$scratch"
if "$root/deploy/release.sh" finish v0.0.0 Example/jobferry . 2>/dev/null; then
  echo "A tag of another version is accepted" >&2 && exit 1
fi
sha256sum --check --quiet SHA256SUMS
grep -qF "sha256: $(sha256sum ./*.tar.gz | cut -d ' ' -f 1)" jobferry.yaml
tar -xzf "jobferry-$version-linux-amd64.tar.gz"
./jobferry join east --export=worker 2>/dev/null | grep 'kind: ClusterRole' >/dev/null
helm template "jobferry-$version.tgz" --kube-version 1.34.0 >rendered.yaml
grep -qF "image: \"ghcr.io/example/jobferry:$version\"" rendered.yaml
grep -qF 'name: dispatches.jobferry.dev' rendered.yaml
