#!/usr/bin/env bash
# Usage: JVMPROF_BUILD=RELEASE jvm-tests/recordings/record.sh FOLDER
# Fills FOLDER with recordings that a release's agent writes, and with the stacks that its launcher reads from them.

folder=$(realpath -m "${1:?usage: record.sh FOLDER}")
build=$(realpath "${JVMPROF_BUILD:?name the folder of the release}")
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

find_jdks
make_scratch
declare -A home_of
for jdk in "${jdks[@]}"; do
    home_of[$(jdk_version "$jdk")]=$jdk
done
strict_javac "${home_of[8]}" -g -d "$scratch" api/src/main/java/jvmprof/*.java jvm-tests/workloads/{Cpu,released/EveryEvent}.java
mkdir -p "$folder"
cd "$scratch"

# record JDK NAME ROUNDS EVENTS OPTIONS: writes one recording, and the collapsed stacks of each of its EVENTS.
record() {
    local name=jdk$1-$2 event
    env -i "${home_of[$1]}/bin/java" -Xmx64m -XX:+UseG1GC "-agentpath:$build/libprofiler.so=start,$5,file=$name.jfr" \
        -cp . EveryEvent "$3"
    gzip -9n <"$name.jfr" >"$folder/$name.jfr.gz"
    for event in $4; do
        "$build/jvmprof" convert --event "$event" --total --threads --lines --sig --ann --lib --by endpoint \
            "$name.jfr" - | LC_ALL=C sort | gzip -9n >"$folder/$name.$event.collapsed.gz"
    done
}

mix=event=cpu,interval=5ms,wall=50ms,alloc=256k,lock=5ms,trace=EveryEvent.holdLock:10ms,jit,chunktime=1s
record 8 mix 100 "cpu wall alloc lock trace" "$mix"
record 25 mix 100 "cpu wall alloc lock trace" "$mix"
record 25 live 40 live event=alloc,interval=64k,live
for version in 8 25; do
    record "$version" faults 10 page-faults event=page-faults,interval=100
    record "$version" calls 20 "EveryEvent.compute wall" event=EveryEvent.compute,wall=100ms,nobatch
done
# The JDK's own settings would record the command line and the environment.
record 25 jfrsync 20 cpu event=cpu,jfrsync=+jdk.GarbageCollection+jdk.GCHeapSummary+jdk.GCPhasePause+jdk.ThreadSleep
