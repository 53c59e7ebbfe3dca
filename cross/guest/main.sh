#!/bin/bash
# Runs in the guest at each of its two boots. The tests build on one another, in this order.
set -euo pipefail
cd /mnt
exec >>report 2>&1
# shellcheck source=cross/checks.sh
source checks.sh
# shellcheck source=cross/guest/rig.sh
source rig.sh
# shellcheck source=cross/guest/package-tests.sh
source package-tests.sh
# shellcheck source=cross/guest/camera-tests.sh
source camera-tests.sh
# shellcheck source=cross/guest/service-tests.sh
source service-tests.sh
# shellcheck source=cross/guest/argus-tests.sh
source argus-tests.sh
# shellcheck source=cross/guest/alarm-tests.sh
source alarm-tests.sh

trap 'journalctl --no-pager >journal.log; systemctl --force poweroff' EXIT

if [[ ! -e counts ]]; then
    echo "$(uname -srm), $(systemctl --version | head -n 1)"
    set_up_cameras
    set_up_owner
    check jetpack_4_is_refused_by_name
    check the_readmes_first_step_installs_the_package
    check the_units_are_valid
    # Without an installed service, every later test would only wait for its time limit.
    ((failed == 0)) || summarise
    check the_readmes_other_steps_give_a_calibrated_rig_that_runs
    write_rig
    echo "$passed $failed" >counts
    trap - EXIT
    exec systemctl --no-block reboot
fi

read -r passed failed <counts
check the_service_starts_at_boot_as_its_own_user
check yuyv_and_y16_are_captured_through_v4l2
check the_journal_has_structured_fields
check root_records_pairs_from_the_service
check cameras_given_only_a_source_get_their_best_modes
check a_busy_camera_is_found_and_left_as_it_is
check a_missing_mode_is_answered_with_the_real_ones
check one_camera_is_removed_and_returns
check a_missing_camera_is_not_a_hang
check cameras_return_under_other_numbers
check nokhwa_captures
check a_hung_camera_comes_back_in_a_new_process
check a_denied_device_is_named_with_its_group
check a_reload_takes_the_new_rig_file
check a_reload_survives_a_bad_rig_file
check the_watchdog_restarts_a_stopped_process
check a_bad_rig_file_causes_no_restart_loop
check an_alarm_leaves_evidence_and_root_can_disarm_it
check argus_is_waited_for
check a_restart_of_argus_is_survived
check a_wedged_argus_is_restarted_on_request
check argus_is_restarted_only_once_in_five_minutes
check an_instance_has_its_own_rig_file_and_state
check an_upgrade_keeps_the_rig_and_its_state
check removal_stops_the_rigs_and_keeps_their_files
check purging_leaves_only_the_user
summarise
