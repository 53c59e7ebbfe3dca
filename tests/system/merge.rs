//! `model.merge` reports several classes as one.

use serde_json::{Value, json};

use crate::support::onnx::*;
use crate::support::*;

/// A list with a truck and a car in one place, and a bus and a person in others.
fn vehicles(settings: &str) -> Rig {
    let rows = [
        [10.0, 10.0, 40.0, 40.0, 0.9, 7.0],
        [11.0, 10.0, 41.0, 40.0, 0.8, 2.0],
        [50.0, 10.0, 90.0, 40.0, 0.7, 5.0],
        [10.0, 50.0, 20.0, 90.0, 0.6, 0.0],
    ];
    let net = Net::giving(96, &[1, 300, 6], |at| rows.get(at as usize / 6).map_or(0.0, |row| row[at as usize % 6]));
    Rig::of_grey(&net.bytes(), settings)
}

fn labels(rig: &Rig) -> Value {
    list(&rig.replay()[0]["detections"]).iter().map(|object| object["label"].clone()).collect()
}

#[test]
fn merged_classes_have_one_name_and_one_box() {
    assert_eq!(labels(&vehicles("")), json!(["truck", "car", "bus", "person"]));
    assert_eq!(labels(&vehicles("merge: {car: [Truck, bus]}")), json!(["car", "car", "person"]));
    assert_eq!(
        labels(&vehicles("merge: {vehicle: [car, truck, bus]}, classes: [vehicle]")),
        json!(["vehicle", "vehicle"])
    );
    assert!(vehicles("merge: {car: [truck, bus]}").run("check").ok().stdout.contains("truck, bus as car"));
}

#[test]
fn a_merge_that_cannot_work_is_refused() {
    for (settings, words) in [
        ("merge: {car: [truk]}", "did you mean `truck`"),
        ("merge: {car: []}", "{car: [truck, bus]}"),
        ("merge: {car: [bus], coach: [bus]}", "`bus` is listed twice"),
        ("merge: {car: [bus], vehicle: [car]}", "itself merged into `vehicle`"),
        ("merge: {car: [bus]}, classes: [bus]", "reports as `car`"),
    ] {
        vehicles(settings).run("check").fails(78, &[words]);
    }
}

#[test]
fn eval_merges_the_labels_too() {
    let rig = vehicles("merge: {car: [truck, bus]}");
    let labels = json!({
        "images": [{"id": 1, "file_name": "a.png", "width": 96, "height": 96}],
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "bus"}],
        "annotations": [
            {"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 10, 30, 30]},
            {"id": 2, "image_id": 1, "category_id": 2, "bbox": [50, 10, 40, 30]},
        ],
    });
    rig.write("labels.json", labels.to_string());
    let report = rig.run("eval --labels labels.json").ok().stdout;
    assert!(report.contains("100.0") && !report.contains("bus"), "{report}");
}
