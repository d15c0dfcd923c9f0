#!/usr/bin/env bash
# Usage: scripts/package.sh [FOLDER]
# Makes a tarball that runs on glibc 2.17 and later, in FOLDER or else in target/dist, and prints its path.

out=${1:+$(realpath -m "$1")}
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

glibc=2.17
out=${out:-$target/dist}
(($# <= 1)) || fail "usage: scripts/package.sh [FOLDER]"
[[ $(uname -m) == x86_64 ]] || fail "jvmprof is built only for x86-64"
have cargo || fail "cargo is not on PATH; install Rust with rustup"
have objdump || fail "objdump is not on PATH; install binutils"

sysroot=$cache/sysroot/x86_64-conda-linux-gnu/sysroot
if [[ ! -e $sysroot/usr/lib64/libc.so ]]; then
    have micromamba || fail "micromamba, which fetches glibc $glibc to link against, is not on PATH"
    rm -rf "$cache/sysroot"
    micromamba create --yes --quiet --root-prefix "$cache/mamba" --prefix "$cache/sysroot" \
        --override-channels --channel conda-forge "sysroot_linux-64=$glibc" >&2
fi

# build PROFILE PACKAGE TARGET...: only the last link sees the old glibc, so that build scripts run as usual.
# This machine's libgcc_s refers to its own glibc, as that of the user's machine will.
build() {
    cargo rustc --profile "$1" --locked --target-dir "$target/package" --package "${@:2}" -- \
        -C "link-arg=--sysroot=$sysroot" -C "link-arg=-B$sysroot/usr/lib64" -L "native=$sysroot/usr/lib64" \
        -C link-arg=-Wl,--allow-shlib-undefined -C link-arg=-Wl,-z,defs
}
built=$target/package/release
agent=$target/package/agent/libprofiler.so
build agent jvmprof-agent --lib
JVMPROF_AGENT=$agent build release jvmprof --bin jvmprof

make_scratch
name=jvmprof-$("$built/jvmprof" --version | cut -d' ' -f2)-linux-x64
tree=$scratch/$name
install -D -t "$tree/bin" "$built/jvmprof" scripts/setup-kernel.sh
install -D -t "$tree/lib" "$agent"
install -D -m 644 -t "$tree/share/doc/jvmprof" LICENSE docs/*
scripts/build-api.sh "$tree/share/java" >/dev/null

# generate FILE ARGS...: keeps what the launcher prints.
generate() {
    "$built/jvmprof" "${@:2}" | install -D -m 644 /dev/stdin "$tree/share/$1"
}
generate bash-completion/completions/jvmprof completions bash
generate zsh/site-functions/_jvmprof completions zsh
generate fish/vendor_completions.d/jvmprof.fish completions fish
generate man/man1/jvmprof.1 man

for file in bin/jvmprof lib/libprofiler.so; do
    newest=$({ objdump -p "$tree/$file" | grep -oP 'GLIBC_\K\S+' && echo "$glibc"; } | sort -V | tail -n 1)
    [[ $newest == "$glibc" ]] || fail "$file needs glibc $newest"
done

mkdir -p "$out"
tar -C "$scratch" --owner=0 --group=0 --mode=go=rX --sort=name -czf "$out/$name.tar.gz" "$name"
echo "$out/$name.tar.gz"
