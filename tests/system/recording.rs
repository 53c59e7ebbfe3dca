//! `record`: which pairs it keeps, from where, and what becomes of the folder.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use image::{DynamicImage, ImageBuffer, Luma};
use rustix::process::Signal;
use serde_json::Value;

use crate::support::daemon::{Daemon, wait_until};
use crate::support::recorded::{self, file_names, read_json};
use crate::support::*;

/// The simulated night begins at about this frame, of 720.
const NIGHTFALL: f64 = 360.0;

/// The folder's labels, after checking that they name exactly its pairs.
#[track_caller]
fn whole_labels(rig: &Rig) -> Value {
    let labels = read_json(rig, "pairs/labels.json");
    let name = |image: &Value| image["file_name"].as_str().unwrap().to_owned();
    let mut named: Vec<String> = list(&labels["images"]).iter().map(name).collect();
    named.sort();
    assert_eq!(named, file_names(rig, "pairs/visible"));
    assert_eq!(named, file_names(rig, "pairs/infrared"));
    for annotation in list(&labels["annotations"]) {
        assert!(list(&labels["images"]).iter().any(|image| image["id"] == annotation["image_id"]), "{annotation}");
    }
    labels
}

/// The simulated rig's model, with these two cameras.
fn rig_with(cameras: &str) -> Rig {
    let rig = Rig::simulated_once();
    rig.write("rig.yaml", format!("model: {{path: simulated.onnx}}\ncameras:\n{cameras}"));
    rig
}

fn test_pattern(pattern: &str, format: &str) -> String {
    let caps = format!("video/x-raw,format={format},width=160,height=120,framerate=15/1");
    format!("gstreamer: 'videotestsrc is-live=true pattern={pattern} ! {caps}', frozen_s: 0, tamper: false")
}

/// Two live cameras that show the same pattern.
fn rig_showing(pattern: &str) -> Rig {
    let camera = test_pattern(pattern, "I420");
    rig_with(&format!("  visible: {{{camera}}}\n  infrared: {{{camera}, sensor: nir}}"))
}

/// The rig's daemon, and a `record` into `pairs` that has begun to take its frames.
fn record_beside_the_daemon(rig: &Rig, options: &str) -> (Daemon, Daemon) {
    let daemon = Daemon::start(rig);
    daemon.in_mode("fused");
    let record = Daemon::spawn(&mut rig.command(&format!("record --output pairs {options}")));
    record.logs("from the running daemon");
    (daemon, record)
}

#[test]
fn the_folder_is_read_as_it_is_by_replay_eval_and_calibrate_and_favours_disagreement() {
    let rig = recorded::simulation(30);
    let labels = whole_labels(&rig);
    assert_eq!(labels["info"]["labels"], "model-labelled");
    let frames: Vec<f64> = list(&labels["images"]).iter().map(|image| number(&image["source_frame"])).collect();
    // By night only the infrared camera finds anything.
    let by_day = frames.iter().filter(|&&frame| frame < NIGHTFALL).count();
    assert!(frames.len() == 30 && (4..=12).contains(&by_day), "{frames:?}");

    // The folder is all that another machine gets.
    for file in ["simulated.onnx", "calibration.yaml"] {
        std::fs::remove_file(rig.path(file)).unwrap();
    }
    let messages = recorded::run(&rig, "replay").lines();
    assert_eq!(messages.len(), 30);
    assert!(messages.iter().all(|message| message["mode"] == "fused" && message["alignment"] == "calibrated"));
    let mut people = messages.iter().flat_map(|message| list(&message["detections"]));
    assert!(people.any(|found| found["max_temperature_c"].as_f64().is_some_and(|heat| (28.0..40.0).contains(&heat))));

    let agreement = recorded::run(&rig, "eval --json").ok();
    assert!(agreement.stderr.contains("model-labelled"), "{}", agreement.stderr);
    let agreement = agreement.json();
    assert!(number(&agreement["fused"]["precision"]) > 95.0);
    // The parts of an object that its tiles show would lower this.
    assert!(number(&agreement["fused"]["recall"]) > 85.0, "{agreement}");
    recorded::correct_labels(&rig);
    let accuracy = recorded::run(&rig, "eval --json --labels corrected.json").json();
    assert_eq!(accuracy["model_labelled"], false);
    assert!(number(&accuracy["fused"]["map50"]) > 85.0, "{accuracy}");

    rig.write("pairs/rig.yaml", rig.read("pairs/rig.yaml").replace("fusion:\n  calibration: calibration.yaml\n", ""));
    recorded::run(&rig, "calibrate --apply --pairs 10").ok();
    assert_eq!(recorded::run(&rig, "replay").lines()[0]["alignment"], "calibrated");
}

#[test]
fn infrared_keeps_every_bit_and_is_stored_cropped_and_upright() {
    let rig = rig_with(
        "  visible: {source: visible}\n  \
         infrared: {source: infrared, crop: [2, 0, 42, 30], rotate: 90, polarity: black_hot, window: [9, 60000]}",
    );
    let mut random = fastrand::Rng::with_seed(1);
    let raw = DynamicImage::from(ImageBuffer::from_fn(44, 30, |_, _| Luma([random.u16(..)])));
    let colours = image::RgbImage::from_fn(60, 80, |_, _| [random.u8(..), random.u8(..), 7].into());
    for camera in ["visible", "infrared"] {
        std::fs::create_dir(rig.path(camera)).unwrap();
    }
    raw.save(rig.path("infrared/yard 1.5.tiff")).unwrap();
    colours.save(rig.path("visible/yard 1.5.bmp")).unwrap();
    rig.run("record --output pairs").ok();

    assert_eq!(image::open(rig.path("pairs/infrared/yard 1.5.png")).unwrap(), raw.crop_imm(2, 0, 40, 30).rotate90());
    assert_eq!(image::open(rig.path("pairs/visible/yard 1.5.png")).unwrap(), colours.into());
    let replaying = rig.read("pairs/rig.yaml");
    assert!(replaying.contains("black_hot") && replaying.contains("60000"), "{replaying}");
    assert_eq!(recorded::run(&rig, "replay").lines().len(), 1);
}

#[test]
fn a_still_scene_gives_one_pair_and_says_so() {
    let rig = rig_showing("checkers-8");
    let outcome = rig.run("record --output pairs --duration 3s --json").ok();
    assert!(outcome.stderr.contains("from the cameras") && outcome.stderr.contains("too little changed"));
    let summary = outcome.json();
    assert_eq!(summary["pairs"], 1);
    assert!(number(&summary["near_repeats"]) >= 1.0, "{summary}");
}

#[test]
fn live_cameras_are_recorded_until_the_count_is_there_and_no_source_is_written_down() {
    let cameras = [test_pattern("ball", "YUY2"), test_pattern("ball", "GRAY16_LE")];
    let rig = rig_with(&format!("  visible: {{{}}}\n  infrared: {{{}}}", cameras[0], cameras[1]));
    rig.run("record --output pairs --count 3").ok();
    assert_eq!(list(&whole_labels(&rig)["images"]).len(), 3);
    let first = &file_names(&rig, "pairs/infrared")[0];
    assert_eq!(image::open(rig.path(&format!("pairs/infrared/{first}"))).unwrap().color(), image::ColorType::L16);
    assert!(!rig.read("pairs/rig.yaml").contains("videotestsrc"));
}

#[test]
fn the_running_daemon_lends_its_frames_goes_on_detecting_and_refuses_other_users() {
    let rig = Rig::simulated_looping();
    let mut daemon = Daemon::start(&rig);
    daemon.in_mode("fused");
    let outcome = rig.run("record --output pairs --count 3").ok();
    assert!(outcome.stderr.contains("from the running daemon"), "{}", outcome.stderr);
    assert_eq!(list(&whole_labels(&rig)["images"]).len(), 3);
    assert!(rig.read("pairs/rig.yaml").contains("kelvin_per_count: 0.01"));
    daemon.in_mode("fused");

    if rustix::process::geteuid().is_root() {
        const NOBODY: u32 = 65_534;
        std::fs::set_permissions(rig.path(""), std::fs::Permissions::from_mode(0o755)).unwrap();
        std::fs::copy(rig.program().get_program(), rig.path("pitviper")).unwrap();
        let mut stranger = Command::new(rig.path("pitviper"));
        stranger.uid(NOBODY).current_dir(rig.path("")).args(["record", "--config", "rig.yaml", "--output", "theirs"]);
        Outcome::of(&mut stranger).fails(1, &["only to root", "sudo"]);
    } else {
        figure("SKIPPED the refusal of another user: needs root");
    }
    daemon.stop();
}

#[test]
fn a_recording_waits_for_a_daemon_that_restarts_and_stops_when_its_cameras_change() {
    let rig = Rig::simulated_looping();
    let (mut daemon, mut record) = record_beside_the_daemon(&rig, "--count 2000 --duration 1h");
    daemon.stop();
    record.logs("the daemon has stopped");

    let before = list(&read_json(&rig, "pairs/labels.json")["images"]).len();
    let mut daemon = Daemon::start(&rig);
    wait_until(|| record.log(), || list(&read_json(&rig, "pairs/labels.json")["images"]).len() > before);
    rig.edit("kelvin_per_count: 0.01", "kelvin_per_count: 0.01\n    flip: vertical");
    rig.run("record --output others").fails(1, &["other camera settings", "reload the daemon"]);
    daemon.signal(Signal::HUP);
    assert_eq!(record.exit(), Some(1));
    assert!(record.log().contains("pairs kept: the daemon runs with other camera settings"), "{}", record.log());
    whole_labels(&rig);
    rig.run("record --output pairs").fails(2, &["other camera settings", "new folder"]);
    rig.run("record --output others --count 1").ok();
    daemon.stop();
}

#[test]
fn a_recording_stops_when_the_daemon_is_given_another_source() {
    let rig = rig_showing("ball");
    let (mut daemon, mut record) = record_beside_the_daemon(&rig, "--duration 1h");
    rig.edit("pattern=ball", "pattern=snow");
    daemon.signal(Signal::HUP);
    assert_eq!(record.exit(), Some(1));
    assert!(record.log().contains("other camera settings"), "{}", record.log());
    daemon.stop();
}

#[test]
fn frames_of_another_shape_than_the_calibrations_are_not_recorded_or_exported_or_judged_in_silence() {
    let rig = recorded::simulation(4);
    rig.resize_pictures("pairs/visible", [640, 360]);
    assert_eq!(recorded::run(&rig, "eval").ok().stderr.matches("another shape").count(), 1);
    recorded::run(&rig, "export --output exported").fails(78, &["another shape"]);
    recorded::run(&rig, "record --output again").fails(78, &["0 pairs kept", "another shape"]);
}

#[test]
fn ctrl_c_in_an_outage_gives_the_report_even_if_the_pairs_are_too_few_to_export() {
    let rig = Rig::simulated_looping();
    let (mut daemon, mut record) = record_beside_the_daemon(&rig, "--count 1 --duration 1h --ultralytics");
    daemon.stop();
    record.logs("the recording waits");
    record.signal(Signal::INT);
    assert_eq!(record.exit(), Some(78));
    assert!(record.log().contains("cannot be exported: 1 labelled pairs are too few"), "{}", record.log());
    assert!(record.stdout().contains("1 pairs"), "{}", record.stdout());
}

#[test]
fn an_interrupted_export_leaves_nothing() {
    let rig = Rig::simulated_once();
    let mut export = Daemon::spawn(&mut rig.command("export --labels labels.json --output above/exported"));
    let files = || std::fs::read_dir(rig.path("above")).map_or(0, Iterator::count);
    wait_until(|| export.log(), || files() > 0);
    export.signal(Signal::INT);
    assert_eq!(export.exit(), Some(1), "{}", export.log());
    assert_eq!(files(), 0);
}

#[test]
fn a_recording_whose_time_ends_in_an_outage_fails_and_keeps_its_pairs() {
    let rig = Rig::simulated_looping();
    // On a busy machine, the rest after the first pair alone takes seconds.
    let (mut daemon, mut record) = record_beside_the_daemon(&rig, "--duration 20s");
    daemon.stop();
    assert_eq!(record.exit(), Some(1));
    assert!(record.log().contains("pairs kept: the daemon has stopped"), "{}", record.log());
    assert!(!list(&whole_labels(&rig)["images"]).is_empty());
}

#[test]
fn ctrl_c_ends_a_recording_with_its_report() {
    let rig = rig_showing("ball");
    let mut command = rig.command("record --output pairs --duration 1h --json");
    let mut record = Daemon::spawn(&mut command);
    record.logs("Ctrl-C");
    record.signal(Signal::INT);
    assert_eq!(record.exit(), Some(0), "{}", record.log());
    let report: Value = serde_json::from_str(&record.stdout()).unwrap();
    assert_eq!(report["pairs"], list(&whole_labels(&rig)["images"]).len());
    assert!(!record.log().contains("record for longer"), "{}", record.log());
}

#[test]
fn frames_beyond_the_end_of_the_other_cameras_recording_are_counted() {
    let rig = rig_with("  visible: {source: visible, fps: 1}\n  infrared: {source: infrared, fps: 1}");
    for (camera, frames) in [("visible", 9), ("infrared", 3)] {
        std::fs::create_dir(rig.path(camera)).unwrap();
        for frame in 0..frames {
            let picture = image::GrayImage::from_fn(64, 48, |x, _| Luma([20 * frame + x as u8]));
            picture.save(rig.path(&format!("{camera}/{frame}.png"))).unwrap();
        }
    }
    let log = rig.run("record --output pairs").ok().stderr;
    assert!(log.contains("ends early, so the other's last 6 frames are left out"), "{log}");
}

#[test]
fn a_later_recording_skips_earlier_pairs_keeps_new_ones_of_the_same_name_and_tells_of_another_model() {
    let rig = rig_with("  visible: {source: visible}\n  infrared: {source: infrared}");
    let record = |grey: u8| {
        for camera in ["visible", "infrared"] {
            std::fs::create_dir_all(rig.path(camera)).unwrap();
            image::GrayImage::from_pixel(64, 48, Luma([grey])).save(rig.path(camera).join("1.png")).unwrap();
        }
        rig.run("record --output pairs --json").ok()
    };
    assert_eq!(record(50).json()["pairs"], 1);
    assert_eq!(record(52).json()["near_repeats"], 1);
    assert!(!record(150).stderr.contains("stays the model"));
    assert_eq!(file_names(&rig, "pairs/visible"), ["1-2.png", "1.png"]);
    whole_labels(&rig);

    rig.write("simulated.onnx", onnx::Net::load(&rig.path("simulated.onnx")).metadata("version", "2").bytes());
    assert!(record(250).stderr.contains("stays the model that this folder began with"));
    rig.write("pairs/model.onnx", std::fs::read(rig.path("simulated.onnx")).unwrap());
    let second_model = "\nfusion: {mode: late, infrared_model: {path: simulated.onnx}}";
    rig.append(second_model);
    let log = record(200).stderr;
    assert!(log.contains("rig.yaml has none") && log.contains("simulated.onnx into this one"), "{log}");
    std::fs::copy(rig.path("simulated.onnx"), rig.path("pairs/simulated.onnx")).unwrap();
    rig.write("pairs/rig.yaml", rig.read("pairs/rig.yaml") + second_model);
    recorded::run(&rig, "check").ok();
    let log = record(200).stderr;
    assert!(!log.contains("infrared_model") && !log.contains("stays the model"), "{log}");
    rig.edit(second_model, "");
    assert!(record(200).stderr.contains("the rig has none"));
    rig.write("pairs/rig.yaml", rig.read("pairs/rig.yaml").replace(second_model, ""));
    assert!(!record(200).stderr.contains("infrared_model"));

    std::fs::remove_file(rig.path("pairs/visible/1.png")).unwrap();
    let summary = record(50).json();
    assert_eq!([&summary["pairs"], &summary["earlier_pairs"]], [1, 3]);
}

#[test]
fn a_pair_that_has_lost_a_picture_is_not_judged_in_silence() {
    let rig = recorded::simulation(4);
    std::fs::remove_file(rig.path("pairs/visible").join(&file_names(&rig, "pairs/visible")[1])).unwrap();
    let log = recorded::run(&rig, "eval --full-curve --model simulated.onnx").ok().stderr;
    assert_eq!(log.matches("1 labelled pictures lack one camera's frame").count(), 1, "{log}");
}

#[test]
fn a_score_that_nothing_reaches_is_named_by_record_and_eval() {
    let rig = recorded::simulation(4);
    rig.write(
        "pairs/rig.yaml",
        rig.read("pairs/rig.yaml").replace("path: model.onnx", "path: model.onnx\n  min_score: 1"),
    );
    for command in ["eval", "record --output again"] {
        assert!(recorded::run(&rig, command).ok().stderr.contains("the rig finds nothing"), "{command}");
    }
}

#[test]
fn the_size_limit_holds_and_the_pairs_still_span_the_recording() {
    let rig = Rig::simulated_once();
    rig.run("record --output pairs --max-mb 4").ok();
    let size_of = |camera: &str| -> u64 {
        let files = std::fs::read_dir(rig.path("pairs").join(camera)).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
    };
    assert!(((3 << 20)..=(4 << 20)).contains(&(size_of("visible") + size_of("infrared"))));
    let labels = whole_labels(&rig);
    let frames: Vec<f64> = list(&labels["images"]).iter().map(|image| number(&image["source_frame"])).collect();
    assert!(frames[0] < NIGHTFALL && frames[frames.len() - 1] > 600.0, "{frames:?}");
}

#[test]
fn a_killed_recording_is_usable_and_a_later_one_adds_to_it_without_undoing_a_correction() {
    let rig = Rig::simulated_once();
    let mut killed = Daemon::spawn(&mut rig.command("record --output pairs"));
    let has_pairs = || rig.path("pairs/visible").exists() && file_names(&rig, "pairs/visible").len() >= 4;
    wait_until(|| killed.log(), has_pairs);
    killed.signal(Signal::KILL);
    killed.exit();
    recorded::run(&rig, "replay").ok();

    let mut labels = read_json(&rig, "pairs/labels.json");
    labels["images"][0]["checked"] = true.into();
    rig.write("pairs/labels.json", labels.to_string());
    let summary = rig.run("record --output pairs --count 2 --json").json();
    let earlier = list(&labels["images"]);
    assert_eq!(summary["earlier_pairs"], earlier.len());
    let all = read_json(&rig, "pairs/labels.json");
    assert_eq!(list(&all["images"]).len(), earlier.len() + 2);
    assert!(list(&all["images"]).starts_with(earlier));

    rig.edit("kelvin_per_count: 0.01", "kelvin_per_count: 0.0101");
    rig.run("record --output pairs").fails(2, &["other camera settings", "new folder"]);
    assert_eq!(read_json(&rig, "pairs/labels.json"), all);
}

#[test]
fn what_cannot_be_recorded_is_refused_before_anything_is_written() {
    let rig = Rig::simulated_once();
    rig.write("notes/labels.json", "{}");
    rig.run("record --output notes").fails(2, &["not empty", "new folder"]);
    rig.run("record --output rig.yaml").fails(2, &["new folder"]);
    assert_eq!(file_names(&rig, "notes"), ["labels.json"]);
    rig.run("record --output pairs --duration 10").fails(2, &["90s"]);
    rig_with("  visible: {source: 'simulated://'}").run("record --output pairs").fails(78, &["both a visible and an"]);
    assert!(!rig.path("pairs").exists());
}

#[test]
fn cvat_and_label_studio_take_the_labels_and_their_exports_come_back() {
    let rig = recorded::simulation(12);
    let Some(mut tools) = recorded::script(&rig, "PITVIPER_TEST_LABELLING", "tests/reference/labelling_tools.py")
    else {
        return;
    };
    let exports = Outcome::of(tools.arg("pairs")).ok().stdout;
    let own = recorded::run(&rig, "eval --json").json();
    let exports: Vec<&str> = exports.lines().filter_map(|line| line.strip_prefix("EXPORT ")).collect();
    assert_eq!(exports.len(), 4);
    for export in exports {
        let back = recorded::run(&rig, &format!("eval --json --labels {export}")).json();
        assert_eq!(back["pictures"], 12, "{export}");
        assert_eq!(back["model_labelled"], false, "{export}");
        assert!((number(&back["fused"]["map"]) - number(&own["fused"]["map"])).abs() < 0.5, "{export}: {back}");
    }
}
