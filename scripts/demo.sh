#!/usr/bin/env bash
# Builds jvmprof, profiles examples/Demo.java and prints its hot methods and its report's path.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

jdk=$(installed_jdk)
[[ -n $jdk ]] || jdk=$(scripts/jdks.sh 21)
build_agent

out=.cache/demo
mkdir -p "$out"
"$jdk/bin/javac" -d "$out" examples/Demo.java
command=("$JVMPROF_BUILD/jvmprof" run -o "flat=15" -f "$out/demo.jfr" -f "$out/demo.html" -- "$jdk/bin/java" -cp "$out" Demo)
echo "+ ${command[*]}"
"${command[@]}"
echo
echo "The whole recording is $PWD/$out/demo.jfr; JDK Mission Control and IntelliJ IDEA open it."
echo "Open the report in a browser:"
echo "$PWD/$out/demo.html"
