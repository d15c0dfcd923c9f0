#!/usr/bin/env bash
# Usage: examples/tiered-old-percentage.sh [ROUNDS]
# Compares javac's start-up under two values of a JIT flag; see docs/jit.md. It needs jq.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../scripts/common.sh"

find_jdks
build_agent
out=$cache/tiered-old-percentage
mkdir -p "$out"
"$newest_jdk/bin/javac" -d "$out" jvm-tests/bench/CompileJavac.java
compile=(-Xms1g -Xmx1g -cp "$out" CompileJavac "$out" 1)
"$newest_jdk/bin/java" "${compile[@]}" >/dev/null

for round in $(seq "${1:-12}"); do
    for value in 1000 100000; do
        file=$out/$value-$round.jfr
        time=$("$JVMPROF_BUILD/jvmprof" run --jit -L warn -f "$file" -- \
            "$newest_jdk/bin/java" -XX:+UnlockDiagnosticVMOptions -XX:TieredOldPercentage="$value" "${compile[@]}")
        "$JVMPROF_BUILD/jvmprof" jit --json "$file" | jq --arg value "$value" --argjson time "${time#*=}" '
            [["compilation (s)", $time / 1e9], ["C2 queue, peak", .queues[1].peak_length]]
            + [.by_tier[] | ["compilations at tier \(.tier)", .count]]
            + [.cpu[] | select(.ns > 0) | ["CPU in \(.part) (s)", .ns / 1e9]]
            | .[] | {$value, figure: .[0], amount: .[1]}'
    done
done | jq --slurp --raw-output '
    def estimate: (add / length) as $mean | ((map(pow(. - $mean; 2)) | add / (length - 1) / length) | sqrt) as $error
        | "\($mean * 100 | round / 100) ± \(2 * $error * 100 | round / 100)";
    group_by(.figure)[] | [.[0].figure] + (group_by(.value) | map(map(.amount) | estimate)) | join(" | ")'
echo "To see one pair: jvmprof jit -f out.html $out/1000-1.jfr $out/100000-1.jfr"
