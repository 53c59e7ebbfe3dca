# shellcheck shell=bash
# The guest's cameras and rig file, and ways to observe the service.

visible=/dev/v4l/by-id/vivid-visible-video-index0
infrared=/dev/v4l/by-id/vivid-infrared-video-index0
rig=/etc/pitviper/rig.yaml
messages=/run/pitviper.jsonl

# Two cameras from the kernel's test driver. They have no serial numbers to be named after.
set_up_cameras() {
    echo vivid >/etc/modules-load.d/vivid.conf
    echo 'options vivid n_devs=2 node_types=1,1 num_inputs=1,1' >/etc/modprobe.d/vivid.conf
    cat >/etc/udev/rules.d/70-vivid.rules <<RULES
SUBSYSTEM=="video4linux", ATTR{name}=="vivid-000-vid-cap", SYMLINK+="${visible#/dev/}"
SUBSYSTEM=="video4linux", ATTR{name}=="vivid-001-vid-cap", SYMLINK+="${infrared#/dev/}"
RULES
    udevadm control --reload
    modprobe vivid
    udevadm settle
}

write_rig() {
    cat >"$rig" <<RIG
name: guest
cameras:
  visible: { source: $visible, format: yuyv, width: 320, height: 180, fps: 5, frozen_s: 0 }
  infrared: { source: $infrared, format: gray16, width: 320, height: 180, fps: 5, frozen_s: 0 }
model:
  path: $(echo /etc/pitviper/*.onnx)
outputs:
  stdout: true
RIG
}

restore_rig() {
    write_rig
    systemctl restart pitviper
}

# Sends the main unit's messages to a file. Nothing else of the packaged unit is changed.
record_messages() {
    mkdir -p /etc/systemd/system/pitviper.service.d
    printf '%s\n' '[Service]' "StandardOutput=append:$messages" StandardError=journal \
        >/etc/systemd/system/pitviper.service.d/messages.conf
}

# Usage: property NAME [UNIT]
property() {
    systemctl show --value --property="$1" "${2:-pitviper}"
}

# Usage: property_is NAME VALUE [UNIT]
property_is() {
    [[ $(property "$1" "${3:-}") == "$2" ]]
}

latest_message_has() {
    [[ $(tail -n 1 "$messages" | jq "$1") == true ]]
}

# Waits for a message, published from now on, for which a jq expression holds.
await_message() {
    : >"$messages"
    eventually 90 latest_message_has "$1"
}

await_mode() {
    await_message ".mode == \"$1\""
}

# Whether the main unit's current run has a journal entry for which a jq expression holds.
logged() {
    [[ $(journalctl --output=json "_SYSTEMD_INVOCATION_ID=$(property InvocationID)" |
        jq --slurp "any($1)") == true ]]
}

# Fails unless the daemon has a camera open, in a format given as its four-character code.
streams() {
    # Other descriptors may close while they are being listed.
    find "/proc/$(property MainPID)/fd" -lname "$(realpath "$1")" >/tmp/open || true
    [[ -s /tmp/open ]]
    v4l2-ctl --device "$1" --get-fmt-video | grep "'$2'"
}
