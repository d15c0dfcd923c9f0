#!/usr/bin/env bash
# Usage: scripts/build-api.sh [FOLDER [LIBRARY...]]
# Makes jvmprof.jar, the Java API, in FOLDER or else in target, and prints its path. Beside it goes
# jvmprof-opentelemetry.jar, the extension for the OpenTelemetry agent. It needs Maven. jvmprof.jar carries each LIBRARY,
# which is a libprofiler.so for x86-64 or for aarch64, so that Profiler.load() needs no path.

mapfile -t paths < <((($# == 0)) || realpath -m -- "$@")
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

out=${paths[0]:-$target}
have mvn || fail "mvn is not on PATH; install Maven"
make_scratch

for library in "${paths[@]:1}"; do
    case $(LC_ALL=C readelf --file-header "$library") in
    *X86-64*) arch=x64 ;;
    *AArch64*) arch=arm64 ;;
    *) fail "$library is not a library for x86-64 or aarch64" ;;
    esac
    install -D "$library" "$scratch/libraries/linux-$arch/libprofiler.so"
done
mvn --batch-mode --quiet --file api/pom.xml "-Dmaven.repo.local=$cache/maven" "-Doutput=$scratch" package >&2
install -D -m 644 -t "$out" "$scratch/jvmprof.jar" "$scratch/jvmprof-opentelemetry.jar"
echo "$out/jvmprof.jar"
