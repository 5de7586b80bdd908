# What the scripts share: where things are, and getting Debian's packages. Source it.
# shellcheck shell=bash

set -euo pipefail
shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034 # For the scripts that source this.
cache=${NACRE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/nacre}

step() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# Prints the packages of the given groups of packages.txt that are not installed.
missing_packages() {
    local installed
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')

    awk -v groups=" $* " 'index(groups, " " $1 " ") && NF == 2 { print $2 }' \
        "$root/scripts/packages.txt" | grep -vxF "$installed" || true
}

install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        step "This is not Debian: install the likes of scripts/packages.txt yourself"
        return
    fi

    local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "have root run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi

    step "Installing ${missing[*]}"
    "${apt[@]}" update || step "Some package lists are out of date; trying with what there is"
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# once FOLDER COMMAND...: has COMMAND fill FOLDER, unless a run has done so. A run that comes at
# the same time waits, and one that was cut short is done over.
once() {
    local folder=$1
    shift
    [[ -e $folder/.complete ]] && return

    mkdir -p "${folder%/*}"
    (
        flock 9
        [[ -e $folder/.complete ]] && exit
        rm -rf "$folder"
        "$@" >&2
        touch "$folder/.complete"
    ) 9>"$folder.lock"
}

# unpack_debian FOLDER SUITE ARCHITECTURE PACKAGE...: unpacks packages of another release or
# architecture. It uses package lists of its own, so it needs no root and changes nothing else.
unpack_debian() {
    local folder=$1 suite=$2 architecture=$3 work=$1/apt mirror package
    shift 3

    # shellcheck disable=SC2016 # The field is apt's to expand.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    mkdir -p "$work/lists/partial"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
        "${mirror:-http://deb.debian.org/debian} $suite main" >"$work/sources.list"

    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$work/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$work"
        -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
        -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update --error-on=any
    (cd "$work" && "${apt[@]}" download "$@")

    for package in "$work"/*.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
    rm -rf "$work"
}
