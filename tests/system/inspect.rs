//! `inspect --image` draws what a model finds, fed and read as the flags say.

use serde_json::{Value, json};

use crate::support::onnx::*;
use crate::support::*;

fn one_box() -> Rig {
    let row = [20.0, 30.0, 60.0, 80.0, 0.9, 2.0];
    Rig::of_grey(&Net::giving(96, &[1, 300, 6], |at| row.get(at as usize).copied().unwrap_or(0.0)).bytes(), "")
}

#[test]
fn the_box_is_listed_and_drawn_where_it_is() {
    let rig = one_box();
    let text = rig.inspect(&["--image", "a.png"]).ok().stdout;
    assert!(text.contains("car 0.90 at [20, 30, 60, 80]") && text.contains("a-found.png"), "{text}");
    let drawing = image::open(rig.path("a-found.png")).unwrap().into_rgb8();
    let is_drawn = |x: u32, y: u32| {
        let scale = drawing.width() / 96;
        drawing.get_pixel(x * scale, y * scale).0 != [100; 3]
    };
    assert!(is_drawn(20, 55) && is_drawn(60, 55) && is_drawn(40, 80));
    assert!(!is_drawn(40, 55) && !is_drawn(10, 55) && !is_drawn(40, 90));
}

#[test]
fn the_drawing_never_replaces_the_picture() {
    let rig = one_box();
    let picture = std::fs::read(rig.path("a.png")).unwrap();
    rig.inspect(&["--image", "a.png", "--output", "./a.png"]).fails(2, &["must not be the picture itself"]);
    rig.inspect(&["--image", "missing.png"]).fails(78, &["missing.png"]);
    rig.inspect(&["--image", "a.png", "--output", "b.png"]).ok();
    assert!(rig.path("b.png").exists());
    assert_eq!(std::fs::read(rig.path("a.png")).unwrap(), picture);
}

#[test]
fn head_tries_a_description() {
    let rig = one_box();
    let head = "{tensors: [{columns: [boxes, score, class]}], coding: corners, y_first: true}";
    let report = rig.inspect(&["--image", "a.png", "--json", "--head", head]).json();
    assert_eq!(report["image"]["detections"][0]["box"], json!([30.0, 20.0, 80.0, 60.0]));
    rig.inspect(&["--head", "{tensors: []}"]).fails(2, &["1 to 4 `tensors`"]);
}

/// The score is the mean of the input's values.
fn light_meter() -> Net {
    let mut net = Net::new(17);
    net.input("images", FLOAT, &[1, 3, 96, 96]);
    let mean = net.op("ReduceMean", &["images"], &[I("keepdims", 0)]);
    let one = net.floats(&[], [1.0]);
    let score = net.op("Min", &[&mean, &one], &[]);
    let at_score = net.floats(&[1, 10, 6], (0..60).map(|at| f32::from(at == 4)));
    let scores = net.op("Mul", &[&at_score, &score], &[]);
    let boxes = net.floats(&[1, 10, 6], (0..60).map(|at| [20.0, 30.0, 60.0, 60.0].get(at).copied().unwrap_or(0.0)));
    let rows = net.op("Add", &[&boxes, &scores], &[]);
    net.output("output", &rows, FLOAT, &[1, 10, 6]);
    net
}

#[test]
fn input_tries_a_normalisation_and_pad_fills_the_margins() {
    let rig = Rig::of_grey(&light_meter().bytes(), "input: {range: 1, pad: 255}");
    image::GrayImage::from_pixel(96, 48, image::Luma([102])).save(rig.path("a.png")).unwrap();
    let hundredths = |score: &Value| (number(score) * 100.0).round();
    let score_with = |input: &str| {
        let report = rig.inspect(&["--image", "a.png", "--json", "--input", input]).json();
        hundredths(&report["image"]["detections"][0]["score"])
    };
    assert_eq!(score_with("{range: 1, fit: stretch}"), 40.0);
    assert_eq!(score_with("{range: 1, pad: 51}"), 30.0);
    assert_eq!(hundredths(&rig.replay()[0]["detections"][0]["score"]), 70.0);
    rig.inspect(&["--input", "{pad: 256}"]).fails(2, &["input.pad", "0 to 255"]);
}

#[test]
fn a_model_for_both_cameras_asks_for_the_one_that_is_missing() {
    let Some(data) = data() else { return };
    let rig = Rig::of_pictures(&data, &third_party(&data, "tf_yolov3_two_inputs"), "");
    let infrared = data.join("msrs/infrared/00537D.jpg");
    let visible = picture(&data, "00537D");
    let [visible, infrared] = [&visible, &infrared].map(|path| path.to_str().unwrap());
    assert!(rig.inspect(&["--image", visible]).ok().stderr.contains("add `--infrared FILE`"));
    let both = rig.inspect(&["--image", visible, "--infrared", infrared]).ok();
    assert!(both.stdout.contains("Found        person") && !both.stderr.contains("--infrared"), "{}", both.stdout);

    let advice = "Add `cameras.infrared`";
    assert!(rig.run("check").ok().stdout.contains(advice));
    assert!(rig.run("replay").ok().stderr.contains(advice));
    rig.edit("cameras: {", "cameras: {infrared: {source: visible}, ");
    assert!(!rig.run("check").ok().stdout.contains(advice));
}
