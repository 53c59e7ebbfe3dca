//! `eval`'s precision and recall, and its comparison of models.

use serde_json::Value;

use crate::support::*;

fn msrs_rig(data: &std::path::Path, keys: &str) -> Rig {
    let rig = Rig::msrs(data, 10, &format!("model: {{path: yolox.onnx, {keys}}}"));
    rig.write("yolox.onnx", std::fs::read(data.join("models/yolox_nano.onnx")).unwrap());
    rig.write("labels.json", std::fs::read(data.join("msrs/labels.json")).unwrap());
    rig
}

#[test]
fn precision_and_recall_are_those_of_the_messages_at_the_rigs_min_score() {
    let rig = Rig::simulated_once();
    rig.run("record --output pairs --count 8").ok();
    let published = recorded::run(&rig, "replay").lines();
    let people =
        |message: &Value| list(&message["detections"]).iter().filter(|found| found["label"] == "person").count();

    // The labels are the published people, less one, and three that are not there.
    let mut labels = serde_json::json!({ "categories": [{ "id": 1, "name": "person" }] });
    let mut images = Vec::new();
    let mut annotations = Vec::new();
    for (id, message) in published.iter().enumerate() {
        images.push(serde_json::json!({ "id": id, "file_name": message["frames"]["visible"]["file"] }));
        for found in list(&message["detections"]).iter().filter(|found| found["label"] == "person") {
            let [left, top, right, bottom] = numbers(&found["box"]);
            let bbox = [left, top, right - left, bottom - top];
            annotations.push(serde_json::json!({ "image_id": id, "category_id": 1, "bbox": bbox }));
        }
    }
    annotations.pop();
    annotations
        .extend([0, 1, 2].map(|id| serde_json::json!({ "image_id": id, "category_id": 1, "bbox": [0, 0, 9, 9] })));
    labels["images"] = images.into();
    labels["annotations"] = annotations.into();
    rig.write("edited.json", labels.to_string());

    let found = published.iter().map(people).sum::<usize>() as f64;
    let report = recorded::run(&rig, "eval --json --labels edited.json").json();
    assert!((number(&report["fused"]["precision"]) - 100.0 * (found - 1.0) / found).abs() < 1e-9, "{report}");
    assert!((number(&report["fused"]["recall"]) - 100.0 * (found - 1.0) / (found + 2.0)).abs() < 1e-9, "{report}");
    assert_eq!(report["fused"]["classes"]["person"]["recall"], report["fused"]["recall"]);
}

#[test]
fn the_full_curve_changes_the_average_precision_and_nothing_else() {
    let Some(data) = data() else { return };
    let rig = msrs_rig(&data, "min_score: 0.5");
    let short = rig.run("eval --json").ok();
    assert!(short.stderr.contains("--full-curve"), "{}", short.stderr);
    let short = short.json();
    let full = rig.run("eval --json --full-curve").json();
    rig.edit("0.5", "0.05");
    let low = rig.run("eval --json").json();
    assert_eq!(full["fused"]["map50"], low["fused"]["map50"]);
    assert_eq!(full["fused"]["recall"], short["fused"]["recall"]);
    assert!(number(&low["fused"]["recall"]) > number(&short["fused"]["recall"]));
}

#[test]
fn each_model_of_a_comparison_scores_as_it_does_in_a_rig_of_its_own() {
    let Some(data) = data() else { return };
    let rig = msrs_rig(&data, "merge: {car: [truck, bus]}, classes: [person, car, bicycle]");
    rig.write(
        "people.onnx",
        onnx::Net::load(&data.join("third-party/person_rpi.onnx")).metadata("names", "[person]").bytes(),
    );
    let report = rig.run("eval --json --model people.onnx yolox.onnx --infrared-model people.onnx").json();
    let names: Vec<&Value> = list(&report["models"]).iter().map(|model| &model["model"]).collect();
    assert_eq!(names, ["yolox.onnx", "people.onnx", "yolox.onnx + people.onnx"]);
    assert_eq!(report["fused"], report["models"][0]["fused"]);
    let table = rig.run("eval --model people.onnx").ok().stdout;
    let figure = format!("{:.1}", number(&report["models"][1]["fused"]["map50"]));
    assert!(table.lines().any(|line| line.starts_with("people.onnx") && line.contains(&figure)), "{table}");

    rig.append("fusion: {infrared_model: {path: people.onnx}}");
    assert_eq!(rig.run("eval --json").json()["fused"], report["models"][2]["fused"]);
    rig.write(
        "rig.yaml",
        "cameras: {visible: {source: visible}, infrared: {source: infrared}}\nmodel: {path: people.onnx}",
    );
    assert_eq!(rig.run("eval --json").json()["fused"], report["models"][1]["fused"]);
}
