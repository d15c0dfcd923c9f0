#!/usr/bin/env bash
# Usage: scripts/package.sh [--arch x64|arm64] [FOLDER]
# Makes a tarball that runs on glibc 2.17 and later, in FOLDER or else in target/dist, and prints its path. The tarball
# is for this machine's processor, unless --arch asks for arm64 on x86-64.

arch=
if [[ ${1:-} == --arch && $# -ge 2 ]]; then
    arch=$2
    shift 2
fi
out=${1:+$(realpath -m "$1")}
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

glibc=2.17
out=${out:-$target/dist}
[[ $# -le 1 && ${1:-} != -* ]] || fail "usage: scripts/package.sh [--arch x64|arm64] [FOLDER]"
case $(uname -m)/$arch in
x86_64/ | x86_64/x64) arch=x64 processor=x86_64 sysroot_package=sysroot_linux-64 ;;
aarch64/ | aarch64/arm64 | x86_64/arm64) arch=arm64 processor=aarch64 sysroot_package=sysroot_linux-aarch64 ;;
*) fail "cannot package for ${arch:-this processor} on $(uname -m); jvmprof is built for x64 and arm64" ;;
esac
platform=$processor-unknown-linux-gnu
have cargo || fail "cargo is not on PATH; install Rust with rustup"
have readelf || fail "readelf is not on PATH; install binutils"
[[ $arch != arm64 ]] || prepare_arm_target

sysroot=$cache/sysroot-$arch/$processor-conda-linux-gnu/sysroot
if [[ ! -e $sysroot/usr/lib64/libc.so ]]; then
    have micromamba || fail "micromamba, which fetches glibc $glibc to link against, is not on PATH"
    rm -rf "$cache/sysroot-$arch"
    micromamba create --yes --quiet --root-prefix "$cache/mamba" --prefix "$cache/sysroot-$arch" \
        --override-channels --channel conda-forge "$sysroot_package=$glibc" >&2
fi

# build PROFILE PACKAGE TARGET...: only the last link sees the old glibc, so that build scripts run as usual.
# This machine's libgcc_s refers to its own glibc, as that of the user's machine will.
build() {
    cargo rustc --profile "$1" --locked --target "$platform" --target-dir "$target/package" --package "${@:2}" -- \
        -C "link-arg=--sysroot=$sysroot" -C "link-arg=-B$sysroot/usr/lib64" -L "native=$sysroot/usr/lib64" \
        -C link-arg=-Wl,--allow-shlib-undefined -C link-arg=-Wl,-z,defs
}
built=$target/package/$platform/release
agent=$target/package/$platform/agent/libprofiler.so
build agent jvmprof-agent --lib
JVMPROF_AGENT=$agent build release jvmprof --bin jvmprof

# The version, the completions and the manual page come from a launcher that runs here.
launcher=$built/jvmprof
if [[ $processor != "$(uname -m)" ]]; then
    JVMPROF_AGENT=$agent cargo build --locked --target-dir "$target/package" --package jvmprof
    launcher=$target/package/debug/jvmprof
fi

make_scratch
name=jvmprof-$("$launcher" --version | cut -d' ' -f2)-linux-$arch
tree=$scratch/$name
install -D -t "$tree/bin" "$built/jvmprof" scripts/setup-kernel.sh
install -D -t "$tree/lib" "$agent"
install -D -m 644 -t "$tree/share/doc/jvmprof" LICENSE docs/*
install -D -m 644 -t "$tree/include" api/include/asprof.h
scripts/build-api.sh "$tree/share/java" "$agent" >/dev/null

# generate FILE ARGS...: keeps what the launcher prints.
generate() {
    "$launcher" "${@:2}" | install -D -m 644 /dev/stdin "$tree/share/$1"
}
generate bash-completion/completions/jvmprof completions bash
generate zsh/site-functions/_jvmprof completions zsh
generate fish/vendor_completions.d/jvmprof.fish completions fish
generate man/man1/jvmprof.1 man

for file in bin/jvmprof lib/libprofiler.so; do
    newest=$({ readelf --version-info "$tree/$file" | grep -oP 'GLIBC_\K[\w.]+' && echo "$glibc"; } | sort -V | tail -n 1)
    [[ $newest == "$glibc" ]] || fail "$file needs glibc $newest"
done

mkdir -p "$out"
tar -C "$scratch" --owner=0 --group=0 --mode=go=rX --sort=name -czf "$out/$name.tar.gz" "$name"
echo "$out/$name.tar.gz"
