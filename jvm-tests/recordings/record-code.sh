#!/usr/bin/env bash
# Usage: jvm-tests/recordings/record-code.sh JAVA_HOME CLASSES
# Writes code/ARCHITECTURE.jfr.gz, a recording of HotLoops with the option code, for the test that reads it on the other
# processor. CLASSES has the compiled workloads, and JVMPROF_BUILD the agent. For aarch64, run this through
# scripts/guest.sh. The recording holds the paths of the JDK and of the classes, so both are reached from a temporary folder.

set -euo pipefail
folder=$(dirname "$(realpath "$0")")/code
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -RL "${1:?usage: record-code.sh JAVA_HOME CLASSES}" "$scratch/jdk" 2>/dev/null || [[ -x $scratch/jdk/bin/java ]]
cp "${2:?usage: record-code.sh JAVA_HOME CLASSES}"/{HotLoops,Cpu}*.class "$scratch"
cd "$scratch"
jdk/bin/java -Xbatch -XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,HotLoops::called*' \
    "-agentpath:${JVMPROF_BUILD:?}/libprofiler.so=start,interval=2ms,cstack=no,code,file=out.jfr" -cp . \
    HotLoops 100 divide add gather allocate call
mkdir -p "$folder"
gzip -9n <out.jfr >"$folder/$(uname -m).jfr.gz"
