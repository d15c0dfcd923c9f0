#!/usr/bin/env bash
# Usage: scripts/test.sh [--no-skip] [--quick | --thorough]
# Runs every kind of check, and lists those that could not run here. With --no-skip, any of those is a failure.
# The central tests run on six JDKs and the rest on one or two. --thorough runs all on ten, and adds the slowest
# tests, an OpenTelemetry Collector, the ways of installing, and other kernels. --quick runs the unit tests, the guards
# of the released interface and of the imports, and a selection of the other Rust tests on the newest JDK.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

usage="usage: scripts/test.sh [--no-skip] [--quick | --thorough]"
allows_skips=true
mode=default
for flag; do
    case $mode$flag in
    *--no-skip) allows_skips=false ;;
    default--quick | default--thorough) mode=${flag#--} ;;
    *) fail "$usage" ;;
    esac
done

# What --quick runs beside the unit tests: these test programs whole, and these modules of the large ones.
quick_programs=(imports labels loom parsing released ring round_trip rows)
declare -A quick_modules=(
    [jvm]="formats java_frames mixes options safety"
    [launcher]="actions errors run"
    [reading]="convert summary"
)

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

# in_turn FUNCTION...: runs all the functions even if one fails. Each stops at its own first failure.
in_turn() {
    local function status=0
    for function; do
        "$function" &
        wait $! || status=1
    done
    return "$status"
}

lint() {
    step "Linters"
    if [[ $mode == quick ]]; then cargo fmt --all --check; else scripts/lint.sh; fi
    step "Linters done"
}

# The tests get the agent as it ships. The launcher is left unoptimised, which saves minutes.
build() {
    step "Build"
    build_library host
    export JVMPROF_AGENT=$library
    cargo build --workspace --all-targets
    step "Build done"
}

# Exports JVMPROF_AGENT and JVMPROF_BUILD. The build beside the linters ran in a subshell, so it is repeated at no cost.
select_build() {
    build
    if [[ -z ${JVMPROF_BUILD:-} ]]; then
        export JVMPROF_BUILD=$target/tested
        mkdir -p "$JVMPROF_BUILD"
        cp --remove-destination "$JVMPROF_AGENT" "$target/debug/jvmprof" "$JVMPROF_BUILD"
    fi
}

# Every selection names the whole workspace, because a part of it would rebuild dependencies with other features.
cargo_test() {
    cargo test --workspace --no-fail-fast "$@"
}

run_tests() {
    step "Tests"
    if [[ $mode == thorough ]]; then cargo_test -- --include-ignored; else cargo_test; fi
    step "Tests done"
}

# The idle scheduling policy gives the compiler only the processor time that the tests leave unused.
cross_build_when_idle() {
    have aarch64-linux-gnu-gcc || return 0
    chrt --idle --pid 0 "$BASHPID"
    scripts/test-arm.sh --slice --no-run
}

test_on_this_processor() {
    in_turn run_tests test_report test_interop
}

test_and_cross_build() {
    side_by_side test_on_this_processor cross_build_when_idle
}

run_quick_tests() {
    step "Quick tests"
    local program modules status=0 older_jdks=(--skip ::jdk8 --skip ::jdk11 --skip ::jdk17 --skip ::jdk21 --skip ::jdk25)
    cargo_test --lib --bins "${quick_programs[@]/#/--test=}" -- "${older_jdks[@]}" || status=1
    for program in "${!quick_modules[@]}"; do
        read -ra modules <<<"${quick_modules[$program]}"
        cargo_test --test "$program" -- "${older_jdks[@]}" "${modules[@]/%/::}" || status=1
    done
    step "Quick tests done"
    return "$status"
}

test_report() {
    step "The report"
    if [[ $mode == thorough ]]; then scripts/test-report.sh --thorough; else scripts/test-report.sh; fi
}

test_interop() {
    step "Other readers"
    if [[ $mode == thorough ]]; then scripts/interop.sh; else scripts/interop.sh --no-collector; fi
}

soak_slice() {
    step "A slice of the soak"
    "$target/debug/soak" --slice
    "$target/debug/soak" --launches 60
}

test_arm() {
    step "aarch64, in a guest"
    needs qemu-system-aarch64 "the tests on aarch64" && needs aarch64-linux-gnu-gcc "the tests on aarch64" || return 0
    scripts/test-arm.sh --slice
}

test_installing() {
    [[ $mode == thorough ]] || return 0
    step "Installing"
    scripts/test-install.sh
}

test_kernels() {
    [[ $mode == thorough ]] || return 0
    step "Kernels and containers"
    scripts/test-kernels.sh
}

run_checks() {
    ! have aarch64-linux-gnu-gcc || prepare_arm_target
    side_by_side lint build
    select_build
    [[ $mode != thorough ]] || JVMPROF_JDKS=${JVMPROF_JDKS:-$(scripts/jdks.sh --thorough)}
    find_jdks
    cargo test --quiet --workspace --all-targets -- --list >"$cache/all-tests.txt"
    cargo test --quiet --workspace --all-targets -- --list --ignored >"$cache/thorough-tests.txt"
    # Tests that count samples or measure time need the processors, so no two of these steps overlap.
    if [[ $mode == quick ]]; then
        run_quick_tests
    else
        in_turn test_and_cross_build soak_slice test_arm test_installing test_kernels
    fi
}

# count_tests LIST: prints the number of tests in the output of `cargo test -- --list`.
count_tests() {
    grep -c ': test$' "$cache/$1.txt" || true
}

report_what_was_left_out() {
    [[ $mode != thorough ]] || return 0
    local left_to_thorough passed
    left_to_thorough=$(count_tests thorough-tests)
    if [[ $mode == quick ]]; then
        passed=$(awk '/^test result: / { sum += $4 } END { print sum + 0 }' "$log")
        echo "--quick ran $passed Rust tests. It left out $(($(count_tests all-tests) - left_to_thorough - passed))," \
            "the linters other than rustfmt, the report's tests, other projects' readers, the soak and aarch64."
    fi
    echo "Left to --thorough: $left_to_thorough tests, most of the report's in Firefox, the OpenTelemetry" \
        "Collector, the installations, kernels and containers."
}

# Repeats the start of each failed Rust test's output, which the later steps have scrolled away.
fail_with_causes() {
    echo
    awk '/^---- .* ----$/ { left = 25 } /^failures:$/ { left = 0 } left-- > 0 { print substr($0, 1, 400) }' "$log"
    fail "a check has failed; the whole output is in $log"
}

mkdir -p "$cache"
log=$cache/test.log
trap fail_with_causes ERR
run_checks 2>&1 | tee "$log"
trap - ERR

skipped=$(sed -nE 's/.*\bskipped (.+: .+)/  \1/p' "$log" | sort -u)
echo
echo "The checks that ran passed in $SECONDS s."
[[ -z $skipped ]] || printf 'These could not run here:\n%s\n' "$skipped"
report_what_was_left_out
[[ -z $skipped ]] || $allows_skips || fail "--no-skip allows no check that cannot run"
