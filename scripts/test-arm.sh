#!/usr/bin/env bash
# Usage: scripts/test-arm.sh [--kernel arm64-16k] [--slice [--no-run] | --soak | ARGS...]
# Builds jvmprof for aarch64 and runs the Rust tests in an emulated guest, on JDK 8, 17, 21 and 25. ARGS select tests
# as they do for `cargo test`. --slice runs a few tests on JDK 25 and 16 KiB pages, or with --no-run only builds
# them. --soak soaks for a million samples.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

kernel=
if [[ ${1:-} == --kernel ]]; then
    kernel=${2:?--kernel needs a name}
    shift 2
fi
if [[ ${1:-} == --slice ]]; then
    kernel=${kernel:-arm64-16k}
    # With JDK 8 the guest finds the workloads that the host has compiled, which saves a minute of emulated javac.
    versions=(8 25)
    packages=openjdk-8-jdk-headless,openjdk-25-jdk-headless
else
    versions=(8 17 21 25)
    packages=binutils,bsdutils,g++,libh2-java,libjemalloc2,libtcmalloc-minimal4,openjdk-8-dbg,openssl,strace,tmux,util-linux-extra
    for version in "${versions[@]}"; do
        packages+=,openjdk-$version-jdk-headless,openjdk-$version-source
    done
fi
guest=("$PWD/scripts/guest.sh" --kernel "${kernel:-arm64}" --with "$packages")
# The guest's files are fetched while the compiler runs.
"${guest[@]}" true &

prepare_arm_target
build_library "$arm_target"
export JVMPROF_AGENT=$library JVMPROF_BUILD=$target/tested-arm64
cargo build --workspace --bin jvmprof --bin soak --target "$arm_target"
mkdir -p "$JVMPROF_BUILD"
cp --remove-destination "$library" "$target/$arm_target/debug/jvmprof" "$JVMPROF_BUILD"
if [[ ${1:-} != --slice && ${1:-} != --soak ]]; then
    have mvn || fail "the tests need Maven on this machine, because the guest has none"
    cargo build --workspace --bin prebuild
    "$target/debug/prebuild"
fi
wait $!

JVMPROF_JDKS=$(printf '/usr/lib/jvm/java-%s-openjdk-arm64:' "${versions[@]}")
export JVMPROF_JDKS=${JVMPROF_JDKS%:}

cargo_test() {
    local runner
    runner=$(printf '"%s",' "${guest[@]}")
    cargo test --no-fail-fast --target "$arm_target" --config "target.$arm_target.runner=[$runner]" "$@"
}

case ${1:-} in
--slice)
    cargo_test --package jvmprof-sampler --lib "${@:2}" -- arch:: guarded_call:: unwind:: thread_specific::
    cargo_test --workspace --test jvm "${@:2}" -- every_kind_of_code_has_whole_stacks::newest
    ;;
--soak) "${guest[@]}" "$target/$arm_target/debug/soak" --slice --samples 1000000 ;;
# The gate needs Cargo. It covers both processors when it runs outside the guest.
"") cargo_test --workspace --tests -- --skip the_gate ;;
*) cargo_test --workspace "$@" ;;
esac
