#!/usr/bin/env bash
# Measures jvmprof beside async-profiler and the JDK's JFR. See --help and docs/benchmarks.md.
# PEER names another copy of libasyncProfiler.so, and CONVERTER one of jfrconv's jar.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

find_jdks
build_agent
if have mvn; then
    fetch_jars jvm-tests/bench
    library=linux-x64/libasyncProfiler.so
    (cd "$jars" && "$newest_jdk/bin/jar" xf async-profiler-*.jar "$library")
    export PEER=${PEER:-$jars/$library} CONVERTER=${CONVERTER:-$jars/jfr-converter-4.5.jar}
fi
[[ -n ${PEER:-} ]] || fail "mvn, which fetches async-profiler, is not on PATH; install Maven, or set PEER to a libasyncProfiler.so"
! have npm || install_node_modules
exec cargo run --quiet --package jvm-tests --bin bench -- "$@"
