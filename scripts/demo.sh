#!/usr/bin/env bash
# Builds jvmprof, profiles examples/Demo.java and prints its hot methods.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

jdk=$(installed_jdk)
[[ -n $jdk ]] || jdk=$(scripts/jdks.sh 21)
build_agent

out=.cache/demo
mkdir -p "$out"
"$jdk/bin/javac" -d "$out" examples/Demo.java
command=("$JVMPROF_BUILD/jvmprof" run -o "jfr,flat=15" -f "$out/demo.jfr" -- "$jdk/bin/java" -cp "$out" Demo)
echo "+ ${command[*]}"
"${command[@]}"
echo
echo "The whole recording is $PWD/$out/demo.jfr; JDK Mission Control and IntelliJ IDEA open it."
