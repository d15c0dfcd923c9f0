#!/usr/bin/env bash
# Sets the kernel up for profiling by users other than root. It needs no other file of jvmprof's.

set -euo pipefail

usage="Usage: setup-kernel.sh [--persist | --check | --revert] [--root FOLDER]

Sets kernel.perf_event_paranoid=1 and kernel.kptr_restrict=0 until the next boot, unless they are looser.

  --persist      Also write them to /etc/sysctl.d
  --check        Only report; the exit status is 1 if a setting is too tight
  --revert       Restore the earlier values, and undo --persist
  --root FOLDER  Take FOLDER for /"

# For both, a lower value is looser.
names=(perf_event_paranoid kptr_restrict)
declare -A wanted=([perf_event_paranoid]=1 [kptr_restrict]=0)
declare -A exposes=(
    [perf_event_paranoid]="every user can use perf_events on their own processes, and sample the kernel's work for them"
    [kptr_restrict]="every user can read the kernel's addresses in /proc/kallsyms, which undoes their randomisation"
)

fail() {
    echo "error: $1" >&2
    exit "${2:-1}"
}

mode=apply
root=
while (($# > 0)); do
    case $1 in
    --persist | --check | --revert)
        [[ $mode == apply ]] || fail "give only one of --persist, --check and --revert" 2
        mode=${1#--}
        ;;
    --root)
        [[ -d ${2:-} ]] || fail "--root needs a folder" 2
        root=${2%/}
        shift
        ;;
    -h | --help)
        echo "$usage"
        exit
        ;;
    *) fail "unknown argument $1"$'\n'"$usage" 2 ;;
    esac
    shift
done

live=$root/proc/sys/kernel
saved=$root/var/lib/jvmprof
conf=$root/etc/sysctl.d/99-jvmprof.conf

number_in() {
    local value
    [[ -r $1 ]] || fail "cannot read $1; does this kernel have perf_events?"
    value=$(tr -d '[:space:]' <"$1")
    [[ $value =~ ^-?[0-9]+$ ]] || fail "$1 holds no number"
    echo "$value"
}

require_writable() {
    [[ -w $live/$1 ]] || fail "cannot write $live/$1; run this as root, and on the host rather than in a container"
}

# Goes through the settings, and loosens those that are too tight unless this is only a check.
apply() {
    local name status=0
    for name in "${names[@]}"; do
        if ((current[$name] <= wanted[$name])); then
            echo "kernel.$name is ${current[$name]}, which is enough"
        elif [[ $mode == check ]]; then
            echo "kernel.$name is ${current[$name]}, and should be ${wanted[$name]}"
            status=1
        else
            require_writable "$name"
            mkdir -p "$saved"
            echo "${current[$name]}" >"$saved/$name"
            echo "${wanted[$name]}" >"$live/$name"
            echo "kernel.$name was ${current[$name]}, and is now ${wanted[$name]}"
        fi
        echo "    At ${wanted[$name]}, ${exposes[$name]}."
    done
    return "$status"
}

persist() {
    local name other text="# Written by jvmprof's setup-kernel.sh, and removed by its --revert."
    for name in "${names[@]}"; do
        if ((current[$name] < wanted[$name])); then
            echo "kernel.$name is left out of $conf, which would tighten it at boot"
            continue
        fi
        text+=$'\n'"kernel.$name = ${wanted[$name]}"
        for other in "$root"/etc/sysctl.d/*.conf "$root/etc/sysctl.conf"; do
            if [[ $other > $conf || $other == */etc/sysctl.conf ]] &&
                grep -qsE "^[[:space:]]*-?kernel[./]${name}[[:space:]]*=" "$other"; then
                echo "warning: $other also sets kernel.$name, and is read later" >&2
            fi
        done
    done
    { mkdir -p "${conf%/*}" && echo "$text" >"$conf"; } 2>/dev/null || fail "cannot write $conf; run this as root"
    echo "wrote $conf"
}

revert() {
    local name earlier
    for name in "${names[@]}"; do
        if [[ ! -e $saved/$name ]]; then
            echo "kernel.$name is ${current[$name]}; this script has not changed it"
        elif ((current[$name] != wanted[$name])); then
            echo "kernel.$name has since been set to ${current[$name]}, and stays so"
        else
            earlier=$(number_in "$saved/$name")
            require_writable "$name"
            echo "$earlier" >"$live/$name"
            echo "kernel.$name is $earlier again"
        fi
        rm -f "$saved/$name"
    done
    [[ ! -d $saved ]] || rmdir --ignore-fail-on-non-empty "$saved"
    if [[ -e $conf ]]; then
        rm "$conf"
        echo "removed $conf"
    fi
}

# File names compare as sysctl orders them.
LC_ALL=C
declare -A current
for name in "${names[@]}"; do
    current[$name]=$(number_in "$live/$name")
done

case $mode in
apply | check) apply ;;
persist)
    apply
    persist
    ;;
revert) revert ;;
esac
