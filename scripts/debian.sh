# shellcheck shell=bash
# Fetches Debian's packages of any suite and architecture into .cache, and unpacks them without installing them.
# Source common.sh first. The functions run in subshells, and need no privileges.

# debian_apt SUITE ARCH ARGS...: runs apt-get with package lists of its own, and with nothing installed.
debian_apt() (
    state=${cache:?}/debian/$1-$2
    if [[ ! -e $state/apt.conf ]]; then
        mirror=$(apt-get indextargets --format "\$(REPO_URI)" 'Label: Debian' | head -n 1)
        [[ -n $mirror ]] || fail "apt knows no Debian mirror; run apt-get update on a Debian machine"
        mkdir -p "$state"/{lists,archives}/partial "$state/none"
        touch "$state/status"
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >"$state/sources.list"
        cat >"$state/apt.conf" <<END
Dir::Etc::SourceList "$state/sources.list"; Dir::Etc::SourceParts "$state/none"; Dir::Etc::PreferencesParts "$state/none";
Dir::State "$state"; Dir::State::Status "$state/status"; Dir::Cache "$state"; Dir::Cache::PkgCache "pkgcache.bin";
APT::Architecture "$2"; #clear APT::Architectures;
APT::Architectures { "$2"; }; APT::Install-Recommends "false"; APT::Sandbox::User "$(id -un)";
Acquire::Languages "none"; Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false"; Debug::NoLocking "true";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
    fi
    # Sid replaces its packages daily, so older lists name files that are gone.
    if [[ -z $(find "$state" -maxdepth 1 -name updated -mmin -600) ]]; then
        apt-get -qq -c "$state/apt.conf" --error-on=any update >&2 || fail "cannot fetch the package lists of Debian $1"
        touch "$state/updated"
    fi
    apt-get -qq -c "$state/apt.conf" "${@:3}"
)

# debian_closure SUITE ARCH PACKAGE...: prints the packages and all that they depend on.
debian_closure() {
    debian_apt "$1" "$2" install --simulate "${@:3}" | awk '$1 == "Inst" { print $2 }'
}

# debian_unpack SUITE ARCH FOLDER PACKAGE...: unpacks these packages alone into FOLDER.
debian_unpack() (
    mkdir -p "$3" "${cache:?}/debian/packages"
    folder=$(realpath "$3")
    downloads=$(mktemp -d "$cache/debian/packages/XXXXXX")
    trap 'rm -rf "$downloads"' EXIT
    cd "$downloads" || exit
    debian_apt "$1" "$2" download "${@:4}" >&2 || fail "cannot download from Debian $1 for $2: ${*:4}"
    for package in *.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$folder"
    done
)
