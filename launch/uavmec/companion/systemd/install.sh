#!/bin/sh
# Installs or upgrades the uavmec agent from this folder, with no network.
#
#   sudo sh install.sh [--python PATH]
#   sh install.sh --prefix DIR     under DIR, to try it: makes no user and starts no service
set -eu
umask 022

fail() { echo "error: $*" >&2; exit 2; }

bundle=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
read -r want_machine want_python < "$bundle/target"
root='' python=python$want_python
while [ $# -gt 0 ]; do
    case $1:${2-} in
        --prefix:?*) mkdir -p -- "$2"; root=$(CDPATH='' cd -- "$2" && pwd) ;;
        --python:?*) python=$2 ;;
        *) fail "usage: install.sh [--python PATH] [--prefix DIR]" ;;
    esac
    shift 2
done
opt=$root/opt/uavmec etc=$root/etc/uavmec units=$root/etc/systemd/system
changed=''

check() {
    [ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "run this with sudo, or try it with --prefix DIR"
    [ "$(uname -m)" = "$want_machine" ] ||
        fail "this bundle is for $want_machine, and this machine is $(uname -m); see deploy --arch"
    have=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null) || have=none
    [ "$have" = "$want_python" ] ||
        fail "this bundle needs Python $want_python. Give its path with --python, or make a" \
            "bundle for another version with deploy --python"
    case $root:$(readlink -f "$(command -v "$python")") in
        :/home/* | :/root/*) fail "the service cannot read home folders; put Python under /opt" ;;
    esac
    (cd "$bundle" && sha256sum --quiet -c SHA256SUMS) || fail "the bundle is damaged; copy it again"
}

# Each release has its own environment, and one link switches over: a failure leaves the old one.
install_software() {
    release=$opt/releases/$({ cat "$bundle/SHA256SUMS"; command -v "$python"; } | sha256sum | cut -c1-12)
    [ "$(readlink "$opt/current")" != "$release" ] || return 0
    rm -rf "$release"
    # Debian's Python has no ensurepip, so pip runs from its own wheel.
    "$python" -m venv --without-pip "$release"
    PIP_CONFIG_FILE=/dev/null "$release/bin/python" -I "$(ls "$bundle"/wheels/pip-*.whl)/pip" \
        --isolated --quiet --disable-pip-version-check \
        install --no-index --no-cache-dir --find-links "$bundle/wheels" uav-mec
    "$release/bin/python" -I -c 'import mavsdk, onnxruntime, zmq'
    sync -f "$release"
    ln -sfn "$release" "$opt/next"
    mv -T "$opt/next" "$opt/current"
    find "$opt/releases" -mindepth 1 -maxdepth 1 ! -name "${release##*/}" -exec rm -rf {} +
    mkdir -p "$root/usr/local/bin"
    ln -sfn "$opt/current/bin/uavmec" "$root/usr/local/bin/uavmec"
    changed=yes
}

# A file edited on the aircraft stays until a bundle brings another version; then it is backed up.
install_settings() {
    mkdir -p "$etc/keys" "$opt/shipped/keys"
    chmod 750 "$etc/keys" "$opt/shipped"
    for file in "$bundle"/etc/* "$bundle"/etc/keys/*; do
        name=${file#"$bundle"/etc/}
        if [ -d "$file" ] || { [ -e "$etc/$name" ] && cmp -s "$file" "$opt/shipped/$name"; }; then
            continue
        fi
        backup=numbered mode=644
        if cmp -s "$etc/$name" "$opt/shipped/$name"; then backup=none; fi
        case $name in keys/*) mode=640 ;; esac
        install --backup=$backup -m $mode "$file" "$etc/$name"
        install -m 600 "$file" "$opt/shipped/$name"
        changed=yes
    done
    mkdir -p "$root/var/lib/uavmec/logs"
}

install_units() {
    mkdir -p "$units"
    under=$(printf %s "$root" | sed 's/[&|\]/\\&/g')
    for unit in uavmec-agent.service uavmec-server.service; do
        if [ -e "$bundle/$unit" ]; then
            sed -E "s|(/opt\|/etc\|/var/lib)/uavmec|$under&|g" "$bundle/$unit" > "$opt/unit"
            cmp -s "$opt/unit" "$units/$unit" || { cp "$opt/unit" "$units/$unit"; changed=yes; }
            rm "$opt/unit"
        elif [ -e "$units/$unit" ]; then
            [ -n "$root" ] || systemctl --quiet disable --now $unit
            rm "$units/$unit"
            changed=yes
        fi
    done
}

start_services() {
    id uavmec >/dev/null 2>&1 ||
        useradd --system --user-group --home-dir /var/lib/uavmec --shell /usr/sbin/nologin uavmec
    usermod --append --groups dialout uavmec
    chgrp -R uavmec "$etc/keys"
    chown -R uavmec:uavmec /var/lib/uavmec
    systemctl daemon-reload
    for unit in "$bundle"/*.service; do
        systemctl --quiet enable "${unit##*/}"
        if [ -n "$changed" ]; then action=restart; else action=start; fi
        systemctl --no-block $action "${unit##*/}"
    done
}

check
install_software
install_settings
install_units
[ -n "$root" ] || start_services
sync -f "$etc"
if [ -n "$changed" ]; then echo "Installed in $opt; the settings are in $etc."; else echo "Already installed."; fi
[ -n "$root" ] || echo "Check it: sudo systemctl stop uavmec-agent && sudo -u uavmec uavmec doctor"
