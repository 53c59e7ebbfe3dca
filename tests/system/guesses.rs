//! What a model's values do not settle is shown as a guess, until the rig file or the rig's frames settle it.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::daemon::{Daemon, wait_until};
use crate::support::onnx::*;
use crate::support::*;

const OF_THE_FEED: &str = "the normalisation is a guess";
const SIDE: i64 = 64;
const STRIDES: [i64; 3] = [8, 16, 32];

/// As PaddleDetection exports. It finds a person in each cell that is nearly white, if it is fed as ImageNet's are.
fn bright_cell_finder() -> Net {
    let mut net = Net::new(17);
    net.input("image", FLOAT, &[1, 3, SIDE, SIDE]);
    let factors = net.input("scale_factor", FLOAT, &[1, 2]);
    let red = net.slice("image", 1, 0..1);
    let mut levels = Vec::new();
    let mut corners = Vec::new();
    for stride in STRIDES {
        let cell = [Ints("kernel_shape", vec![stride; 2]), Ints("strides", vec![stride; 2])];
        let means = net.op("AveragePool", &[&red], &cell);
        levels.push(net.reshape(&means, &[1, 1, -1]));
        let across = SIDE / stride;
        for index in 0..across * across {
            let left = index % across * stride;
            let top = index / across * stride;
            corners.extend([left, top, left + stride, top + stride].map(|edge| edge as f32));
        }
    }
    let levels = net.concat(&levels.iter().map(String::as_str).collect::<Vec<_>>(), 2);
    let excess = net.by("Sub", &levels, 2.0);
    let logits = net.by("Mul", &excess, 3.0);
    let scores = net.op("Sigmoid", &[&logits], &[]);
    let corners = net.floats(&[1, 84, 4], corners);
    let factors = net.pick(&factors, 1, &[1, 0, 1, 0]);
    let boxes = net.op("Div", &[&corners, &factors], &[]);
    net.output("boxes", &boxes, FLOAT, &[1, 84, 4]);
    net.output("scores", &scores, FLOAT, &[1, 1, 84]);
    net
}

fn one_white_cell(settings: &str) -> Rig {
    let rig = Rig::of_grey(&bright_cell_finder().bytes(), &format!("labels: [person], {settings}"));
    let level = |x: u32, y: u32| if x / 8 == 1 && y / 8 == 2 { 255 } else { 60 };
    image::GrayImage::from_fn(64, 64, |x, y| image::Luma([level(x, y)])).save(rig.path("a.png")).unwrap();
    rig
}

fn guesses(rig: &Rig) -> Vec<Value> {
    optional_list(&rig.run("check --json").json()["models"][0]["guesses"]).to_vec()
}

#[test]
fn a_guess_is_shown_until_the_key_that_it_names_is_set() {
    let rig = one_white_cell("");
    let replayed = rig.run("replay");
    assert!(replayed.stderr.contains(OF_THE_FEED), "{}", replayed.stderr);
    let objects = replayed.lines()[0]["detections"].clone();
    assert_eq!(objects[0]["box"], json!([8.0, 16.0, 16.0, 24.0]));
    assert!((number(&objects[0]["score"]) - 0.68).abs() < 0.01, "{objects}");
    assert!(rig.inspect(&[]).ok().stdout.contains(OF_THE_FEED));
    assert!(rig.run("check").ok().stdout.contains(OF_THE_FEED));

    let [guess] = &guesses(&rig)[..] else { panic!("{:?}", guesses(&rig)) };
    assert_eq!(guess["key"], "model.input");
    let settled = one_white_cell(&format!("input: {}", guess["value"].as_str().unwrap()));
    assert!(guesses(&settled).is_empty());
    assert_eq!(settled.replay()[0]["detections"], objects);
}

#[test]
fn a_higher_score_alone_is_not_advised_and_a_flood_is_refused() {
    let input = "mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]";
    let verify = "verify: [{image: a.png, expect: [person], min_score: 0.4}]";
    let right = one_white_cell(&format!("input: {{{input}}}, {verify}")).run("check --json").json();
    assert_eq!(right["models"][0]["warnings"], json!([]));
    let flooded = one_white_cell(&format!("input: {{{input}, range: 255}}, {verify}"));
    let refusal = flooded.run("replay");
    let advice = refusal.stderr.split("With `model.").nth(1).and_then(|rest| rest.split('`').next()).map(String::from);
    refusal.fails(78, &["fills a test picture with false boxes"]);
    assert_eq!(list(&one_white_cell(&advice.unwrap()).replay()[0]["detections"]).len(), 1);
}

#[test]
fn the_simulated_rigs_model_needs_no_guess() {
    assert!(guesses(&Rig::simulated_once()).is_empty());
}

/// TensorFlow's four outputs, with one object of class 1, and the boxes behind a Loop or not.
fn tensorflow_list(in_loop: bool) -> Net {
    let mut net = Net::new(13);
    let bytes = net.input("image_tensor", UINT8, &[1, 96, 96, 3]);
    net.named("Cast", &[&bytes], &[I("to", FLOAT.into())], &["images"]);
    let edge = |at: i64| if at < 4 { [0.25, 0.125, 0.875, 0.375] } else { [0.1, 0.1, 0.2, 0.2] }[at as usize % 4];
    if in_loop {
        net.give("boxes", &[10, 4], edge);
        net.graph().output.clear();
        let [stack] = net.in_loop(1, |net| [net.op("Identity", &["boxes"], &[])]);
        net.output("detection_boxes", &stack, FLOAT, &[1, 10, 4]);
    } else {
        net.give("detection_boxes", &[1, 10, 4], edge);
    }
    net.give("detection_scores", &[1, 10], |at| if at == 0 { 0.9 } else { 0.01 });
    net.give("detection_classes", &[1, 10], |_| 1.0);
    net.give("num_detections", &[1], |_| 1.0);
    net
}

#[test]
fn tensorflows_lists_have_y_first_and_count_classes_from_one() {
    for in_loop in [false, true] {
        let objects = Rig::of_grey(&tensorflow_list(in_loop).bytes(), "").replay()[0]["detections"].clone();
        assert_eq!(list(&objects).len(), 1, "{objects}");
        assert_eq!(objects[0]["label"], "person");
        assert_eq!(objects[0]["box"], json!([12.0, 24.0, 36.0, 84.0]));
    }
}

/// Only yolox_nano's cars, of which none is drawn. Its input is multiplied by `gain`.
fn car_finder(data: &Path, gain: f32) -> Vec<u8> {
    let mut net = Net::load(&data.join("models/yolox_nano.onnx")).bare();
    net.graph().input.clear();
    net.input("picture", FLOAT, &[1, 3, 416, 416]);
    let gain = net.floats(&[], [gain]);
    net.named("Mul", &["picture", &gain], &[], &["images"]);
    let cars = net.pick("output", 2, &[0, 1, 2, 3, 4, 7]);
    net.output("cars", &cars, FLOAT, &[1, 3549, 6]);
    net.bytes()
}

/// A live camera that shows one picture for ever.
fn watching_cars(data: &Path, model: &[u8]) -> Rig {
    let source =
        "multifilesrc location=cars.jpg loop=true caps=image/jpeg,framerate=2/1 ! jpegdec ! identity sync=true";
    let rig = Rig::new(&format!(
        "cameras: {{visible: {{gstreamer: '{source}', frozen_s: 0}}}}\n\
         model: {{path: model.onnx, backend: cpu, labels: [car]}}"
    ));
    rig.write("cars.jpg", std::fs::read(picture(data, PICTURES[0])).unwrap());
    rig.write("model.onnx", model);
    rig
}

#[test]
fn live_frames_confirm_a_guess_and_that_outlasts_a_restart() {
    let Some(data) = data() else { return };
    let rig = watching_cars(&data, &car_finder(&data, 1.0));
    let shown = || rig.run("status").stdout.contains(OF_THE_FEED);
    let mut daemon = Daemon::start(&rig);
    daemon.in_mode("visible_only");
    assert!(shown() && daemon.log().contains(OF_THE_FEED), "{}", daemon.log());
    wait_until(|| daemon.log(), || !shown());
    daemon.stop();

    let restarted = Daemon::start(&rig);
    restarted.in_mode("visible_only");
    assert!(!shown());
}

#[test]
fn frames_that_show_more_with_another_normalisation_name_it() {
    let Some(data) = data() else { return };
    let model = car_finder(&data, 255.0);
    let guesses = guesses(&Rig::of_pictures(&data, &model, "labels: [car]"));
    let assumption = guesses.last().unwrap()["assumption"].as_str().unwrap();
    let hinted = assumption.split('`').nth(1).unwrap();
    let followed = Rig::of_pictures(&data, &model, &format!("labels: [car], input: {hinted}")).replay();
    assert!(followed.iter().any(|message| !list(&message["detections"]).is_empty()), "{assumption}");
}

#[test]
fn steady_false_boxes_do_not_change_the_normalisation() {
    let Some(data) = data() else { return };
    // Fed values in the hundreds, this model sees dozens of faces in an empty street.
    let rig = Rig::msrs(&data, 181, "model: {path: model.onnx, backend: cpu}");
    rig.write("model.onnx", third_party(&data, "ultraface_rfb_320"));
    assert_eq!(rig.run("check --json").json()["models"][0]["preprocess"]["std"], json!([128.0, 128.0, 128.0]));
}

#[test]
fn the_fit_of_a_family_that_has_several_is_a_guess() {
    let Some(data) = data() else { return };
    let keys = |settings: &str| {
        let rig = Rig::of_pictures(&data, &third_party(&data, "nanodet_m_320"), settings);
        guesses(&rig).iter().map(|guess| guess["key"].clone()).collect::<Value>()
    };
    assert_eq!(keys(""), json!(["model.input.fit"]));
    assert_eq!(keys("input: {fit: centre}"), json!([]));
}

#[test]
fn a_box_in_the_middle_of_a_picture_is_no_proof_of_a_reading() {
    // With x and y swapped, the one box would be nearly its own mirror image.
    let net = Net::giving(96, &[1, 567, 6], |at| {
        let cell = at / 6 % 144;
        let [left, top] = [cell % 12, cell / 12].map(|cells| 8.0 * cells as f32);
        let row =
            if at / 6 == 5 { [15.0, 12.0, 45.0, 84.0, 0.9, 0.0] } else { [left, top, left + 8.0, top + 8.0, 0.0, 0.0] };
        row[at as usize % 6]
    });
    let objects = Rig::of_grey(&net.bytes(), "labels: [person]").replay()[0]["detections"].clone();
    assert_eq!(objects[0]["box"], json!([15.0, 12.0, 45.0, 84.0]), "{objects}");
}

#[test]
fn rows_that_fill_a_grid_are_not_taken_for_queries() {
    // YOLO-FastestV2's 95 columns would also do for a box and COCO's 91 ids. Cell 7 is the second of the second line.
    let net = Net::giving(96, &[45, 95], |at| match (at / 95, at % 95) {
        (_, 0..12) => 0.5,
        (7, 12) => 0.9,
        (7, 15) => 1.0,
        (_, 12..15) => 0.01,
        _ => 0.0,
    });
    let objects = Rig::of_grey(&net.bytes(), "").replay()[0]["detections"].clone();
    assert_eq!(list(&objects).len(), 1, "{objects}");
    assert_eq!(objects[0]["label"], "person");
    assert!(iou(numbers(&objects[0]["box"]), [17.7, 14.3, 30.3, 33.7]) > 0.98, "{objects}");
}
