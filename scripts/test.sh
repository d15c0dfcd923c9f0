#!/usr/bin/env bash
# Usage: scripts/test.sh [--no-skip] [--thorough]
# Runs every kind of check, and lists those that could not run here. With --no-skip, any of those is a failure.
# The central tests run on five JDKs and the rest on one or two. --thorough runs all on all, and adds the slowest
# tests, an OpenTelemetry Collector and the ways of installing.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

allows_skips=true
thorough=()
interop=(--no-collector)
for flag; do
    case $flag in
    --no-skip) allows_skips=false ;;
    --thorough) thorough=(--include-ignored) interop=() ;;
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

lint() {
    step "Linters"
    scripts/lint.sh
    step "Linters done"
}

build_as_shipped() {
    step "The agent's release build"
    build_library
    step "The agent is built"
}

# The tests get the agent as it ships. The launcher is left unoptimised, which saves minutes.
build_the_rest() {
    step "Test build"
    export JVMPROF_AGENT=$target/release/libprofiler.so
    cargo build --workspace --all-targets
    if [[ -z ${JVMPROF_BUILD:-} ]]; then
        export JVMPROF_BUILD=$target/tested
        mkdir -p "$JVMPROF_BUILD"
        cp --remove-destination "$JVMPROF_AGENT" "$target/debug/jvmprof" "$JVMPROF_BUILD"
    fi
}

run_tests() {
    step "Tests"
    cargo test --workspace --no-fail-fast -- "${thorough[@]}"
    step "Tests done"
}

run_scripts() {
    step "The report"
    scripts/test-report.sh
    step "Other readers"
    scripts/interop.sh "${interop[@]}"
    step "A slice of the soak"
    "$target/debug/soak" --slice
    step "Scripts done"
}

run_checks() {
    side_by_side lint build_as_shipped
    build_the_rest
    find_jdks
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
