#!/usr/bin/env bash
# Fetches VisualVM's heap library from Debian into .cache, and prints the path of its jar.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=scripts/debian.sh
source scripts/debian.sh

jar=$cache/visualvm/usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar
# Two tests may ask at once.
mkdir -p "$cache"
exec 9>"$cache/visualvm.lock"
flock 9
[[ -e $jar ]] || debian_unpack bookworm amd64 "$cache/visualvm" visualvm
echo "$jar"
