#!/usr/bin/env bash
# Usage: rootfs.sh BINARY DIRECTORY
# Fills DIRECTORY with all that the image holds: the binary, its libraries, and the public CAs.
set -euo pipefail
binary=$1 root=$2

install -D --strip "$binary" "$root/jobferry"
libraries=$(ldd "$binary" | grep -o '/[^ ]*')
for library in $libraries; do
  install -D "$library" "$root$library"
done
install -D --mode 644 {,"$root"}/etc/ssl/certs/ca-certificates.crt
