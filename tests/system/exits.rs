//! Exit status 78, after which systemd never restarts the daemon, is only for causes that are sure to recur.

use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::daemon::{Daemon, children};
use crate::support::*;

/// Starts the daemon with an empty state folder, and harms each child that it starts. Returns the log of a start that
/// failed with status 1. A child may finish before it is harmed, and then the start is repeated.
fn start_with_harmed_children(rig: &Rig, harm: impl Fn(Pid)) -> String {
    for _ in 0..20 {
        let _ = std::fs::remove_dir_all(rig.path("state"));
        let mut daemon = Daemon::start(rig);
        while !["serving ", "error: "].iter().any(|word| daemon.log().contains(word)) {
            for child in children(daemon.pid()) {
                harm(Pid::from_raw(child as i32).unwrap());
            }
        }
        if daemon.log().contains("error: ") {
            assert_eq!(daemon.exit(), Some(1), "{}", daemon.log());
            return daemon.log();
        }
    }
    panic!("no child was harmed in time");
}

fn assert_the_next_start_works(rig: &Rig) {
    let mut daemon = Daemon::start(rig);
    daemon.next(|message| !list(&message["detections"]).is_empty());
    daemon.stop();
}

#[test]
fn a_signal_to_the_examining_child_is_not_the_models_fault() {
    for signal in [Signal::TERM, Signal::KILL] {
        let rig = Rig::simulated_looping();
        let log = start_with_harmed_children(&rig, |child| _ = kill_process(child, signal));
        assert!(!log.contains("damaged"), "{log}");
        assert_the_next_start_works(&rig);
    }
}

#[test]
fn a_child_that_runs_out_of_memory_is_not_the_models_fault() {
    let rig = Rig::simulated_looping();
    let no_more_memory = Rlimit { current: Some(1 << 20), maximum: Some(1 << 20) };
    let log = start_with_harmed_children(&rig, |child| _ = prlimit(Some(child), Resource::As, no_more_memory));
    assert!(!log.contains("damaged"), "{log}");
    assert_the_next_start_works(&rig);
}

#[test]
fn a_child_that_crashes_before_it_has_seen_the_model_is_not_the_models_fault() {
    let mut rig = Rig::simulated_once();
    rig.write("worker", "#!/bin/sh\nulimit -c 0\nkill -SEGV $$\n");
    std::fs::set_permissions(rig.path("worker"), PermissionsExt::from_mode(0o755)).unwrap();
    rig.env.push(("PITVIPER_WORKER", rig.path("worker")));
    rig.run("run").fails(1, &["as it started"]);
}

#[test]
fn a_missing_gstreamer_element_is_the_machines_fault() {
    let rig = live_rig(&pipeline("nosuchsource ! videoconvert"), &pipeline(MOVING));
    rig.run("run").fails(1, &["nosuchsource"]);
    assert!(rig.run("check").ok().stdout.contains("nosuchsource"));
}

#[test]
fn a_disk_error_is_the_machines_fault_and_a_missing_file_is_not() {
    let rig = Rig::simulated_once();
    // Reading the start of a process's memory gives EIO.
    rig.edit("simulated.onnx", "/proc/self/mem");
    rig.run("run").fails(1, &["Input/output error"]);
    rig.edit("/proc/self/mem", "absent.onnx");
    rig.run("run").fails(78, &["absent.onnx"]);
}
