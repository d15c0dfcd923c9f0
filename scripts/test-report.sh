#!/usr/bin/env bash
# Usage: scripts/test-report.sh [--thorough]
# Tests the HTML report in headless Chromium and Firefox. Without --thorough, Firefox runs only the tests of interaction.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

needs npm "the report's tests" || exit 0
browsers=()
needs "${CHROMIUM:-chromium}" "the report's tests in Chromium" && browsers+=(chromium)
needs "${FIREFOX:-firefox-esr}" "the report's tests in Firefox" && browsers+=(firefox)
((${#browsers[@]} > 0)) || exit 0
find_jdks
build_agent
install_node_modules
make_scratch
"$newest_jdk/bin/javac" -encoding UTF-8 -g -d "$scratch" api/src/main/java/jvmprof/*.java jvm-tests/workloads/{,api/}*.java
for browser in "${browsers[@]}"; do
    echo "The report in $browser"
    script="test"
    [[ $browser == chromium || ${1:-} == --thorough ]] || script=test-interaction
    REPORT_BROWSER=$browser JAVA=$newest_jdk/bin/java WORKLOADS=$scratch npm run --silent --prefix report "$script"
done
