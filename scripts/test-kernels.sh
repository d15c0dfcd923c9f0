#!/usr/bin/env bash
# Usage: scripts/test-kernels.sh [settings | containers | throttling | processors | 5.10]...
# Runs the tests that need a kernel of their own, in x86-64 guests under QEMU's emulation. The default is all of them.
#   settings     perf_event_paranoid, kptr_restrict and setup-kernel.sh
#   containers   Podman, rootful and rootless
#   throttling   jvmprof slow under a CPU limit
#   processors   64 processors with a busy thread on each
#   5.10         the central tests, on Linux 5.10

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

(($# > 0)) || set -- settings containers throttling processors 5.10
for part; do
    [[ $part =~ ^(settings|containers|throttling|processors|5\.10)$ ]] ||
        fail "usage: scripts/test-kernels.sh [settings | containers | throttling | processors | 5.10]..."
done
if [[ $(uname -m) != x86_64 ]]; then
    skip "the tests of kernels and containers" "they run only on x86-64"
    exit
fi
needs dpkg-deb "the tests of kernels and containers" || exit 0

build_agent
# One JDK is enough, since it is the kernel that varies.
JVMPROF_JDKS=$(scripts/jdks.sh 25)
export JVMPROF_JDKS

# test_program NAME: builds one of the test programs in jvm-tests, and prints its path.
test_program() {
    cargo test --quiet --workspace --test "$1" --no-run --message-format json-render-diagnostics |
        sed -nE "s|.*\"executable\":\"([^\"]*/deps/$1-[0-9a-f]+)\".*|\1|p"
}

# run_tests KERNEL CPUS PACKAGES PROGRAM ARGS...: runs a test program in a guest, one test at a time.
# The workloads get a folder of their own, because libraries that were linked in the guest may not load here.
run_tests() {
    local program
    program=$(test_program "$4")
    scripts/guest.sh --kernel "$1" --cpus "$2" --with "$3" \
        env "CARGO_TARGET_DIR=$target/guest-amd64" "$program" --test-threads 1 --nocapture "${@:5}"
}

# These guests share one root file system.
packages=catatonit,crun,jq,libstdc++6,mawk,podman,uidmap
status=0
for part; do
    echo "== Guest: $part"
    case $part in
    settings) run_tests amd64 1 "$packages" guest kernel_settings:: || status=1 ;;
    containers) run_tests amd64 1 "$packages" guest podman:: || status=1 ;;
    throttling) run_tests amd64 2 "$packages" guest throttling:: || status=1 ;;
    processors) run_tests amd64 64 "$packages" guest processors:: || status=1 ;;
    5.10)
        for program in jvm launcher; do
            run_tests amd64-5.10 1 g++,libc6-dev,mawk "$program" ::jdk25 || status=1
        done
        ;;
    esac
done
exit "$status"
