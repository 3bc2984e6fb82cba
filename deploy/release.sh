#!/usr/bin/env bash
# Usage: release.sh archive BINARY OS ARCH DIRECTORY
#        release.sh finish TAG OWNER/REPOSITORY DIRECTORY
# "archive" packs one platform's program. "finish" adds the chart, the krew manifest and the checksums.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
version=$(sed -n 's/^appVersion: //p' "$root/deploy/chart/Chart.yaml")

archive() {
  local binary=$1 os=$2 arch=$3 directory=$4
  [[ $("$binary" --version) == "jobferry $version" ]] || { echo "$binary is not version $version" >&2 && exit 1; }
  install -m 755 "$binary" "$scratch/jobferry"
  cp "$root/LICENSE" "$scratch"
  mkdir -p "$directory"
  tar -czf "$directory/jobferry-$version-$os-$arch.tar.gz" -C "$scratch" jobferry LICENSE
}

finish() {
  local tag=$1 repository=$2 directory=$3
  [[ $tag == "v$version" ]] || { echo "The tag is $tag, and the chart has the version $version" >&2 && exit 1; }
  cp -R "$root/deploy/chart" "$scratch"
  sed -i -e '/# No image is published/d' -e "s|^  repository: .*|  repository: ghcr.io/${repository,,}|" "$scratch/chart/values.yaml"
  helm package "$scratch/chart" --destination "$directory"
  cd "$directory"
  krew_manifest "https://github.com/$repository" >jobferry.yaml
  sha256sum jobferry* >SHA256SUMS
}

krew_manifest() {
  local home=$1 file platform
  cat <<EOT
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: jobferry
spec:
  version: v$version
  homepage: $home
  shortDescription: Run jobs on a fleet of clusters
  description: Shows where jobferry runs each job or why it waits, and looks after the workers.
  platforms:
EOT
  for file in "jobferry-$version"-*.tar.gz; do
    platform=${file#"jobferry-$version-"}
    platform=${platform%.tar.gz}
    cat <<EOT
    - selector:
        matchLabels: {os: ${platform%-*}, arch: ${platform#*-}}
      uri: $home/releases/download/v$version/$file
      sha256: $(sha256sum <"$file" | cut -d ' ' -f 1)
      bin: jobferry
EOT
  done
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
case ${1-}:$# in
  archive:5 | finish:4) "$@" ;;
  *) sed -n '2,3s/^# //p' "$0" >&2 && exit 2 ;;
esac
