#!/usr/bin/env bash
# Usage: scripts/jdks.sh [VERSION...]
# Installs the missing JDKs from conda-forge into .jdks, and prints their homes as a value for JVMPROF_JDKS.
# Without micromamba, the JDK on PATH stands in for the missing ones.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# Prints the home of the JDK of this version in .jdks, or nothing.
fetched_jdk() {
    local home
    for home in "$PWD/.jdks/$1/lib/jvm" "$PWD/.jdks/$1"; do
        if [[ -x $home/bin/javac ]]; then
            echo "$home"
            return
        fi
    done
}

(($# > 0)) || set -- 8 11 17 21 25
homes=()
missing=()
for version; do
    if [[ -z $(fetched_jdk "$version") ]] && have micromamba; then
        echo "installing JDK $version into .jdks/$version" >&2
        rm -rf ".jdks/$version"
        micromamba create --yes --quiet --root-prefix "$cache/mamba" --prefix "$PWD/.jdks/$version" \
            --override-channels --channel conda-forge "openjdk=$version" >&2
    fi
    home=$(fetched_jdk "$version")
    if [[ -n $home ]]; then homes+=("$home"); else missing+=("$version"); fi
done

installed=$(installed_jdk)
installed_version=${installed:+$(jdk_version "$installed")}
for version in "${missing[@]}"; do
    if [[ $version == "$installed_version" ]]; then
        homes+=("$installed")
    else
        skip "JDK $version" "micromamba, which installs JDKs, is not on PATH"
    fi
done
if ((${#homes[@]} == 0)); then
    [[ -n $installed ]] || fail "no JDK found; install one (apt install default-jdk), or put micromamba on PATH"
    homes=("$installed")
fi

IFS=:
echo "${homes[*]}"
