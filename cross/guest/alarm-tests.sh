# shellcheck shell=bash
# Alarms inside the service's sandbox: evidence, RTSP, and the commands that share the state folder.
# shellcheck source=cross/guest/rig.sh
source rig.sh

has_a_clip() {
    [[ $(pitviper alarms --json | jq 'any(.clip and .snapshot)') == true ]]
}

# The brightest bar of the test camera, at three quarters of the range, reads as about 70 °C.
an_alarm_leaves_evidence_and_root_can_disarm_it() {
    trap restore_rig EXIT
    cat >"$rig" <<RIG
name: guest
cameras:
  infrared: { source: $infrared, format: gray16, width: 320, height: 180, fps: 1, frozen_s: 0, kelvin_per_count: 0.007 }
alarms: [{ name: hot, above_c: 0 }]
outputs: { stdout: true, rtsp: true }
RIG
    systemctl restart pitviper
    eventually 180 has_a_clip
    logged '.EVENT == "alarm" and .ALARM == "hot" and .ALARM_STATE == "start"'
    { printf 'DESCRIBE rtsp://127.0.0.1:8554/infrared RTSP/1.0\r\nCSeq: 1\r\n\r\n' && sleep 25; } |
        socat - TCP:127.0.0.1:8554 | grep -a H264/90000

    refute runuser -u nobody -- pitviper disarm
    pitviper disarm
    eventually 30 logged '.ALARM_STATE == "end"'
    systemctl restart pitviper
    [[ $(pitviper status --json | jq -r .alarms.arming) == disarmed ]]
    pitviper arm --schedule
}
