#!/usr/bin/env bash
# Usage: scripts/interop.sh [--no-collector]
# Makes recordings with the agent, and checks that other projects' JFR parsers count the same samples in them:
# in all, in a hot method and on a hot thread. Go's pprof and OpenTelemetry's definitions read the other formats,
# and an OpenTelemetry Collector takes what the agent pushes. That takes minutes to build.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ $* == "" || $* == --no-collector ]] || fail "usage: scripts/interop.sh [--no-collector]"
find_jdks
build_agent
make_scratch
sources=jvm-tests/interop
classes=$scratch/classes
java=$newest_jdk/bin/java
failures=0

# The readers that can run here. `read_with` takes these names.
readers=()
declare -A home_of

prepare_readers() {
    mkdir "$classes"
    local api
    api=$(scripts/build-api.sh "$scratch")
    (cd "$classes" && "$newest_jdk/bin/jar" xf "$api")
    strict_javac "$newest_jdk" -source 8 -target 8 -Xlint:-options -cp "$classes" -d "$classes" \
        "$sources"/jdk/*.java jvm-tests/workloads/Cpu.java
    local jdk
    for jdk in "${jdks[@]}"; do
        readers+=("JDK $(jdk_version "$jdk")")
        home_of[${readers[-1]}]=$jdk
    done

    if (($(jdk_version "$newest_jdk") < 17)); then
        skip "Mission Control and jfrconv" "they need JDK 17 or later"
    elif needs mvn "Mission Control and jfrconv"; then
        fetch_jars "$sources"
        strict_javac "$newest_jdk" -cp "$classes:$jars/*" -d "$classes" "$sources"/tools/*.java
        readers+=("Mission Control" jfrconv "jfrconv --cpu")
    fi

    if needs go Pyroscope; then
        go build -C "$sources/pyroscope" -o "$scratch/pyroscope"
        readers+=(Pyroscope)
    fi
}

# read_with READER FOLDER: prints the three counts.
read_with() {
    case $1 in
    JDK*) "${home_of[$1]}/bin/java" -cp "$classes" JdkReader "$2" ;;
    "Mission Control") "$java" -cp "$classes:$jars/*" MissionControlReader "$2" ;;
    jfrconv) "$java" -cp "$classes:$jars/*" ConverterReader "$2" | tail -n 1 ;;
    "jfrconv --cpu") "$java" -cp "$classes:$jars/*" ConverterReader "$2" --cpu | tail -n 1 ;;
    Pyroscope) "$scratch/pyroscope" "$2" ;;
    esac
}

problem() {
    echo "  FAILED: $*"
    failures=$((failures + 1))
}

# record NAME plain|odd OPTIONS exit|kill [FILE]: runs the workload in the new folder $folder.
record() {
    echo "$1"
    folder=$scratch/${1// /-}
    mkdir "$folder"
    coproc JVM { cd "$folder" && exec "$java" "-agentpath:$JVMPROF_BUILD/libprofiler.so=start,file=${5:-out.jfr},$3" \
        -cp "$classes" Workload "$2" 2>stderr.txt; }
    local pid=$JVM_PID input=${JVM[1]} status=0 expected=0
    echo "$pid" >"$folder/pid"
    timeout 120 grep -qx 'done' <&"${JVM[0]}" || problem "the workload did not finish"
    {
        if [[ $4 == kill ]]; then
            kill -9 "$pid"
            expected=137
        fi
        exec {input}>&-
        timeout 120 tail --pid="$pid" --sleep-interval=0.1 -f /dev/null || kill -9 "$pid"
        wait "$pid" || status=$?
    } 2>/dev/null # The shell would announce the kill.
    ((status == expected)) || fail "the JVM ended with status $status: $(cat "$folder/stderr.txt")"
}

# compare CONDITION: all readers agree on $folder, and their counts meet this arithmetic condition.
compare() {
    local reader counts first="" total method thread
    for reader in "${readers[@]}"; do
        if ! counts=$(read_with "$reader" "$folder"); then
            problem "$reader cannot read the file"
            continue
        fi
        read -r total method thread <<<"$counts"
        printf '  %-16s %5d samples, %5d in the hot method, %5d on the hot thread\n' "$reader" "$total" "$method" "$thread"
        first=${first:-$counts}
        [[ $counts == "$first" ]] || problem "$reader disagrees with the first reader"
        (($1)) || problem "expected $1"
    done
}

# jfrconv and the JDK agree on the totals of the other engines in $folder, and the other readers can read it.
compare_engines() {
    local reader flag counts expected
    for reader in "${readers[@]}"; do
        read_with "$reader" "$folder" >/dev/null || problem "$reader cannot read the file"
    done
    [[ " ${readers[*]} " == *" jfrconv "* ]] || return 0
    while read -r flag expected; do
        counts=$("$java" -cp "$classes:$jars/*" ConverterReader "$folder" "$flag" | tail -n 1)
        printf '  %-16s %5d samples for jfrconv, %5d for the JDK\n' "$flag" "${counts%% *}" "$expected"
        ((expected > 0 && ${counts%% *} == expected)) || problem "jfrconv $flag disagrees with the JDK"
    done < <("$java" -cp "$classes" EngineCounts "$folder/out.jfr")
}

# The agent's own pprof and OTLP files in $folder, and those converted from its recording, have the recording's stacks.
compare_exports() {
    needs go "pprof and OTLP" || return 0
    go build -C "$sources/otlp" -o "$scratch/otlp"
    local launcher=$JVMPROF_BUILD/jvmprof file expected found
    "$launcher" convert "$folder/out.jfr" "$folder/converted.pb.gz"
    "$launcher" convert "$folder/out.jfr" "$folder/converted.otlp"
    "$launcher" convert --total --dot --lines --by endpoint "$folder/out.jfr" - | sort >"$folder/expected"
    for file in out.otlp converted.otlp; do
        "$scratch/otlp" "$folder/$file" | sort | cmp -s - "$folder/expected" || problem "$file has other stacks"
    done
    expected=$(awk '/^.endpoint=.hot.*Cpu\.burn/ { sum += $NF } END { printf "%.0fns", sum }' "$folder/expected")
    for file in out.pprof converted.pb.gz; do
        found=$(go tool pprof -top -cum -unit=ns -symbolize=none -tagfocus=endpoint=/hot "$folder/$file" | awk '$NF == "Cpu.burn" { print $4 }')
        printf '  %-16s %s in the hot method for pprof, %s in the recording\n' "$file" "$found" "$expected"
        [[ $found == "$expected" ]] || problem "pprof disagrees on $file"
    done
}

# port_of PID: prints the TCP port that a process listens on, once it does.
port_of() {
    local inodes port=""
    while [[ -z $port ]]; do
        sleep 0.1
        kill -0 "$1" || fail "the Collector has ended"
        inodes=$(find "/proc/$1/fd" -lname 'socket:*' -printf '%l ' 2>/dev/null || true)
        port=$(awk -v own="$inodes" '$4 == "0A" && index(own, "[" $10 "]") { print substr($2, 10) }' /proc/net/tcp)
    done
    echo $((16#$port))
}

# Over HTTPS, and with a client certificate, a Collector gets the stacks and labels of the recordings of a loop.
compare_pushed() {
    needs go "the Collector" && needs openssl "the Collector" || return 0
    go vet -C "$sources/collector"
    go build -C "$sources/collector" -o "$scratch/collector"
    local key=$scratch/key.pem certificate=$scratch/certificate.pem collector port pid
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "$key" -out "$certificate" -days 1 \
        -subj /CN=loopback -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>/dev/null
    "$scratch/collector" --feature-gates=service.profilesSupport --config "yaml:{
        receivers: {otlp: {protocols: {http: {endpoint: '127.0.0.1:0',
            tls: {cert_file: $certificate, key_file: $key, client_ca_file: $certificate}}}}},
        exporters: {print: {}},
        service: {pipelines: {profiles: {receivers: [otlp], exporters: [print]}}}}" >"$scratch/received" &
    collector=$!
    # shellcheck disable=SC2064 # The id is known now.
    trap "kill $collector" RETURN
    port=$(port_of "$collector")

    OTEL_SERVICE_NAME=shop OTEL_EXPORTER_OTLP_CERTIFICATE=$certificate OTEL_EXPORTER_OTLP_CLIENT_KEY=$key \
        OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE=$certificate \
        record pushed plain "interval=1ms,loop=1s,push=https://127.0.0.1:$port" exit 'part-%n.jfr'
    cat "$folder"/part-*.jfr >"$folder/out.jfr"
    compare "$whole"
    pid=$(<"$folder/pid")
    "$JVMPROF_BUILD/jvmprof" convert --dot --by endpoint "$folder/out.jfr" - |
        sed -E "s/^\[no endpoint\];//; s/^\[(endpoint=[^]]*)\]/\1/; s/^/host.name=$HOSTNAME;process.pid=$pid;service.name=shop;/" |
        add_up >"$folder/expected"
    add_up <"$scratch/received" | cmp -s - "$folder/expected" || problem "the Collector has got other stacks"
    echo "  the Collector has got $(wc -l <"$folder/expected") stacks"

    OTEL_EXPORTER_OTLP_CLIENT_KEY=$key OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE=$certificate \
        "$java" "-agentpath:$JVMPROF_BUILD/libprofiler.so=start,interval=1ms,push=https://127.0.0.1:$port" -version 2>"$folder/untrusted"
    grep -q 'invalid peer certificate' "$folder/untrusted" || problem "a certificate that nobody vouches for was accepted"
}

# Adds up the lines of collapsed stacks that are alike.
add_up() {
    awk '{ count = $NF; sub(/ [0-9]+$/, ""); sums[$0] += count } END { for (stack in sums) printf "%s %.0f\n", stack, sums[stack] }' | sort
}

# The hot method burns 2,000 intervals of CPU. Its thread burns 200 more, and the main thread 700.
# Five standard deviations are 224 samples, and kill -9 may lose a second's worth.
whole='total > thread && thread > method && method >= 2000 - 224'
all_but_a_second='total > thread && thread > method && method >= 1000 - 224'

prepare_readers

record "normal run" plain event=cpu,interval=1ms,file=out.pprof,file=out.otlp exit
compare "$whole"
compare_exports

record "with code" plain event=cpu,interval=1ms,code exit
compare "$whole"

record "several chunks" plain event=cpu,interval=1ms,chunktime=1s exit
compare "$whole"
chunks=$(LC_ALL=C grep -aoP 'FLR\x00\x00\x02' "$folder/out.jfr" | wc -l)
((chunks > 1)) || problem "the file has one chunk"

record "every engine" plain all,interval=1ms,alloc=1k,wall=20ms,lock=0,trace=Cpu.burn exit
compare_engines

record "with the JDK's events" plain event=cpu,interval=1ms,jfrsync=profile exit
compare "$whole"

[[ $* == --no-collector ]] || compare_pushed

record "killed" plain event=cpu,interval=1ms kill
compare "$all_but_a_second"

record "odd names" odd event=cpu,interval=1ms exit
compare "$whole"

# Only itimer waits a whole interval for its first sample; the other engines draw that period at random.
record "no samples" plain event=itimer,interval=3600s exit
compare 'total == 0'

((failures == 0)) || fail "$failures interop checks failed"
echo "All readers agree."
