#!/usr/bin/env bash
# Builds the agent, profiles examples/Demo.java and prints its hot methods.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

jdk=$(installed_jdk)
[[ -n $jdk ]] || jdk=$(scripts/jdks.sh 21)
build_agent

out=.cache/demo
mkdir -p "$out"
"$jdk/bin/javac" -d "$out" examples/Demo.java
command=("$jdk/bin/java" "-agentpath:$JVMPROF_BUILD/libprofiler.so=start,event=cpu,flat=15,file=$out/demo.txt,file=$out/demo.jfr"
    -cp "$out" Demo)
rm -f "$out"/demo.*
echo "+ ${command[*]}"
"${command[@]}"
echo
cat "$out/demo.txt"
echo
echo "The whole recording is $PWD/$out/demo.jfr; JDK Mission Control and IntelliJ IDEA open it."
