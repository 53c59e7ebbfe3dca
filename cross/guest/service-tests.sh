# shellcheck shell=bash
# The units: start, journal, reload, restart policy and instances.
# shellcheck source=cross/guest/rig.sh
source rig.sh

the_units_are_valid() {
    local complaints
    complaints=$(systemd-analyze verify --man=no pitviper.service pitviper@any.service \
        pitviper-argus-restart.{path,service} 2>&1)
    refute grep pitviper <<<"$complaints"
    note "$(systemd-analyze security pitviper.service | grep -o 'exposure level.*: [0-9.]* [A-Z]*')"
}

the_service_starts_at_boot_as_its_own_user() {
    local status
    eventually 90 property_is ActiveState active
    property_is NRestarts 0
    status=/proc/$(property MainPID)/status
    grep -P "^Uid:\t$(id -u pitviper)\t" "$status"
    grep -P "^Groups:.*\b$(getent group video | cut -d : -f 3)\b" "$status"
    grep -P '^CapBnd:\t0+$' "$status"
    grep -P '^Seccomp:\t2$' "$status"
    [[ -n $(property StatusText) ]]
    # The unit would go on without a word if this command failed.
    property ExecStartPre | grep 'code=exited ; status=0'
    eventually 60 test -s /var/cache/pitviper/gstreamer-registry.bin
    runuser -u nobody -- pitviper status
}

the_journal_has_structured_fields() {
    logged '(.MESSAGE_ID // "" | test("^[0-9a-f]{32}$")) and .EVENT and .RIG == "guest"'
    logged '.STAGE'
    journalctl --quiet --boot RIG=guest CAMERA=infrared | grep .
}

a_reload_takes_the_new_rig_file() {
    local pid
    pid=$(property MainPID)
    sed -i '/visible:/s/width: 320, height: 180/width: 640, height: 360/' "$rig"
    systemctl reload pitviper
    await_message '.width == 640 and .mode == "fused"'
    eventually 20 property_is ActiveState active
    property_is MainPID "$pid"
}

a_reload_survives_a_bad_rig_file() {
    local pid
    trap write_rig EXIT
    pid=$(property MainPID)
    echo 'camreas: {}' >>"$rig"
    systemctl reload pitviper
    eventually 20 logged '.MESSAGE | contains("camreas")'
    await_mode fused
    eventually 20 property_is ActiveState active
    property_is MainPID "$pid"
}

the_watchdog_restarts_a_stopped_process() {
    local pid
    pid=$(property MainPID)
    kill -STOP "$pid"
    eventually 90 property_is NRestarts 1
    journalctl --boot --unit pitviper | grep 'Watchdog timeout'
    await_mode fused
    refute property_is MainPID "$pid"
}

a_bad_rig_file_causes_no_restart_loop() {
    local invocation
    trap restore_rig EXIT
    echo 'modle: {}' >>"$rig"
    refute systemctl restart pitviper
    invocation=$(property InvocationID)
    # Three times the delay before a restart.
    sleep 15
    property_is ActiveState failed
    property_is ExecMainStatus 78
    property_is InvocationID "$invocation"
    journalctl --boot --unit pitviper | grep modle
}

an_instance_has_its_own_rig_file_and_state() {
    pitviper demo --loop --write /etc/pitviper/demo
    sed -e '/^name:/d' -e 's|path: |&demo/|' -e 's|calibration: |&demo/|' /etc/pitviper/demo/rig.yaml \
        >/etc/pitviper/second.yaml
    echo 'max_fps: 1' >>/etc/pitviper/second.yaml
    systemctl enable --now pitviper@second
    [[ $(stat --format %U /var/lib/pitviper@second) == pitviper ]]
    grep -z '^STATE_DIRECTORY=/var/lib/pitviper@second$' \
        "/proc/$(property MainPID pitviper@second)/environ"
    pitviper status --config /etc/pitviper/second.yaml | grep second
    journalctl --quiet --unit pitviper@second RIG=second | grep .
    await_mode fused
}

# The service has both cameras open, so the pairs can come only through its socket.
root_records_pairs_from_the_service() {
    refute runuser -u nobody -- pitviper record --output /tmp/refused
    pitviper record --output /tmp/pairs --count 1 --duration 1s
    [[ $(jq '.images | length' /tmp/pairs/labels.json) == 1 ]]
    [[ $(pitviper replay --config /tmp/pairs/rig.yaml | jq -r .mode) == fused ]]
    await_mode fused
}
