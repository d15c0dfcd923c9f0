#!/usr/bin/env bash
# Usage: scripts/fuzz.sh [SECONDS]
# Fuzzes the readers of files and the views behind them, for ten minutes by default. It starts from a recording that
# it makes, and from those in the folder that JFR_SAMPLES names.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

find_jdks
build_agent
export PATH=$cache/tools/bin:$PATH
have cargo-fuzz || cargo install --locked --debug --root "$cache/tools" cargo-fuzz

# Small inputs run ten times as often, but hold only what a recording of our own does.
longest=${JFR_SAMPLES:+180000}
longest=${longest:-30000}
corpus=$cache/fuzz/corpus-$longest
mkdir -p "$corpus"
"$newest_jdk/bin/java" -Xmn2m \
    "-agentpath:$JVMPROF_BUILD/libprofiler.so=start,all,cstack=no,file=$corpus/own.jfr,file=$corpus/own.collapsed" -version
for sample in ${JFR_SAMPLES:+"$JFR_SAMPLES"/*.jfr*}; do
    gzip -dcf "$sample" >"$corpus/$(basename "$sample" .gz)"
done

# These crates have no unsafe code, so a sanitizer would find nothing.
cargo fuzz run --fuzz-dir crates/views/fuzz --target-dir "$cache/fuzz/target" --sanitizer none --debug-assertions read "$corpus" -- \
    -max_total_time="${1:-600}" -max_len="$longest" -timeout=5 -rss_limit_mb=1024 -artifact_prefix="$cache/fuzz/"
