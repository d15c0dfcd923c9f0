# shellcheck shell=bash
# What the scripts share. Sourcing this file moves to the root of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=$PWD/.cache
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
# Our Go programs run for seconds, so optimising them would only cost time.
export GOMODCACHE=$cache/go/modules GOCACHE=$cache/go/build
export GOFLAGS="-modcacherw '-gcflags=all=-N -l -dwarf=false' -ldflags=-s"

have() {
    command -v "$1" >/dev/null
}

fail() {
    echo "error: $*" >&2
    exit 1
}

# skip WHAT WHY: reports something left undone, in the words of the Rust tests. test.sh lists them all.
skip() {
    echo "skipped $1: $2" >&2
}

# needs TOOL WHAT: succeeds if TOOL is there, and otherwise reports WHAT as skipped.
needs() {
    have "$1" && return
    skip "$2" "$1 is not on PATH"
    return 1
}

# Makes the folder $scratch, which is removed if the script succeeds.
make_scratch() {
    scratch=$(mktemp -d -t jvmprof.XXXXXX)
    trap 'if (($? == 0)); then rm -rf "$scratch"; else echo "files are kept in $scratch" >&2; fi' EXIT
}

# build_library TARGET|host: builds the agent as it ships, and sets $library to its path. The launcher's build script uses
# the same folder.
build_library() {
    have cargo || fail "cargo is not on PATH; install Rust with rustup"
    local platform=$1
    [[ $platform != host ]] || platform=$(rustc -vV | sed -n 's/^host: //p')
    cargo build --profile agent --package jvmprof-agent --target "$platform" --target-dir "$target/agent-build"
    # shellcheck disable=SC2034 # The caller reads it.
    library=$target/agent-build/$platform/agent/libprofiler.so
}

# Exports JVMPROF_BUILD, the folder of libprofiler.so and jvmprof. Builds them unless that is already set.
build_agent() {
    if [[ -z ${JVMPROF_BUILD:-} ]]; then
        have cargo || fail "cargo is not on PATH; install Rust with rustup"
        JVMPROF_BUILD=$target/release
        env -u JVMPROF_AGENT cargo build --release
    fi
    JVMPROF_BUILD=$(realpath "$JVMPROF_BUILD")
    export JVMPROF_BUILD
}

# Prints the home of the JDK whose javac is on PATH, or nothing.
installed_jdk() {
    if have javac; then
        dirname "$(dirname "$(realpath "$(command -v javac)")")"
    fi
}

# jdk_version HOME: prints 8, 11, 17...
jdk_version() {
    "$1/bin/javac" -version 2>&1 | sed -nE 's/^javac (1\.)?([0-9]+).*/\2/p'
}

# Exports JVMPROF_JDKS, and sets the array $jdks and $newest_jdk from it.
find_jdks() {
    JVMPROF_JDKS=${JVMPROF_JDKS:-$(scripts/jdks.sh)}
    export JVMPROF_JDKS
    IFS=: read -ra jdks <<<"$JVMPROF_JDKS"
    local jdk
    # shellcheck disable=SC2034 # The caller reads it.
    newest_jdk=$(for jdk in "${jdks[@]}"; do echo "$(jdk_version "$jdk") $jdk"; done | sort -n | tail -n 1 | cut -d' ' -f2-)
}

# fetch_jars FOLDER: puts the dependencies of FOLDER/pom.xml in the folder $jars.
fetch_jars() {
    jars=$cache/jars/$1
    if ! cmp -s "$1/pom.xml" "$jars/pom.xml"; then
        rm -rf "$jars"
        mvn --batch-mode --quiet --file "$1/pom.xml" -Dmaven.repo.local="$cache/maven" \
            org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies -DoutputDirectory="$jars" >&2
        cp "$1/pom.xml" "$jars"
    fi
}

# strict_javac HOME ARGS...: compiles with every warning an error.
strict_javac() {
    "$1/bin/javac" -encoding UTF-8 -Xlint:all -Werror "${@:2}"
}

install_node_modules() {
    [[ report/node_modules/.package-lock.json -nt report/package-lock.json ]] || npm ci --silent --ignore-scripts --prefix report
}

# Prepares Cargo to build for Arm servers, whose target it names in $arm_target.
prepare_arm_target() {
    arm_target=aarch64-unknown-linux-gnu
    [[ $(uname -m) != aarch64 ]] || return 0
    have aarch64-linux-gnu-gcc || fail "aarch64-linux-gnu-gcc is not on PATH; install gcc-aarch64-linux-gnu and libc6-dev-arm64-cross"
    [[ -d $(rustc --print target-libdir --target "$arm_target") ]] || rustup target add "$arm_target"
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
}
