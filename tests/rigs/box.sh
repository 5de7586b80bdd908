# A box is a set of namespaces for daemons under test: a network with only loopback, so that
# nothing in it can dial out, and its own /run, /etc, /opt, /var/lib and /var/log, so that it
# changes nothing on the host. Every other path is the host's. Source this after scripts/setup.sh,
# and set `folder` to where the box keeps its files.
# shellcheck shell=bash disable=SC2154

# await WHAT COMMAND...: waits until COMMAND succeeds.
await() {
    local what=$1 deadline=$((SECONDS + 60))
    shift

    until "$@" &>/dev/null; do
        ((SECONDS < deadline)) || die "gave up waiting until $what: $(tail -n 20 "$folder"/*.log)"
        sleep 0.02
    done
}

has_ended() {
    ! grep -qE '^State:\s+[^Z[:space:]]' "/proc/$1/status"
}

# Runs as the first process of the box.
box_init() {
    set -eu
    ip link set lo up
    mount -t tmpfs -o mode=755 run /run
    mount -t tmpfs shm /dev/shm
    mount -t overlay -o "lowerdir=/etc,upperdir=$folder/etc,workdir=$folder/etc.work" etc /etc

    if [[ $tools ]]; then
        mkdir /run/tools
        mount --bind "$tools" /run/tools
    fi

    if [[ $disk ]]; then
        mount -t tmpfs -o "mode=755,size=$disk" lib /var/lib
    else
        mount --bind "$folder/lib" /var/lib
    fi
    mount -t tmpfs log /var/log
    mount -t tmpfs opt /opt
    mount --make-rshared /

    touch "$folder/ready"
    exec catatonit -P
}

# box_up TOOLS DISK: TOOLS is a folder that appears as /run/tools, to every user. With DISK, a size,
# /var/lib is a tmpfs of that size. Either may be empty.
box_up() {
    mkdir -p "$folder"/{etc,etc.work,lib}
    chmod 755 "$folder"

    folder=$folder tools=$1 disk=$2 setsid unshare --net --mount --pid --fork --mount-proc \
        bash -c "$(declare -f box_init); box_init" </dev/null &>"$folder/box.log" &
    await "the box is made" rm "$folder/ready"
    pgrep -P $! >"$folder/box.pid"
}

box_run() {
    nsenter --target "$(<"$folder/box.pid")" --net --mount --pid -- "$@"
}

# box_start NAME COMMAND...: starts a daemon, whose output goes to NAME.log.
box_start() {
    local name=$1
    shift

    # shellcheck disable=SC2016 # It is for the inner shell to expand.
    box_run setsid --fork sh -c 'echo $$ >"$0"; exec "$@"' "$folder/$name.pid" "$@" \
        </dev/null &>>"$folder/$name.log"
}

# box_signal NAME SIGNAL: signals a daemon's process group, since rootless Podman serves from a
# child. The id means something only inside the box.
box_signal() {
    # The program kill, unlike the builtin, takes a small group's id for a signal.
    box_run bash -c "kill -s $2 -- -$(<"$folder/$1.pid")"
}

box_has_ended() {
    ! box_signal "$1" 0
}

# Ending its first process ends every process and mount in it.
box_down() {
    [[ -s $folder/box.pid ]] || return 0

    local first
    first=$(<"$folder/box.pid")
    kill -KILL "$first" 2>/dev/null || true
    await "the box has ended" has_ended "$first"
    rm "$folder/box.pid"
}
