//! `export`: pictures as a network is fed them, their labels, and the split.

use image::{ImageBuffer, Luma, Rgb};
use serde_json::{Value, json};
use tiff::decoder::{Decoder, DecodingResult};

use crate::support::onnx::*;
use crate::support::recorded::{self, file_names, read_json};
use crate::support::*;

const PAD: u8 = 114;

/// Twenty alike pairs. The infrared camera sees the visible picture's part from 20, 10 to 100, 74, at half its scale.
/// A warm square lies at 40, 30 to 60, 50 of the visible picture, and a labelled car outside the infrared view.
fn rig_with_a_warm_square() -> Rig {
    let rig = Rig::new(
        "cameras: {visible: {source: visible}, infrared: {source: infrared, window: [1000, 3040]}}\n\
         fusion: {calibration: calibration.yaml}\nmodel: {path: model.onnx, labels: [probe], min_score: 0.01}",
    );
    let calibration = "version: 1\nvisible_size: [128, 96]\ninfrared_size: [40, 32]\n\
                       infrared_to_visible: [[2, 0, 20], [0, 2, 10], [0, 0, 1]]";
    rig.write("calibration.yaml", calibration);
    let visible = ImageBuffer::from_fn(128, 96, |x, y| Rgb([200, x as u8, y as u8]));
    let level = |x, y| if (10..20).contains(&x) && (10..20).contains(&y) { 2600u16 } else { 1080 };
    let infrared = ImageBuffer::from_fn(40, 32, |x, y| Luma([level(x, y)]));
    let mut images = Vec::new();
    let mut annotations = Vec::new();
    for id in 0..20 {
        rig.write(&format!("visible/{id}.png"), "");
        rig.write(&format!("infrared/{id}.png"), "");
        visible.save(rig.path(&format!("visible/{id}.png"))).unwrap();
        infrared.save(rig.path(&format!("infrared/{id}.png"))).unwrap();
        images.push(json!({ "id": id, "file_name": format!("{id}.png") }));
        annotations.push(json!({ "image_id": id, "category_id": 7, "bbox": [40, 30, 20, 20] }));
        annotations.push(json!({ "image_id": id, "category_id": 9, "bbox": [104, 0, 16, 24] }));
    }
    let categories = json!([{ "id": 1, "name": "unused" }, { "id": 7, "name": "no" }, { "id": 9, "name": "car: red" }]);
    let labels = json!({ "images": images, "annotations": annotations, "categories": categories });
    rig.write("labels.json", labels.to_string());
    rig
}

fn pages(rig: &Rig, file: &str) -> Vec<Vec<u8>> {
    let mut decoder = Decoder::new(std::fs::File::open(rig.path(file)).unwrap()).unwrap();
    let mut pages = Vec::new();
    loop {
        let DecodingResult::U8(page) = decoder.read_image().unwrap() else { panic!("not 8-bit") };
        pages.push(page);
        if !decoder.more_images() {
            return pages;
        }
        decoder.next_image().unwrap();
    }
}

/// A four-channel network of 64x48, whose one score is a weighted mean of all that it is fed.
fn probe(weights: &[f32]) -> Vec<u8> {
    const ROWS: usize = 8 * 6 + 4 * 3;
    let mut net = Net::new(17);
    net.input("images", FLOAT, &[1, 4, 48, 64]);
    let weights = net.floats(&[1, 4, 48, 64], weights.iter().copied());
    let weighted = net.op("Mul", &["images", &weights], &[]);
    let score = net.op("ReduceMean", &[&weighted], &[I("keepdims", 0)]);
    let one = net.floats(&[1, 1, ROWS as i64], (0..ROWS).map(|row| if row == 7 { 1.0 } else { 0.0 }));
    let boxes = net.floats(&[1, 4, ROWS as i64], [20.0; 4 * ROWS]);
    let scores = net.op("Mul", &[&one, &score], &[]);
    let all = net.concat(&[&boxes, &scores], 1);
    net.output("output", &all, FLOAT, &[1, 5, ROWS as i64]);
    net.bytes()
}

#[test]
fn a_four_channel_picture_is_what_the_daemon_feeds_and_its_labels_lie_on_it() {
    let rig = rig_with_a_warm_square();
    let summary = rig.run("export --output out --size 64x64 --json").json();
    assert_eq!([&summary["training"], &summary["held_back"], &summary["left_out"]], [14, 4, 2]);
    assert_eq!(file_names(&rig, "out/images/val"), ["10.tiff", "11.tiff", "8.tiff", "9.tiff"]);
    assert!(rig.read("out/data.yaml").ends_with("channels: 4\nnames:\n  0: \"no\"\n  1: \"car: red\"\n"));
    assert!(rig.read("out/labels/train/0.txt").starts_with("0 0.390625 0.416667 0.156250 0.208333\n1 "));
    assert_eq!(numbers(&read_json(&rig, "out/held-back.json")["annotations"][0]["bbox"]), [40.0, 30.0, 20.0, 20.0]);

    let pages = pages(&rig, "out/images/train/0.tiff");
    let at = |x: usize, y: usize| -> Vec<u8> { pages.iter().map(|page| page[y * 64 + x]).collect() };
    assert_eq!([at(25, 20)[0], at(25, 20)[3], at(12, 8)[3], at(5, 20)[3]], [200, 200, 10, PAD]);

    let mut random = fastrand::Rng::with_seed(1);
    let weights: Vec<f32> = (0..4 * 48 * 64).map(|index| random.f32() * (index % 191) as f32 / 100.0).collect();
    rig.write("model.onnx", probe(&weights));
    let head = "{tensors: [{columns: [boxes, scores]}], strides: [], coding: centre, unit: pixels, activation: none}";
    rig.edit("labels:", &format!("input: {{range: 1, fit: centre}}, output: {{head: {head}}}, labels:"));
    let fed = number(&rig.replay()[0]["detections"][0]["score"]);
    let exported: f32 = pages.concat().iter().zip(&weights).map(|(&level, weight)| f32::from(level) * weight).sum();
    let exported = f64::from(exported) / 255.0 / weights.len() as f64;
    assert!((fed - exported).abs() < 0.001, "{fed} fed, {exported} exported");
}

#[test]
fn infrared_pictures_keep_their_own_view_and_only_the_labels_inside_it() {
    let rig = rig_with_a_warm_square();
    for (polarity, warm) in [("hot_bright", 200), ("hot_dark", 55)] {
        rig.run(&format!("export --output {polarity} --size 160x160 --fold 1 --infrared {polarity}")).ok();
        let picture = image::open(rig.path(&format!("{polarity}/images/val/0.png"))).unwrap().into_luma8();
        assert_eq!(picture.dimensions(), (120, 96));
        assert_eq!(picture[(45, 45)].0, [warm]);
        assert_eq!(rig.read(&format!("{polarity}/labels/val/0.txt")), "0 0.375000 0.468750 0.250000 0.312500\n");
    }
}

#[test]
fn a_failed_export_leaves_nothing_and_no_folder_is_replaced() {
    let rig = rig_with_a_warm_square();
    rig.run("export --output visible").fails(2, &["not empty"]);
    let mut labels = read_json(&rig, "labels.json");
    labels["images"].as_array_mut().unwrap().truncate(2);
    labels["annotations"].as_array_mut().unwrap().truncate(4);
    rig.write("two.json", labels.to_string());
    rig.run("export --output deep/out --labels two.json").fails(78, &["2 labelled pairs are too few", "record more"]);
    assert_eq!(std::fs::read_dir(rig.path("deep")).unwrap().count(), 0);
}

#[test]
fn ultralytics_loads_the_layout_with_its_channels_in_order() {
    let rig = Rig::simulated_once();
    let summary = rig.run("record --output pairs --count 30 --ultralytics --json").json();
    let Some(mut loader) = recorded::script(&rig, "PITVIPER_TEST_TRAINING", "tests/reference/ultralytics_loader.py")
    else {
        return;
    };
    let printed = Outcome::of(loader.arg(rig.path("pairs/ultralytics/data.yaml"))).ok().stdout;
    let loaded: Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    let exported = &summary["ultralytics"];
    assert_eq!(loaded["train"]["pictures"], exported["training"]);
    assert_eq!(loaded["val"]["pictures"], exported["held_back"]);
    assert_eq!(loaded["train"]["boxes"], exported["boxes"]);
    assert_eq!(loaded["batch"], json!([2, 4, 640, 640]));

    let first = &loaded["val"]["first"];
    let sum = |page: &Vec<u8>| page.iter().map(|&level| f64::from(level) - f64::from(PAD)).sum();
    let sums: Vec<f64> = pages(&rig, first["file"].as_str().unwrap()).iter().map(sum).collect();
    assert_eq!(sums, numbers::<4>(&first["sums_without_padding"]));
}
