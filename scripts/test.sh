#!/usr/bin/env bash
# Usage: scripts/test.sh [--no-skip]
# Runs every check, and lists those that could not run here. With --no-skip, any of those is a failure.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ $* == "" || $* == --no-skip ]] || fail "usage: scripts/test.sh [--no-skip]"

run_checks() {
    find_jdks
    scripts/lint.sh
    echo "== Release build"
    build_agent
    echo "== Tests"
    JVMPROF_AGENT=$JVMPROF_BUILD/libprofiler.so cargo test --workspace --no-fail-fast
    echo "== The report"
    scripts/test-report.sh
    echo "== A slice of the soak"
    scripts/soak.sh --slice
    echo "== Installing"
    scripts/test-install.sh
    echo "== Other JFR readers"
    scripts/interop.sh
}

mkdir -p "$cache"
log=$cache/test.log
run_checks 2>&1 | tee "$log"

skipped=$(sed -nE 's/.*\bskipped (.+: .+)/  \1/p' "$log" | sort -u)
echo
if [[ -z $skipped ]]; then
    echo "All checks passed in $SECONDS s; nothing was skipped."
else
    echo "The checks that ran passed in $SECONDS s. Skipped:"
    echo "$skipped"
    [[ $* != --no-skip ]] || fail "--no-skip allows none of these"
fi
