# shellcheck shell=bash
# A CSI camera under systemd, through the stand-ins for NVIDIA's plugins and for nvargus-daemon.
# shellcheck source=cross/guest/rig.sh
source rig.sh

# The stand-in for Argus tells each client its modes, and keeps the connection open.
set_up_argus() {
    cp stand-in/nvidia/*.so /usr/lib/aarch64-linux-gnu/gstreamer-1.0/
    cat >/run/systemd/system/nvargus-daemon.service <<UNIT
[Service]
ExecStart=/usr/bin/socat UNIX-LISTEN:/tmp/argus_socket,fork,mode=777,unlink-early,unlink-close=0 \\
    "SYSTEM:echo 1280x720@30; exec cat"
UNIT
    systemctl daemon-reload
}

argus_is_waited_for() {
    local pid
    set_up_argus
    sed -i "s|source: $visible, format: yuyv|source: 'csi://0'|" "$rig"
    systemctl restart pitviper
    pid=$(property MainPID)
    await_mode infrared_only
    eventually 30 logged '.CAMERA == "visible" and (.MESSAGE | contains("nvargus-daemon does not answer"))'
    refute grep libgstnvarguscamerasrc "/proc/$pid/maps"

    systemctl start nvargus-daemon
    await_mode fused
    property_is MainPID "$pid"
    # What the plugin prints is in the journal, and not among the messages.
    eventually 20 logged '.MESSAGE | contains("GST_ARGUS")'
}

a_restart_of_argus_is_survived() {
    systemctl restart nvargus-daemon
    SECONDS=0
    eventually 60 property_is NRestarts 1
    await_mode fused
    note "in use again after $SECONDS s"
}

a_wedged_argus_is_restarted_on_request() {
    local wedged
    trap restore_rig EXIT
    wedged=$(property InvocationID nvargus-daemon)
    property_is ActiveState inactive pitviper-argus-restart.path
    systemctl enable --now pitviper-argus-restart.path

    # Argus drops its clients, and goes on listening.
    pkill --parent "$(property MainPID nvargus-daemon)"
    eventually 90 refute property_is InvocationID "$wedged" nvargus-daemon
    eventually 60 property_is NRestarts 2
    await_mode fused
}

argus_is_restarted_only_once_in_five_minutes() {
    local running
    running=$(property InvocationID nvargus-daemon)
    runuser -u pitviper -- touch /run/pitviper/argus-wedged
    sleep 10
    property_is InvocationID "$running" nvargus-daemon

    # Ends the pause early: the report that was made during it must not be lost.
    kill "$(pgrep --parent "$(property MainPID pitviper-argus-restart)" sleep)"
    eventually 30 refute property_is InvocationID "$running" nvargus-daemon
}
