#!/usr/bin/env bash
# Runs the formatters and linters of every language in the project.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

find_jdks
make_scratch

echo "== Rust"
cargo fmt --all --check
# The launcher only carries the agent, so any file can stand in for it here.
JVMPROF_AGENT=$PWD/LICENSE cargo clippy --workspace --all-targets -- -D warnings
JVMPROF_AGENT=$PWD/LICENSE cargo clippy --workspace --test guest -- -D warnings
if needs rustup "the check of the launcher for macOS"; then
    rustup --quiet target add aarch64-apple-darwin
    cargo clippy --package jvmprof --target aarch64-apple-darwin -- -D warnings
fi
if needs aarch64-linux-gnu-gcc "the linter for aarch64"; then
    prepare_arm_target
    cargo clippy --package jvmprof-sampler --lib --tests --target "$arm_target" -- -D warnings
fi
cargo fmt --manifest-path crates/sampler/gate/Cargo.toml --check
cargo clippy --manifest-path crates/sampler/gate/Cargo.toml --release --target-dir "$target/gate" -- -D warnings
cargo fmt --manifest-path crates/views/fuzz/Cargo.toml --check
cargo clippy --manifest-path crates/views/fuzz/Cargo.toml --no-default-features --target-dir "$target" -- -D warnings

echo "== Shell"
if needs shellcheck "the shell linter"; then
    shellcheck --external-sources scripts/*.sh examples/*.sh jvm-tests/recordings/*.sh .ci/run
fi

# interop.sh lints its own Java, which needs jars, and Maven lints that of its projects.
echo "== Java"
while read -r folder; do
    strict_javac "$newest_jdk" -sourcepath api/src/main/java:jvm-tests/workloads:jvm-tests/bench -d "$scratch" "$folder"/*.java
done < <(find api/src/main examples jvm-tests/bench jvm-tests/workloads -name '*.java' -printf '%h\n' | sort -u)

echo "== C and C++"
while read -r file; do
    cc -Wall -Wextra -Werror -fsyntax-only -I api/include -I "$newest_jdk/include" -I "$newest_jdk/include/linux" "$file"
done < <(find jvm-tests -name '*.c' -o -name '*.cpp')

echo "== TypeScript"
if needs npm "the report's linters"; then
    install_node_modules
    npm run --silent --prefix report lint
    npm run --silent --prefix report bundle | cmp -s - report/dist/page.js ||
        fail "report/dist/page.js is out of date; run npm run build in report"
fi

echo "== Go"
if needs go "the Go linter"; then
    unformatted=$(gofmt -l jvm-tests/interop)
    [[ -z $unformatted ]] || fail "gofmt would change $unformatted"
    # interop.sh vets the Collector, whose modules take minutes to build.
    go vet -C jvm-tests/interop/otlp
    go vet -C jvm-tests/interop/pyroscope
fi
