# shellcheck shell=bash
# Capture through the kernel's V4L2, and cameras that go away.
# shellcheck source=cross/guest/rig.sh
source rig.sh

yuyv_and_y16_are_captured_through_v4l2() {
    await_message '.mode == "fused" and .width == 320 and .frames.infrared.index > 5'
    streams "$visible" YUYV
    streams "$infrared" 'Y16 '
}

cameras_given_only_a_source_get_their_best_modes() {
    trap restore_rig EXIT
    sed -i 's/, format: .* }/ }/' "$rig"
    systemctl restart pitviper
    await_message '.mode == "fused" and .width == 640 and .height == 480'
    streams "$visible" YUYV
    streams "$infrared" 'Y16 '
    # Its 1280x720 has only half that rate.
    v4l2-ctl --device "$visible" --get-parm | grep 'Frames per second: 25'
}

a_busy_camera_is_found_and_left_as_it_is() {
    await_mode fused
    pitviper init --config /tmp/busy/rig.yaml --model "$(echo /etc/pitviper/*.onnx)"
    grep -A 4 'visible:' /tmp/busy/rig.yaml | grep 'height: 480'
    v4l2-ctl --device "$visible" --get-fmt-video | grep 320/180
}

a_missing_mode_is_answered_with_the_real_ones() {
    trap restore_rig EXIT
    sed -i '/visible:/s/fps: 5/fps: 7/' "$rig"
    systemctl reload pitviper
    eventually 60 logged '.MESSAGE | contains("it has yuyv 320x180 at 1, 2, 4, 5, 10, 12.5")'
}

# The driver can only be unbound from both cameras at once, so here one loses its node and its stream.
one_camera_is_removed_and_returns() {
    local pid device
    await_mode fused
    pid=$(property MainPID)
    device=$(realpath "$infrared")
    mv "$device" /dev/unplugged
    v4l2-ctl --device /dev/unplugged --set-ctrl inject_fatal_streaming_error=1
    await_mode visible_only
    eventually 20 logged '.CAMERA == "infrared" and .PRIORITY <= "4"'

    mv /dev/unplugged "$device"
    SECONDS=0
    await_mode fused
    note "in use again after $SECONDS s"
    property_is MainPID "$pid"
}

a_missing_camera_is_not_a_hang() {
    local pid
    pid=$(property MainPID)
    echo vivid.0 >/sys/bus/platform/drivers/vivid/unbind
    eventually 10 test ! -e "$visible"
    # Longer than the watchdog's limit.
    sleep 40
    property_is MainPID "$pid"
    property_is ActiveState active
}

cameras_return_under_other_numbers() {
    local pid
    pid=$(property MainPID)
    modprobe --remove vivid
    modprobe vivid vid_cap_nr=7,0
    udevadm settle
    SECONDS=0
    await_mode fused
    note "in use again after $SECONDS s"

    # The infrared camera now has the number that the visible one had.
    [[ $(realpath "$infrared") == /dev/video0 ]]
    streams "$visible" YUYV
    streams "$infrared" 'Y16 '
    property_is MainPID "$pid"
}

nokhwa_captures() {
    sed -i '/infrared:/d; s/format: yuyv/&, backend: nokhwa/' "$rig"
    systemctl restart pitviper
    await_message '.mode == "visible_only" and .width == 320 and .frames.visible.index > 5'
    streams "$visible" YUYV
    refute grep libgstvideo4linux2 "/proc/$(property MainPID)/maps"
}

# nokhwa waits for ever for a frame, and its thread keeps the device busy.
a_hung_camera_comes_back_in_a_new_process() {
    trap write_rig EXIT
    v4l2-ctl --device "$visible" --set-ctrl percentage_of_dropped_buffers=100
    eventually 90 property_is NRestarts 1 || true
    v4l2-ctl --device "$visible" --set-ctrl percentage_of_dropped_buffers=0
    journalctl --boot --unit pitviper | grep 'keeps it from being opened again; exiting'
    await_mode visible_only
}

a_denied_device_is_named_with_its_group() {
    local device
    device=$(realpath "$infrared")
    groupadd --system thermal
    chgrp thermal "$device"
    systemctl restart pitviper
    await_mode visible_only
    eventually 20 logged '.CAMERA == "infrared" and (.MESSAGE | test("group.*thermal|thermal.*group"))'

    chgrp video "$device"
    await_mode fused
}
