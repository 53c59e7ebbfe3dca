# shellcheck shell=bash
# The package's life: installation, first rig, upgrade, removal and purge.
# shellcheck source=cross/guest/rig.sh
source rig.sh

apt_get() {
    DEBIAN_FRONTEND=noninteractive apt-get --yes "$@"
}

jetpack_4_is_refused_by_name() {
    trap 'rm /etc/nv_tegra_release' EXIT
    echo '# R32 (release), REVISION: 7.6' >/etc/nv_tegra_release
    refute apt_get install ./pitviper.deb >/tmp/refusal 2>&1
    grep 'this device has JetPack 4' /tmp/refusal
    [[ ! -e /usr/bin/pitviper ]]
}

# As JetPack 5.1, and with no render group.
the_package_installs() {
    trap 'rm /etc/nv_tegra_release' EXIT
    echo '# R35 (release), REVISION: 4.1' >/etc/nv_tegra_release
    groupdel render
    apt_get install ./pitviper.deb
    [[ $(id -Gn pitviper) == 'pitviper video' ]]
    [[ -z $(dpkg --verify pitviper) ]]
    property_is UnitFileState disabled
}

init_writes_a_rig_that_runs() {
    pitviper init
    cat "$rig"
    pitviper check
    echo 'outputs: { stdout: true }' >>"$rig"
    record_messages
    systemctl enable --now pitviper
    await_message '.frames.visible.index > 0'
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
