//! `eval` reads the exports of labelling tools as they are meant, and says when they do not fit the rig.

use serde_json::json;

use crate::support::*;

const HASH: &str = "0f3a9c1e5b7d4a2c8e6f0b1d3c5a7e9f";
/// The model's one box, as the second of the labels' classes.
const BAT: &str = "1 0.5 0.5 0.25 0.5\n";
const PICTURES: &str = "source: pictures";
const VIDEO: &str = "gstreamer: 'videotestsrc num-buffers=4 ! video/x-raw,width=96,height=96', live: false";

/// Its model finds one bat, which is its first class, in the middle of every frame.
fn rig_of(camera: &str) -> Rig {
    let model = "model: {path: model.onnx, backend: cpu, labels: [bat, owl], min_score: 0.05}";
    let rig = Rig::new(&format!("cameras: {{visible: {{{camera}}}}}\n{model}\n"));
    let bat = [48.0, 48.0, 24.0, 48.0, 0.9, 0.0];
    let net = onnx::Net::giving(96, &[1, 6, 189], |at| if at % 189 == 0 { bat[at as usize / 189] } else { 0.0 });
    rig.write("model.onnx", net.bytes());
    std::fs::create_dir(rig.path("pictures")).unwrap();
    for name in ["gate 1.png", "yard.png"] {
        image::GrayImage::new(96, 96).save(rig.path("pictures").join(name)).unwrap();
    }
    rig
}

#[track_caller]
fn assert_perfect(rig: &Rig, labels: &str) {
    let scores = rig.run(&format!("eval --json --labels {labels}")).json();
    assert_eq!(scores["pictures"], 2, "{labels}: {scores}");
    assert!(number(&scores["visible"]["map"]) > 99.9, "{labels}: {scores}");
}

/// A COCO file with the bat in each picture, which were exported at twice their size.
fn coco(names: [&str; 2]) -> String {
    let image = |id: usize| json!({"id": id, "file_name": names[id], "width": 192, "height": 192});
    let annotation = |id: usize| json!({"image_id": id, "category_id": 1, "bbox": [72, 48, "48.0", "96.0"]});
    let categories = json!([{"id": 0, "name": "bat", "supercategory": "none"}, {"id": 1, "name": "bat"}]);
    json!({"images": [image(0), image(1)], "annotations": [annotation(0), annotation(1)], "categories": categories})
        .to_string()
}

#[test]
fn roboflow_with_polygons_and_confidences() {
    let rig = rig_of(PICTURES);
    rig.write("export/data.yaml", "train: ../train/images\nnc: 2\nnames: ['owl', 'bat']\n");
    rig.write("export/README.roboflow.txt", "This dataset was exported");
    rig.write(&format!("export/valid/labels/gate-1_png.rf.{HASH}.txt"), "1 0.375 0.25 0.625 0.4 0.5 0.75");
    rig.write(&format!("export/valid/labels/yard_png.rf.{HASH}.txt"), "1 0.5 0.5 0.25 0.5 0.83");
    for folder in ["export", "export/valid", "export/valid/labels"] {
        assert_perfect(&rig, folder);
    }
    rig.write("coco.json", coco([&format!("gate-1_png.rf.{HASH}.jpg"), &format!("yard_png.rf.{HASH}.jpg")]));
    assert_perfect(&rig, "coco.json");

    rig.write("export/train/labels/yard_png.rf.1234.txt", BAT);
    rig.run("eval --labels export").fails(78, &["labels of the picture `yard`", "without augmentation"]);
}

#[test]
fn cvat_for_a_video() {
    let rig = rig_of(VIDEO);
    rig.write("export/obj.names", "owl\nbat\n");
    rig.write("export/train.txt", "data/obj_train_data/frame_000000.PNG\n");
    rig.write("export/obj_train_data/frame_000000.txt", BAT);
    rig.write("export/obj_train_data/frame_000003.txt", BAT);
    assert_perfect(&rig, "export");
    assert_perfect(&rig, "export/obj_train_data");
    rig.write("coco.json", coco(["frame_000000.PNG", "frame_000003.PNG"]));
    assert_perfect(&rig, "coco.json");
    rig.write("coco.json", coco(["a.png", "b.png"]));
    rig.run("eval --labels coco.json").fails(78, &["none of the 2", "frame_000000"]);
}

#[test]
fn label_studio_and_key_points() {
    let rig = rig_of(PICTURES);
    rig.write("export/classes.txt", "owl\nbat\n");
    rig.write("export/labels/1a2b3c4d-gate_1.txt", BAT);
    rig.write("export/labels/9f8e7d6c__yard.txt", BAT);
    assert_perfect(&rig, "export");
    rig.write("coco.json", coco(["images/1a2b3c4d-gate_1.png", "images\\9f8e7d6c-yard.png"]));
    assert_perfect(&rig, "coco.json");

    rig.write("coco/result.json", coco(["images/9f8e7d6c__gate%201.png", "%79ard.png"]));
    rig.run("eval --labels coco").fails(78, &["name coco/result.json with --labels"]);
    assert_perfect(&rig, "coco/result.json");

    rig.write("pose.yaml", "kpt_shape: [1, 3]\nnames: [owl, bat]\n");
    rig.write("export/labels/9f8e7d6c__yard.txt", "1 0.5 0.5 0.25 0.5 0.4 0.3 2");
    assert_perfect(&rig, "export --names pose.yaml");
}

#[test]
fn names_or_classes_that_do_not_match_never_give_a_silent_zero() {
    let rig = rig_of(PICTURES);
    rig.write("deep/export/labels/other.txt", BAT);
    let eval = || rig.run("eval --labels deep/export/labels");
    eval().fails(78, &["none of the 1", "`other`", "`gate 1.png`"]);
    rig.write("deep/export/labels/yard.txt", "");
    eval().fails(78, &["no labelled object is in the pictures"]);

    rig.write("deep/export/labels/yard.txt", BAT);
    let log = eval().ok().stderr;
    for words in ["--names", "no detection fits any label", "1 of the rig's pictures have no label file"] {
        assert!(log.contains(words), "{log}");
    }
    rig.write("deep/export/classes.txt", "owl\nFledermaus\n");
    eval().fails(78, &["no class named `Fledermaus`"]);
}

#[test]
fn coco_boxes_in_fractions_are_refused_and_a_label_without_its_picture_is_named() {
    let rig = rig_of(PICTURES);
    let fractions = coco(["gate 1.png", "yard.png"]).replace(r#"72,48,"48.0","96.0""#, "0.375,0.25,0.25,0.5");
    rig.write("coco.json", &fractions);
    rig.run("eval --labels coco.json").fails(78, &["in fractions", "wants pixels"]);
    rig.write("coco.json", fractions.replace("192", "1"));
    assert_perfect(&rig, "coco.json");

    rig.write("coco.json", coco(["gate 1.png", "shed.png"]));
    assert!(rig.run("eval --labels coco.json").ok().stderr.contains("one is `shed`"));
}
