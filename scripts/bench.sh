#!/usr/bin/env bash
# Measures jvmprof beside async-profiler and the JDK's JFR. See --help and docs/benchmarks.md.
# PEER names another copy of libasyncProfiler.so.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

find_jdks
build_agent
if [[ -z ${PEER:-} ]]; then
    have mvn || fail "mvn, which fetches async-profiler, is not on PATH; install Maven, or set PEER to a libasyncProfiler.so"
    fetch_jars jvm-tests/bench
    library=linux-x64/libasyncProfiler.so
    (cd "$jars" && "$newest_jdk/bin/jar" xf async-profiler-*.jar "$library")
    export PEER=$jars/$library
fi
exec cargo run --quiet --package jvm-tests --bin bench -- "$@"
