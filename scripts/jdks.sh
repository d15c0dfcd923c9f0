#!/usr/bin/env bash
# Usage: scripts/jdks.sh [--thorough | VERSION...]
# Installs the missing JDKs into .jdks, and prints their homes as a value for JVMPROF_JDKS. JDK 8 to 25 come from
# conda-forge, and later ones from Debian sid. Where a JDK cannot be installed, the JDK on PATH stands in for it.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=scripts/debian.sh
source scripts/debian.sh

newest_on_conda_forge=25
case ${1:-} in
"") set -- 8 11 17 21 25 27 ;;
--thorough) set -- 8 11 17 21 22 23 24 25 26 27 ;;
esac
# The folder may be a symbolic link, and an installed JDK holds its own absolute path.
folder=$(realpath -m .jdks)

# Prints the home of the JDK of this version in .jdks, or nothing.
fetched_jdk() {
    local home
    for home in "$folder/$1/lib/jvm" "$folder/$1"; do
        if [[ -x $home/bin/javac ]] && "$home/bin/java" -fullversion 2>/dev/null; then
            echo "$home"
            return
        fi
    done
}

# Prints the first tool that is needed to install this version and is not on PATH, or nothing.
lacking_tool() {
    local tool tools=(micromamba)
    (($1 <= newest_on_conda_forge)) || tools=(apt-get dpkg-deb patchelf)
    for tool in "${tools[@]}"; do
        have "$tool" || { echo "$tool" && return; }
    done
}

install_from_conda_forge() {
    micromamba create --yes --quiet --root-prefix "$cache/mamba" --prefix "$folder/$1" \
        --override-channels --channel conda-forge "openjdk=$1"
}

# Sid's JDKs need sid's C library, so each gets a copy in lib/debian, and its programs are patched to use that.
install_from_debian() (
    arch=$(dpkg --print-architecture)
    mkdir -p "$folder"
    root=$(mktemp -d "$folder/.unpacking.XXXXXX")
    trap 'rm -rf "$root"' EXIT
    debian_unpack sid "$arch" "$root" "openjdk-$1"-{{jre,jdk}-headless,source} libc6 libstdc++6 libgcc-s1 zlib1g
    unpacked=$root/usr/lib/jvm/java-$1-openjdk-$arch
    # The JDK's own src.zip is a link, which may dangle.
    cp --remove-destination "$(find "$root/usr/lib/jvm" -type f -name src.zip)" "$unpacked/lib/src.zip"
    # The configuration files are links into /etc.
    find "$unpacked" -type l -lname '/*' | while read -r link; do
        file=$root$(readlink "$link")
        if [[ -f $file ]]; then cp --remove-destination "$file" "$link"; fi
    done
    mv "$root"/usr/lib/*-linux-gnu "$unpacked/lib/debian"
    for program in "$unpacked"/bin/* "$unpacked/lib/jspawnhelper"; do
        loader=$(basename "$(patchelf --print-interpreter "$program")")
        patchelf --set-interpreter "$folder/$1/lib/debian/$loader" "$program"
        # Unlike DT_RUNPATH, DT_RPATH also serves the libraries that the program loads.
        patchelf --force-rpath --set-rpath "\$ORIGIN/../lib:\$ORIGIN/../lib/debian" "$program"
    done
    mv "$unpacked" "$folder/$1"
)

homes=()
missing=()
for version; do
    [[ $version =~ ^[0-9]+$ ]] || fail "'$version' is not a JDK version; usage: scripts/jdks.sh [--thorough | VERSION...]"
    if [[ -z $(fetched_jdk "$version") && -z $(lacking_tool "$version") ]]; then
        echo "installing JDK $version into .jdks/$version" >&2
        rm -rf "${folder:?}/$version"
        if ((version <= newest_on_conda_forge)); then
            install_from_conda_forge "$version" >&2
        else
            install_from_debian "$version" >&2
        fi
        [[ -n $(fetched_jdk "$version") ]] || fail "the JDK that was installed into .jdks/$version does not run"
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
        skip "JDK $version" "$(lacking_tool "$version"), which is needed to install it, is not on PATH"
    fi
done
if ((${#homes[@]} == 0)); then
    [[ -n $installed ]] || fail "no JDK found; install one (apt install default-jdk), or put micromamba on PATH"
    homes=("$installed")
fi

IFS=:
echo "${homes[*]}"
