//! The same weights, fed and read as each family's exporter has it, give the same boxes and the same scores.

use std::path::Path;
use std::sync::OnceLock;

use serde_json::Value;

use crate::support::families::{self, Export};
use crate::support::forms::ROWS;
use crate::support::onnx::*;
use crate::support::*;

const FIRST_THREE: [&str; 3] = ["person", "bicycle", "car"];
const THREE_CLASSES: &str = "labels: [person, bicycle, car]";

/// The pictures are cut square, so that it makes no difference whether a family stretches or pads them.
pub fn square_rig(data: &Path, net: &Net, settings: &str) -> Rig {
    let rig = Rig::of_pictures(data, &net.bytes(), settings);
    rig.edit("source: visible", "source: visible, crop: [100, 0, 580, 480]");
    rig
}

/// What the weights find, as they were exported. Only detections of the `kept` classes stay, or all if it is empty.
pub fn right_boxes(data: &Path, kept: &[&str]) -> Vec<Value> {
    static MESSAGES: OnceLock<Vec<Value>> = OnceLock::new();
    let replay = || square_rig(data, &Net::load(&data.join("models/yolov5n.onnx")), "").replay();
    let mut messages = MESSAGES.get_or_init(replay).clone();
    for message in &mut messages {
        let is_kept = |object: &Value| kept.is_empty() || kept.iter().any(|&label| object["label"] == label);
        message["detections"].as_array_mut().unwrap().retain(is_kept);
    }
    messages
}

fn best_scores(messages: &[Value]) -> Vec<f64> {
    messages.iter().map(|message| message["detections"][0]["score"].as_f64().unwrap_or(0.0)).collect()
}

#[track_caller]
fn assert_same_scores(messages: &[Value], expected: &[Value]) {
    let differences = best_scores(messages).into_iter().zip(best_scores(expected)).map(|(one, other)| one - other);
    let worst = differences.map(f64::abs).fold(0.0, f64::max);
    assert!(worst < 0.02, "{:?} for {:?}", best_scores(messages), best_scores(expected));
}

/// Gives what the replay said about the model.
#[track_caller]
fn assert_read_rightly(data: &Path, net: &Net, settings: &str) -> String {
    let expected = right_boxes(data, if settings == THREE_CLASSES { &FIRST_THREE } else { &[] });
    let outcome = square_rig(data, net, settings).run("replay");
    let log = outcome.stderr.clone();
    let messages = outcome.lines();
    assert!(agreement(&messages, &expected, 0.95) >= 0.95, "{log}");
    assert_same_scores(&messages, &expected);
    log
}

#[test]
fn deepstream_yolo() {
    let Some(data) = data() else { return };
    for net in [families::deepstream(&data), families::deepstream_with_three_outputs(&data)] {
        let log = assert_read_rightly(&data, &net, "");
        assert!(log.contains("using deepstream") && !log.contains("guess"), "{log}");
    }
}

#[test]
fn yolov6s_column_of_ones_is_no_class() {
    let Some(data) = data() else { return };
    let report = square_rig(&data, &families::yolov6(&data), "").inspect(&["--json"]).json();
    assert_eq!(list(&report["classes"]).len(), 3);
}

#[test]
fn jetson_inferences_ssd() {
    let Some(data) = data() else { return };
    assert!(assert_read_rightly(&data, &families::ssd(&data), "").contains("using ssd"));
}

#[test]
fn paddle_detection() {
    let Some(data) = data() else { return };
    assert!(assert_read_rightly(&data, &families::paddle(&data), "").contains("using paddle"));
}

#[test]
fn tensorflows_nms_in_a_loop_is_cut_off() {
    let Some(data) = data() else { return };
    let messages = square_rig(&data, &families::tensorflow_api(&data, 1), THREE_CLASSES).replay();
    let expected = right_boxes(&data, &FIRST_THREE);
    assert_eq!(found_in(&expected, &messages, 0.95), 1.0);
    assert_same_scores(&messages, &expected);
}

#[test]
fn a_loop_that_runs_twice_is_not_taken_for_one_pass() {
    let Some(data) = data() else { return };
    let rig = square_rig(&data, &families::tensorflow_api(&data, 2), THREE_CLASSES);
    rig.run("check").fails(78, &["Loop"]);
}

#[test]
fn rf_detr_with_as_many_classes_as_a_box_has_values() {
    let Some(data) = data() else { return };
    let expected = right_boxes(&data, &FIRST_THREE);
    let messages = square_rig(&data, &families::rf_detr(&data), "labels: [objects, person, bicycle, car]").replay();
    // With no NMS, these weights give each box and its duplicates.
    assert_eq!(found_in(&expected, &messages, 0.98), 1.0);
    assert_same_scores(&messages, &expected);
}

#[test]
fn yolov8s_raw_heads() {
    let Some(data) = data() else { return };
    let nanodet = Net::load(&data.join("third-party/nanodet_m_320.onnx"));
    let expected = square_rig(&data, &nanodet, "").replay();
    let fed = "input: {channel_order: bgr, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}";
    let rig = square_rig(&data, &families::raw_yolov8(&data), fed);
    let messages = rig.replay();
    assert_eq!(agreement(&messages, &expected, 0.98), 1.0);
    assert_same_scores(&messages, &expected);
    assert_eq!(rig.run("check --json").json()["models"][0]["family"], "yolov8");
}

#[test]
fn a_normalisation_that_is_not_the_familys_is_found() {
    let Some(data) = data() else { return };
    let export = Export::for_imagenet(&data, "input");
    let all = export.parts.all.clone();
    assert!(!assert_read_rightly(&data, &export.joined(&[&all]), "").contains("guess"));
}

#[test]
fn metadata_that_vouches_for_a_wrong_normalisation_leaves_a_guess_with_the_right_one() {
    let Some(data) = data() else { return };
    let original = Net::load(&data.join("models/yolov5n.onnx"));
    let export = Export::for_imagenet(&data, "input");
    let all = export.parts.all.clone();
    let net = export.joined(&[&all]).metadata("names", original.metadata_of("names"));
    let log = square_rig(&data, &net, "").run("replay").ok().stderr;
    assert!(log.contains("the normalisation is a guess"), "{log}");
    let offered = log.split(" with `").nth(1).unwrap().split('`').next().unwrap();
    assert!(!assert_read_rightly(&data, &net, &format!("input: {offered}")).contains("guess"));
}

/// Without people among its classes, the scores are low in most rows, as if they assumed no object.
#[test]
fn the_objectness_of_a_model_that_is_cut_to_its_vehicles_is_no_class() {
    let Some(data) = data() else { return };
    let mut export = Export::plain(&data);
    let vehicles = export.net.slice(&export.parts.classes, 2, 1..3);
    let parts = export.parts.clone();
    let net = export.joined(&[&parts.boxes, &parts.objectness, &vehicles]);
    assert_eq!(
        square_rig(&data, &net, "").run("check --json").json()["models"][0]["classes"],
        serde_json::json!(["class_0", "class_1"])
    );
    let messages = square_rig(&data, &net, "labels: [bicycle, car]").replay();
    assert_eq!(found_in(&right_boxes(&data, &["bicycle", "car"]), &messages, 0.95), 1.0);
    square_rig(&data, &net, "labels: [car]").run("check").fails(78, &["has 2 classes", "`model.output.head: "]);
}

#[test]
fn a_grid_that_is_described_as_needing_no_nms_is_warned_of() {
    let Some(data) = data() else { return };
    let net = Net::load(&data.join("models/yolov5n.onnx"));
    let head = "output: {head: {tensors: [{columns: [boxes, objectness, scores]}], nms: false}}";
    assert!(square_rig(&data, &net, head).run("check").ok().stdout.contains("remove `nms: false`"));
    assert!(!assert_read_rightly(&data, &net, &head.replace(", nms: false", "")).contains("nms"));
}

#[test]
fn a_root_taken_before_the_nms_stays_in_the_scores() {
    let Some(data) = data() else { return };
    let Export { mut net, parts } = Export::plain(&data);
    let roots = net.op("Sqrt", &[&parts.scores], &[]);
    let roots = net.transpose(&roots, &[0, 2, 1]);
    let most = net.ints(&[100]);
    let kept = net.op("NonMaxSuppression", &[&parts.corners, &roots, &most], &[]);
    net.output("indices", &kept, INT64, &[-1, 3]);
    let squares: Vec<f64> = best_scores(&square_rig(&data, &net, "").replay()).iter().map(|root| root * root).collect();
    for (square, expected) in squares.into_iter().zip(best_scores(&right_boxes(&data, &[]))) {
        assert!((square - expected).abs() < 0.01, "{square} for {expected}");
    }
}

#[test]
fn a_lone_class_whose_score_never_moves_does_not_halve_the_scores() {
    let Some(data) = data() else { return };
    let mut export = Export::plain(&data);
    let people = export.net.slice(&export.parts.scores, 2, 0..1);
    let halves = export.net.floats(&[1, ROWS, 1], vec![0.5; ROWS as usize]);
    let boxes = export.parts.boxes.clone();
    let messages = square_rig(&data, &export.joined(&[&boxes, &people, &halves]), "labels: [person]").replay();
    assert_same_scores(&messages, &right_boxes(&data, &["person"]));
}
