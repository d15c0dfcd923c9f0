#!/usr/bin/env bash
# Usage: scripts/guest.sh [--kernel arm64|arm64-16k|amd64|amd64-5.10] [--cpus N] [--with PACKAGES] COMMAND...
# Boots Debian sid under QEMU's emulation, runs COMMAND there as root, and exits with its status. The guest has no
# network, and forgets its changes. It sees this checkout at the same path, and gets JVMPROF_GUEST=1 and the caller's
# JVMPROF_*, RUST_* and CARGO_TARGET_DIR variables. PACKAGES are more of sid's packages, separated by commas.

# shellcheck disable=SC2317 # Some functions are called by name.

caller=$PWD
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=scripts/debian.sh
source scripts/debian.sh

usage="usage: scripts/guest.sh [--kernel arm64|arm64-16k|amd64|amd64-5.10] [--cpus N] [--with PACKAGES] COMMAND..."
ARM_TIMER_HZ=62500000
# An emulated Arm guest's clocks run this many times slower than real ones, so that it seems as fast as a real machine.
# Otherwise one sample would take longer than the shortest interval.
ARM_SLOWDOWN=${JVMPROF_SLOWDOWN:-6}
kernel=arm64
cpus=2
packages=(base-files base-passwd bash busybox-static coreutils dash findutils grep gzip hostname kmod libc-bin mount
    procps sed tar util-linux)
while [[ ${1:-} == --* ]]; do
    (($# > 2)) || fail "$usage"
    case $1 in
    --kernel) kernel=$2 ;;
    --cpus) cpus=$2 ;;
    --with) IFS=, read -ra more <<<"$2" && packages+=("${more[@]}") ;;
    *) fail "$usage" ;;
    esac
    shift 2
done
(($# > 0)) || fail "$usage"

guests=$(realpath -m "$cache/guests")
mkdir -p "$guests"
arch=${kernel%%-*}
case $kernel in
arm64 | arm64-16k | amd64) kernel_suite=sid kernel_package=linux-image-$kernel ;;
amd64-5.10) kernel_suite=bullseye kernel_package=linux-image-amd64 ;;
*) fail "$usage" ;;
esac
case $kernel in
arm64) qemu=(qemu-system-aarch64 -cpu "neoverse-n1,cntfrq=$ARM_TIMER_HZ") ;;
# This processor also signs return addresses and checks branch targets, which is slower to emulate.
arm64-16k) qemu=(qemu-system-aarch64 -cpu "max,pauth-impdef=on,sve=off,sme=off,cntfrq=$ARM_TIMER_HZ") ;;
# An x86-64 guest's clock counts instructions, one a nanosecond, so the host's load does not show in it. Before QEMU 8.1
# that mode starves every processor but the first, so these guests run in sid's QEMU, with sid's libraries.
amd64*)
    libraries=$guests/qemu/usr/lib/x86_64-linux-gnu console=ttyS0
    qemu=("$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$guests/qemu/usr/bin/qemu-system-x86_64")
    qemu+=(-L "$guests/qemu/usr/share/qemu" -L "$guests/qemu/usr/share/seabios" -M q35 -cpu Westmere -icount shift=0)
    ;;
esac
[[ $arch != arm64 ]] || qemu+=(-M "virt,gic-version=3,dtb-randomness=off") console=ttyAMA0
qemu+=(-accel "tcg,tb-size=1024" -smp "$cpus" -m 5G -nodefaults -nic none -display none -no-reboot)
PATH=$PATH:/usr/sbin:/sbin
tools=(cpio depmod mke2fs xz)
[[ $arch != arm64 ]] || tools+=(qemu-system-aarch64 fdtput)
for tool in "${tools[@]}"; do
    have "$tool" || fail "$tool is not on PATH; install qemu-system-arm, cpio, kmod, device-tree-compiler, e2fsprogs and xz-utils"
done

# once PATH FUNCTION: makes PATH with FUNCTION unless it exists. An interrupted attempt leaves nothing at PATH.
once() (
    flock 9
    [[ -e $1 ]] && exit
    rm -rf "$1.partial"
    "$2" "$1.partial"
    mv "$1.partial" "$1"
) 9>"$1.lock"

make_qemu() {
    echo "fetching QEMU from Debian sid" >&2
    local all
    mapfile -t all < <(debian_closure sid amd64 qemu-system-x86)
    ((${#all[@]} > 0)) || fail "Debian sid cannot install qemu-system-x86"
    debian_unpack sid amd64 "$1" "${all[@]}"
}

# Makes a folder with the kernel, its modules, and an initramfs that mounts the root and the shared folders.
make_kernel() {
    echo "fetching the kernel $kernel from Debian $kernel_suite" >&2
    local parts release module initramfs=$1/initramfs
    mapfile -t parts < <(debian_closure "$kernel_suite" "$arch" "$kernel_package" | grep -E '^linux-(base|binary|image|modules)-[0-9]')
    ((${#parts[@]} > 0)) || fail "Debian $kernel_suite has no $kernel_package"
    mkdir -p "$1/usr/lib" "$initramfs/modules"
    ln -s usr/lib "$1/lib"
    debian_unpack "$kernel_suite" "$arch" "$1" "${parts[@]}"
    release=$(ls "$1/lib/modules")
    cp "$(find "$1" -type f -name 'vmlinuz*' -print -quit)" "$1/vmlinuz"
    depmod --basedir "$1" "$release"

    debian_unpack sid "$arch" "$initramfs" busybox-static
    modprobe --dirname "$1" --set-version "$release" --show-depends --all virtio_pci virtio_blk crc32c ext4 9pnet_virtio 9p \
        2>/dev/null | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >"$1/boot-modules" || true
    while read -r module; do
        xz --decompress --stdout --force "$module" >"$initramfs/modules/${module##*/}.ko"
        echo "${module##*/}.ko" >>"$initramfs/modules/order"
    done <"$1/boot-modules"
    cat >"$initramfs/init" <<'END'
#!/usr/bin/busybox sh
while read -r module; do busybox insmod "/modules/$module"; done </modules/order
busybox mkdir -p /dev /root
busybox mount -t devtmpfs dev /dev
busybox mount -t ext4 -o nobarrier /dev/vda /root
busybox mkdir -p /root/guest
busybox mount -t 9p -o trans=virtio,version=9p2000.L job /root/guest
exec busybox switch_root /root /bin/bash /guest/init.sh
END
    chmod +x "$initramfs/init"
    (cd "$initramfs" && find . | cpio --quiet --create --format=newc --owner=0:0) >"$1/initrd"
}

# Makes the root file system's image. No package's scripts run, so this does the little that they would.
make_root() {
    echo "fetching Debian sid for $arch" >&2
    local tree=$1.tree all
    rm -rf "$tree"
    mkdir -p "$tree"/usr/{bin,sbin,lib,lib64}
    ln -s usr/bin usr/sbin usr/lib usr/lib64 "$tree"
    mapfile -t all < <(debian_closure sid "$arch" "${packages[@]}")
    ((${#all[@]} > 0)) || fail "Debian sid cannot install these for $arch: ${packages[*]}"
    debian_unpack sid "$arch" "$tree" "${all[@]}"
    cp "$tree/usr/share/base-passwd/passwd.master" "$tree/etc/passwd"
    cp "$tree/usr/share/base-passwd/group.master" "$tree/etc/group"
    echo "127.0.0.1 localhost guest" >"$tree/etc/hosts"
    ln -sf mawk "$tree/usr/bin/awk"
    ln -sf gcc "$tree/usr/bin/cc"
    ln -sf g++ "$tree/usr/bin/c++"
    chmod 1777 "$tree/tmp" "$tree/var/tmp"
    mke2fs -q -t ext4 -O ^has_journal -d "$tree" "$1" 12G >/dev/null
    rm -rf "$tree"
}

# share TAG FOLDER: offers a folder to the guest.
share() {
    qemu+=(-virtfs "local,path=${2//,/,,},mount_tag=$1,security_model=none,multidevs=remap")
}

# mount_shared FOLDER [PATH]: shares a folder, and prints the commands that mount it at PATH, or else at its own path.
mount_shared() {
    local tag=folder${#qemu[@]}
    share "$tag" "$1"
    printf 'mkdir -p %q; mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=loose %s %q\n' "${2:-$1}" "$tag" "${2:-$1}"
}

# Prints the script that is the guest's process 1.
print_init() {
    cat <<'END'
export PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 JVMPROF_GUEST=1
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tracefs trace /sys/kernel/tracing
mkdir /dev/pts /dev/shm
mount -t devpts -o ptmxmode=666 pts /dev/pts
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
for stream in 0:stdin 1:stdout 2:stderr; do ln -s "fd/${stream%:*}" "/dev/${stream#*:}"; done
busybox hostname guest
busybox ip link set lo up
END
    # The tests expect upstream's default, and a kernel that does not throttle counters because emulation is slow.
    [[ $arch != arm64 ]] || echo "sysctl -q kernel.perf_event_paranoid=2 kernel.perf_cpu_time_max_percent=0"
    local folder name
    mount_shared "$guests/$kernel/usr/lib/modules" /usr/lib/modules
    mount_shared "$PWD"
    for folder in "$cache" "$target" "$PWD/.jdks"; do
        folder=$(realpath -m "$folder")
        [[ ! -d $folder || $folder == "$PWD"/* ]] || mount_shared "$folder"
    done
    for name in "${!JVMPROF_@}" "${!RUST_@}" "${!CARGO_TARGET_DIR@}"; do
        printf 'export %s=%q\n' "$name" "${!name}"
    done
    # A shell ignores SIGINT and SIGQUIT in the commands that it runs in the background, so this one is not.
    printf 'cd %q || cd %q; %s </dev/null > >(cat >/guest/output) 2>&1\n' "$caller" "$PWD" "${*@Q}"
    echo 'echo $? >/guest/status; pkill -9 -v -x "cat|bash"; wait $!; sync; busybox poweroff -f'
}

root=$guests/root-$arch-$(printf '%s\n' "${packages[@]}" | sort -u | sha256sum | cut -c1-12)
[[ $arch != amd64 ]] || once "$guests/qemu" make_qemu
once "$guests/$kernel" make_kernel
once "$root" make_root

make_scratch
if [[ $arch == arm64 ]]; then
    "${qemu[@]}" -M "dumpdtb=$scratch/machine.dtb" 2>/dev/null
    fdtput --type u "$scratch/machine.dtb" /timer clock-frequency $((ARM_TIMER_HZ * ARM_SLOWDOWN))
    qemu+=(-dtb "$scratch/machine.dtb")
fi
share job "$scratch"
print_init "$@" >"$scratch/init.sh"
touch "$scratch/output"
TMPDIR=$scratch "${qemu[@]}" -serial "file:$scratch/console" -device virtio-rng-pci -drive "file=$root,format=raw,if=virtio,snapshot=on" \
    -kernel "$guests/$kernel/vmlinuz" -initrd "$guests/$kernel/initrd" \
    -append "console=$console quiet no_timer_check panic=-1 mitigations=off init_on_alloc=0" &
emulator=$!
trap 'kill "$emulator"' INT TERM
tail --pid="$emulator" --sleep-interval=0.2 --lines=+1 --follow "$scratch/output" &
wait "$emulator" || fail "QEMU failed"
wait
[[ -s $scratch/status ]] || fail "the guest stopped before the command ended. Its console: $(tail -n 30 "$scratch/console")"
status=$(<"$scratch/status")
rm -rf "$scratch"
trap - EXIT
exit "$status"
