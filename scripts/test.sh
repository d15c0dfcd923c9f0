#!/usr/bin/env bash
# Usage: scripts/test.sh [--no-skip] [--thorough]
# Runs every kind of check, and lists those that could not run here. With --no-skip, any of those is a failure.
# The slowest tests run on JDK 8 and 25. --thorough runs them on all five, and also tests the ways of installing.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

allows_skips=true
thorough=()
for flag; do
    case $flag in
    --no-skip) allows_skips=false ;;
    --thorough) thorough=(--include-ignored) ;;
    *) fail "usage: scripts/test.sh [--no-skip] [--thorough]" ;;
    esac
done

step() {
    echo "== $1, at $SECONDS s"
}

# side_by_side FIRST SECOND: runs two functions at once, and shows what the second printed at the end.
side_by_side() {
    local first second status=0
    "$1" &
    first=$!
    "$2" >"$cache/second.log" 2>&1 &
    second=$!
    wait "$first" || status=1
    wait "$second" || status=1
    cat "$cache/second.log"
    return "$status"
}

# The launcher only carries the agent, so any file can stand in for it in its unit tests.
cargo_test() {
    JVMPROF_AGENT=$PWD/LICENSE cargo test --workspace --no-fail-fast "$@"
}

lint_and_build_tests() {
    step "Linters"
    scripts/lint.sh
    step "Test build"
    cargo_test --no-run
}

build_release() {
    step "Release build"
    build_agent
    step "Release build done"
}

run_tests() {
    step "Tests"
    cargo_test -- "${thorough[@]}"
    step "Tests done"
}

run_scripts() {
    step "The report"
    scripts/test-report.sh
    step "Other readers"
    scripts/interop.sh
    step "A slice of the soak"
    scripts/soak.sh --slice
    step "Scripts done"
}

run_checks() {
    side_by_side lint_and_build_tests build_release
    find_jdks
    build_agent
    side_by_side run_tests run_scripts
    if ((${#thorough[@]} > 0)); then
        step "Installing"
        scripts/test-install.sh
    fi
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
    $allows_skips || fail "--no-skip allows none of these"
fi
