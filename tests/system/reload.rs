//! A reload is all or nothing, and refuses what `check` and a start refuse.

use rustix::process::Signal;

use crate::support::daemon::{Daemon, wait_until};
use crate::support::*;

const ZONE: &str = "zones: [{name: everywhere, polygon: [[0, 0], [640, 0], [640, 480], [0, 480]]}]\n";

#[test]
fn a_file_that_check_refuses_changes_nothing_at_all() {
    let rig = Rig::simulated_looping();
    let good = "cameras:\n  visible: {source: 'simulated://', loop: true}\nmodel: {path: simulated.onnx}\n";
    rig.write("rig.yaml", format!("{good}{ZONE}"));
    std::fs::create_dir(rig.path("empty")).unwrap();
    rig.write("damaged.mp4", "not a video");
    rig.write("damaged.onnx", "not a model");
    let mut daemon = Daemon::start(&rig);
    daemon.next(|message| number(&message["occupancy"]["everywhere"]) > 0.0);

    // Each file also renames the zone, which must not happen either.
    let renamed = format!("{good}{}", ZONE.replace("everywhere", "renamed"));
    let mistakes = [
        ("polygon:", "classes: [persom], polygon:", "did you mean `person`"),
        ("simulated://", "empty", "empty"),
        ("simulated://", "damaged.mp4", "damaged.mp4"),
        ("source: 'simulated://', loop: true", "gstreamer: 'videotestsrc ! ! fakesink'", "gstreamer"),
        ("simulated.onnx", "damaged.onnx", "not an ONNX model"),
        ("simulated.onnx}", "simulated.onnx}\nfusion: {mode: model}", "takes one picture"),
    ];
    for (count, (from, to, cause)) in (1..).zip(mistakes) {
        rig.write("rig.yaml", renamed.replace(from, to));
        rig.run("check").fails(78, &[cause]);
        daemon.signal(Signal::HUP);
        wait_until(|| daemon.log(), || daemon.log().matches("error: the reload FAILED").count() == count);
        let status = rig.run("status --json").json();
        assert!(status["problems"]["reload"].as_str().unwrap().contains(cause), "{status}");
        assert_eq!(status["health"]["healthy"], false);
        assert_eq!(status["cameras"]["visible"]["connections"], 1, "{to}");
        daemon.next(|message| number(&message["occupancy"]["everywhere"]) > 0.0);
    }

    rig.write("rig.yaml", renamed);
    daemon.signal(Signal::HUP);
    daemon.logs("the rig file was reloaded");
    assert!(rig.run("status --json").json()["problems"]["reload"].is_null());
    daemon.next(|message| message["occupancy"]["renamed"].is_number());
    daemon.stop();
}

#[test]
fn a_score_that_nothing_reaches_is_a_problem_until_it_is_lowered() {
    let rig = Rig::simulated_looping();
    let camera = "cameras: {visible: {source: 'simulated://', loop: true}}";
    rig.write("rig.yaml", format!("{camera}\nmodel: {{path: simulated.onnx, min_score: 1}}\n"));
    assert!(rig.run("check").ok().stdout.contains("the rig finds nothing"));
    assert!(rig.run("doctor").stdout.contains("the rig finds nothing"));
    let mut daemon = Daemon::start(&rig);
    daemon.logs("the rig finds nothing");
    assert_eq!(rig.run("status --json").json()["health"]["healthy"], false);

    rig.edit("min_score: 1", "min_score: 0.25");
    daemon.signal(Signal::HUP);
    daemon.logs("the problem `min_score` is over");
    daemon.next(|message| !list(&message["detections"]).is_empty());
    daemon.stop();
}
