#!/usr/bin/env bash
# Usage: scripts/build-api.sh [FOLDER]
# Makes jvmprof.jar, the Java API, in FOLDER or else in target, and prints its path. Any JDK from 8 on will do.

out=${1:+$(realpath -m "$1")}
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

(($# <= 1)) || fail "usage: scripts/build-api.sh [FOLDER]"
out=${out:-$target}
jdk=$(installed_jdk)
if [[ -n ${JVMPROF_JDKS:-} || -z $jdk ]]; then
    find_jdks
    jdk=$newest_jdk
fi
make_scratch

release=(--release 8)
(($(jdk_version "$jdk") > 8)) || release=()
mkdir -p "$scratch/classes" "$out"
strict_javac "$jdk" "${release[@]}" -Xlint:-options -g -d "$scratch/classes" api/jvmprof/*.java
echo "Automatic-Module-Name: jvmprof" >"$scratch/manifest"
"$jdk/bin/jar" cfm "$out/jvmprof.jar" "$scratch/manifest" -C "$scratch/classes" jvmprof
echo "$out/jvmprof.jar"
