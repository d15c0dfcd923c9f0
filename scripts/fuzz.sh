#!/usr/bin/env bash
# Usage: scripts/fuzz.sh [SECONDS [read | heap]]
# Fuzzes the readers of files and the views behind them, for ten minutes by default. The target read starts from a
# recording that the script makes, and from those in the folder that JFR_SAMPLES names. The target heap starts from the
# small dumps of the property tests.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

fuzzed=${2:-read}
export PATH=$cache/tools/bin:$PATH
have cargo-fuzz || cargo install --locked --debug --root "$cache/tools" cargo-fuzz

seed_recordings() {
    find_jdks
    build_agent
    "$newest_jdk/bin/java" -Xmn2m \
        "-agentpath:$JVMPROF_BUILD/libprofiler.so=start,all,cstack=no,file=$corpus/own.jfr,file=$corpus/own.collapsed" -version
    for sample in ${JFR_SAMPLES:+"$JFR_SAMPLES"/*.jfr*}; do
        gzip -dcf "$sample" >"$corpus/$(basename "$sample" .gz)"
    done
}

# Small inputs run ten times as often, but hold only what a recording of our own does.
longest=${JFR_SAMPLES:+180000}
longest=${longest:-30000}
corpus=$cache/fuzz/corpus-$fuzzed-$longest
mkdir -p "$corpus"
case $fuzzed in
read) seed_recordings ;;
heap) FUZZ_CORPUS=$corpus cargo test --quiet --package jvmprof-heap --test dumps -- retained_sizes ;;
*) fail "usage: scripts/fuzz.sh [SECONDS [read | heap]]" ;;
esac

# These crates have no unsafe code, so a sanitizer would find nothing.
cargo fuzz run --fuzz-dir crates/views/fuzz --target-dir "$cache/fuzz/target" --sanitizer none --debug-assertions "$fuzzed" "$corpus" -- \
    -max_total_time="${1:-600}" -max_len="$longest" -timeout=5 -rss_limit_mb=1024 -artifact_prefix="$cache/fuzz/"
