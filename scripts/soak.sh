#!/usr/bin/env bash
# Profiles hard programs on every JDK and collector, and looks for crashes, hangs and changed results.
# See --help and docs/benchmarks.md.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

find_jdks
build_agent
exec cargo run --quiet --package jvm-tests --bin soak -- "$@"
