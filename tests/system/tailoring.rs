//! A model is cut at its heads and takes its frames' shape, finds what it found before, or runs as exported and says why.

use std::path::Path;

use image::imageops::{self, FilterType};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::families::square_rig;
use crate::support::daemon::{Daemon, wait_until};
use crate::support::families::{self, Export};
use crate::support::onnx::*;
use crate::support::*;

fn shared(data: &Path, name: &str) -> Net {
    Net::load(&data.join(format!("models/{name}.onnx")))
}

fn tailoring(rig: &Rig) -> Value {
    rig.run("check --json").json()["models"][0]["tailoring"].clone()
}

/// The input size for each camera.
fn inputs(rig: &Rig) -> Value {
    list(&tailoring(rig)["networks"]).iter().map(|network| network["size"].clone()).collect()
}

/// The rig's messages, and then those with `tailor: false`.
fn tailored_and_exported(rig: &Rig) -> [Vec<Value>; 2] {
    let tailored = rig.replay();
    rig.edit("backend: cpu", "tailor: false, backend: cpu");
    let exported = rig.replay();
    rig.edit("tailor: false, ", "");
    [tailored, exported]
}

/// A square frame leaves the input as it is, so the cut alone is compared. Other frames lose their padding, which the
/// model's outermost cells saw.
#[track_caller]
fn assert_tailored(data: &Path, net: &Net, settings: &str, maps: usize, input: [u32; 2]) {
    let square = square_rig(data, net, settings);
    let [tailored, exported] = tailored_and_exported(&square);
    assert_eq!(list(&tailoring(&square)["networks"][0]["outputs"]).len(), maps);
    assert_eq!(agreement(&tailored, &exported, 0.98), 1.0);

    let wide = Rig::of_pictures(data, &net.bytes(), settings);
    assert_eq!(inputs(&wide), json!([input]));
    let [mut tailored, mut exported] = tailored_and_exported(&wide);
    let all = [tailored.clone(), exported.clone()];
    for message in tailored.iter_mut().chain(&mut exported) {
        message["detections"].as_array_mut().unwrap().retain(|object| number(&object["score"]) >= 0.45);
    }
    assert!(found_in(&tailored, &all[1], 0.7) >= 0.9 && found_in(&exported, &all[0], 0.7) >= 0.9);
}

#[test]
fn yolov5() {
    let Some(data) = data() else { return };
    assert_tailored(&data, &shared(&data, "yolov5n"), "", 3, [640, 512]);
}

#[test]
fn without_its_padding_a_model_finds_the_same_boxes() {
    let Some(data) = data() else { return };
    let rig = Rig::msrs(&data, 30, &format!("model: {{path: {}/models/yolov5n.onnx, backend: cpu}}", data.display()));
    rig.edit("  infrared: {source: infrared}\n", "");
    let [tailored, exported] = tailored_and_exported(&rig);
    let share = agreement(&tailored, &exported, 0.85);
    figure(format_args!("tailored yolov5n: {:.1}% agree with the exported graph", 100.0 * share));
    assert!(share >= 0.95);
}

#[test]
fn yolov5_in_deepstreams_form() {
    let Some(data) = data() else { return };
    assert_tailored(&data, &families::deepstream(&data), "", 3, [640, 512]);
}

#[test]
fn yolov7() {
    let Some(data) = data() else { return };
    assert_tailored(&data, &families::yolov7(&data), "", 3, [640, 512]);
}

#[test]
fn yolov8() {
    let Some(data) = data() else { return };
    let fed = "input: {channel_order: bgr, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}";
    assert_tailored(&data, &families::yolov8(&data), fed, 6, [320, 256]);
}

#[test]
fn yolox() {
    let Some(data) = data() else { return };
    assert_tailored(&data, &shared(&data, "yolox_nano"), "", 9, [416, 320]);
}

#[test]
fn a_model_that_cannot_be_tailored_runs_as_exported_and_says_why() {
    let Some(data) = data() else { return };
    let mut export = Export::plain(&data);
    let roots = export.net.op("Sqrt", &[&export.parts.scores], &[]);
    let boxes = export.parts.boxes.clone();
    let mut reordered = Export::plain(&data);
    let first_class = reordered.net.slice(&reordered.parts.scores, 2, 0..1);
    let other_classes = reordered.net.slice(&reordered.parts.scores, 2, 1..80);
    let cases = [
        (reordered.joined(&[&boxes, &other_classes, &first_class]).bytes(), "not decoded from its last convolutions"),
        (export.joined(&[&boxes, &roots]).bytes(), "not decoded from its last convolutions"),
        (third_party(&data, "deimv2_atto"), "chooses its own detections"),
    ];
    for (model, why) in cases {
        let rig = Rig::of_pictures(&data, &model, "");
        let outcome = rig.run("replay").ok();
        assert!(outcome.stderr.contains("runs as exported") && outcome.stderr.contains(why), "{}", outcome.stderr);
        assert!(rig.inspect(&[]).ok().stdout.contains(why));
        rig.edit("backend: cpu", "tailor: false, backend: cpu");
        assert_eq!(agreement(&outcome.lines(), &rig.replay(), 0.999), 1.0);
    }
}

/// No drawn scene has a truck in it, so only made-up values can show what the graph does to a truck's score.
#[test]
fn a_graph_that_changes_one_classs_score_runs_as_exported() {
    const TRUCK: i64 = 7;
    let Some(data) = data() else { return };
    for (operator, for_trucks) in [("Mul", 0.0), ("Mul", 0.9), ("Min", 0.6)] {
        let mut export = Export::plain(&data);
        let operands = export.net.floats(&[80], (0..80).map(|class| if class == TRUCK { for_trucks } else { 1.0 }));
        let classes = export.net.op(operator, &[&export.parts.classes, &operands], &[]);
        let parts = export.parts.clone();
        let rig = Rig::of_pictures(&data, &export.joined(&[&parts.boxes, &parts.objectness, &classes]).bytes(), "");
        assert_eq!(tailoring(&rig)["tailored"], false, "{operator} {for_trucks}");
    }
}

#[test]
fn deepstreams_form_with_fewer_classes_than_are_assumed() {
    let Some(data) = data() else { return };
    assert_tailored(&data, &Net::load(&data.join("third-party/deepstream_v5_1class.onnx")), "", 3, [640, 512]);
}

/// Its cells are turned in memory and back by stored shapes, which no other size suits.
#[test]
fn a_graph_that_only_runs_at_its_own_size_is_cut_and_keeps_it() {
    let Some(data) = data() else { return };
    let mut net = shared(&data, "yolov5n");
    net.graph().input.clear();
    net.input("picture", HALF, &[1, 3, 640, 640]);
    let strips = net.reshape("picture", &[1, 3, 64, 6400, 1]);
    let shape = net.ints(&[1, 3, 640, 640]);
    net.named("Reshape", &[&strips, &shape], &[], &["images"]);
    let rig = Rig::of_pictures(&data, &net.bytes(), "");
    assert_eq!(inputs(&rig), json!([[640, 640]]));
    assert!(rig.run("check").ok().stdout.contains("keeps its size, because the graph's layers do not run at 640x512"));
    let [tailored, exported] = tailored_and_exported(&rig);
    assert_eq!(agreement(&tailored, &exported, 0.98), 1.0);
}

/// It turns a square picture and turns it back. Any other comes out in the right shape, with its pixels mixed up.
#[test]
fn a_graph_that_runs_wrongly_at_another_size_keeps_its_own() {
    let Some(data) = data() else { return };
    let mut net = shared(&data, "yolov5n");
    net.graph().input.clear();
    net.input("picture", HALF, &[1, 3, 640, 640]);
    let turned = net.transpose("picture", &[0, 1, 3, 2]);
    let turned = net.reshape(&turned, &[1, 3, 640, 640]);
    let back = net.transpose(&turned, &[0, 1, 3, 2]);
    let shape = net.ints(&[1, 3, 640, 640]);
    net.named("Reshape", &[&back, &shape], &[], &["images"]);
    let rig = Rig::of_pictures(&data, &net.bytes(), "");
    assert_eq!(inputs(&rig), json!([[640, 640]]));
    assert!(rig.run("check").ok().stdout.contains("at 640x512 the graph gives other values for the same pixels"));
}

#[test]
fn the_rig_file_keeps_the_size_or_the_whole_graph() {
    let Some(data) = data() else { return };
    let rig = Rig::of_pictures(&data, &shared(&data, "yolox_nano").bytes(), "input: {size: [416, 416]}");
    assert_eq!(inputs(&rig), json!([[416, 416]]));
    rig.edit("input: {size: [416, 416]}", "tailor: false");
    assert_eq!(tailoring(&rig), json!({"tailored": false, "why": "the rig file says `tailor: false`"}));
}

#[test]
fn inspect_shows_what_is_done_for_a_picture() {
    let Some(data) = data() else { return };
    let rig = Rig::of_pictures(&data, &shared(&data, "yolov5n").bytes(), "");
    let usual = rig.inspect(&[]).ok().stdout;
    assert!(usual.contains("cut at its 3 head maps") && usual.contains("640x384 for 1920x1080 frames"), "{usual}");
    assert!(rig.inspect(&["--image", "visible/00055D.jpg"]).ok().stdout.contains("640x512 for 640x480 frames"));
}

#[test]
fn each_camera_gets_an_input_of_its_own_and_finds_its_people() {
    let Some(data) = data() else { return };
    let model = format!("model: {{path: {}/models/yolov5n.onnx, backend: cpu}}", data.display());
    let rig = Rig::msrs(&data, 10, &model);
    rig.resize_pictures("infrared", [160, 120]);
    assert_eq!(inputs(&rig), json!([[640, 512], [480, 384]]));
    let messages = rig.replay();
    let objects = messages.iter().flat_map(|message| list(&message["detections"]));
    assert!(objects.filter(|object| list(&object["seen_by"]).len() == 2).count() >= 3, "{messages:?}");
}

#[test]
fn pictures_of_several_sizes_are_not_tailored_to_the_first() {
    let Some(data) = data() else { return };
    let rig = Rig::of_pictures(&data, &shared(&data, "yolox_nano").bytes(), "");
    let picture = image::open(picture(&data, "00055D")).unwrap().to_rgb8();
    imageops::resize(&picture, 160, 90, FilterType::Triangle).save(rig.path("visible/00000.png")).unwrap();
    assert_eq!(tailoring(&rig)["why"], "no one size is known for the visible camera's frames");
    let [tailored, exported] = tailored_and_exported(&rig);
    assert_eq!(agreement(&tailored, &exported, 0.999), 1.0);
}

#[test]
fn a_daemon_follows_its_cameras_size_and_remembers_it() {
    let Some(data) = data() else { return };
    let rig = Rig::new(&format!(
        "cameras: {{visible: {{gstreamer: 'videotestsrc is-live=true pattern=ball \
         ! video/x-raw,width=640,height=360,framerate=5/1'}}}}\n\
         model: {{path: {}/models/yolox_nano.onnx, backend: cpu}}\n",
        data.display()
    ));
    assert_eq!(tailoring(&rig)["tailored"], false);
    let mut daemon = Daemon::start(&rig);
    daemon.in_mode("visible_only");
    let takes = |input: [u32; 2]| {
        wait_until(|| daemon.log(), || rig.run("status --json").json()["model"]["tailored_to"] == json!([input]));
    };
    takes([416, 256]);
    rig.edit("width=640,height=360", "width=360,height=640");
    daemon.signal(Signal::HUP);
    takes([256, 416]);
    assert!(rig.run("status").stdout.contains("tailored to 256x416"));
    daemon.stop();
    assert_eq!(inputs(&rig), json!([[256, 416]]));
}
