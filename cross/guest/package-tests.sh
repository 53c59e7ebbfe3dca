# shellcheck shell=bash
# The package's life: installation, first rig, upgrade, removal and purge.
# shellcheck source=cross/guest/rig.sh
source rig.sh

apt_get() {
    DEBIAN_FRONTEND=noninteractive apt-get --yes "$@"
}

# The commands under "On a Jetson" in the package's own README.
readme_steps() {
    awk '/^## On a Jetson/ { section = 1 } inside && /^```/ { exit } inside; section && /^```sh/ { inside = 1 }' README.md
}

# Runs a line as the board's owner would: from a home folder that holds the package and a model.
as_owner() {
    echo "\$ $1"
    runuser --login owner --command "$1" </dev/null
}

set_up_owner() {
    useradd --create-home --shell /bin/bash --groups adm owner
    echo 'owner ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/owner
    echo '127.0.0.1 localhost guest' >/etc/hosts
    install --owner owner pitviper.deb /home/owner/pitviper_1_arm64.deb
    install --owner owner best.onnx /home/owner/
}

jetpack_4_is_refused_by_name() {
    trap 'rm /etc/nv_tegra_release' EXIT
    echo '# R32 (release), REVISION: 7.6' >/etc/nv_tegra_release
    refute apt_get install ./pitviper.deb >/tmp/refusal 2>&1
    grep 'this device has JetPack 4' /tmp/refusal
    [[ ! -e /usr/bin/pitviper ]]
}

# As JetPack 5.1, and with no render group.
the_readmes_first_step_installs_the_package() {
    trap 'rm /etc/nv_tegra_release' EXIT
    echo '# R35 (release), REVISION: 4.1' >/etc/nv_tegra_release
    groupdel render
    as_owner "$(readme_steps | head -n 1)"
    [[ $(id -Gn pitviper) == 'pitviper video' ]]
    [[ -z $(dpkg --verify pitviper) ]]
    property_is UnitFileState disabled
}

# Both cameras show squares within squares to align by, and the second is given a thermal camera's name.
the_readmes_other_steps_give_a_calibrated_rig_that_runs() {
    local step
    v4l2-ctl --device "$visible" --set-ctrl test_pattern=4,show_square=1
    v4l2-ctl --device "$infrared" --set-ctrl test_pattern=4,show_square=1
    echo Boson >/run/boson
    mount --bind /run/boson "/sys/class/video4linux/$(basename "$(realpath "$infrared")")/name"

    while read -r step; do
        if [[ $step == 'journalctl -f'* ]]; then
            # It follows the log until it is interrupted.
            as_owner "timeout 20 $step" >/tmp/followed || true
            grep 'pitviper\[' /tmp/followed
        else
            as_owner "$step"
        fi
    done < <(readme_steps | tail -n +2)
    cat "$rig"
    property_is UnitFileState enabled

    echo 'outputs: { stdout: true }' >>"$rig"
    record_messages
    systemctl daemon-reload
    systemctl restart pitviper
    await_message '.mode == "fused" and .alignment != "assumed"'
    systemctl stop pitviper
    property_is Result success
}

an_upgrade_keeps_the_rig_and_its_state() {
    local main second
    main=$(property InvocationID)
    second=$(property InvocationID pitviper@second)
    echo engine >/var/lib/pitviper/kept
    sha256sum "$rig" /etc/pitviper/*.onnx /var/lib/pitviper/kept >/tmp/sums
    groupadd --system render

    apt_get install ./pitviper-next.deb
    dpkg-query --show pitviper | grep +next
    sha256sum --check /tmp/sums
    [[ $(id -Gn pitviper) == *render* ]]
    eventually 60 refute property_is InvocationID "$main"
    eventually 60 refute property_is InvocationID "$second" pitviper@second
    eventually 60 property_is ActiveState active pitviper@second
    await_mode fused
    [[ $(readlink "/proc/$(property MainPID)/exe") == /usr/bin/pitviper ]]
}

removal_stops_the_rigs_and_keeps_their_files() {
    apt_get remove pitviper
    refute pgrep --uid pitviper
    [[ ! -e /usr/bin/pitviper ]]
    sha256sum --check /tmp/sums
}

purging_leaves_only_the_user() {
    rm -r /etc/systemd/system/pitviper.service.d "$messages"
    apt_get purge pitviper
    find /etc /lib/systemd /run /usr/bin /usr/share /var -name '*pitviper*' \
        -not -path '/run/systemd/*' >/tmp/left
    refute grep . /tmp/left
    id pitviper
}
