//! The same weights in every form give the same boxes, with no setting but the path.

use serde_json::Value;

use crate::support::forms::{self, wrap};
use crate::support::*;

/// A rig with one camera and a few pictures, and what the unwrapped model finds in them.
fn rig_and_boxes(data: &std::path::Path, without: &str) -> (Rig, Vec<Value>) {
    let rig = Rig::msrs(data, 4, "model: {path: model.onnx, backend: cpu}");
    rig.edit(&format!("  {without}: {{source: {without}}}\n"), "");
    wrap(data, &rig, "", "");
    let expected = rig.replay();
    (rig, expected)
}

#[test]
fn every_input_form() {
    let Some(data) = data() else { return };
    let (rig, expected) = rig_and_boxes(&data, "infrared");
    for form in forms::INPUTS.into_iter().chain(forms::STACKED) {
        wrap(&data, &rig, form, "");
        assert_eq!(agreement(&rig.replay(), &expected, 0.98), 1.0, "{form}");
    }
}

#[test]
fn a_grey_input() {
    let Some(data) = data() else { return };
    let (rig, expected) = rig_and_boxes(&data, "visible");
    wrap(&data, &rig, "1 channel", "");
    assert_eq!(agreement(&rig.replay(), &expected, 0.98), 1.0);
}

#[test]
fn every_output_form() {
    let Some(data) = data() else { return };
    let (rig, _) = rig_and_boxes(&data, "infrared");
    // Only some forms can be tailored. With square pictures, all have the same input.
    rig.edit("source: visible", "source: visible, crop: [100, 0, 580, 480]");
    let expected = rig.replay();
    for form in forms::OUTPUTS {
        wrap(&data, &rig, "", form);
        assert_eq!(agreement(&rig.replay(), &expected, 0.98), 1.0, "{form}");
    }
    for form in forms::LISTS {
        wrap(&data, &rig, "", form);
        let listed = rig.replay();
        assert_eq!(found_in(&expected, &listed, 0.98), 1.0, "{form}");
        assert_eq!(found_in(&listed, &expected, 0.45), 1.0, "{form}");
    }
}

#[test]
fn two_nhwc_inputs_with_three_heads_see_both_cameras_and_outlive_either() {
    let Some(data) = data() else { return };
    let (rig, expected) = rig_and_boxes(&data, "infrared");
    rig.edit("cameras:\n", "cameras:\n  infrared: {source: infrared}\n");
    wrap(&data, &rig, "two inputs", "tensorflow heads");
    let messages = rig.replay();
    assert_eq!(agreement(&messages, &expected, 0.98), 1.0);
    let mut objects = messages.iter().flat_map(|message| list(&message["detections"]));
    assert!(objects.all(|object| list(&object["seen_by"]).len() == 2));

    for (camera, index) in [("visible", 0), ("infrared", 1)] {
        let file = messages[index]["frames"][camera]["file"].as_str().unwrap();
        std::fs::remove_file(rig.path(camera).join(file)).unwrap();
    }
    let modes: Vec<Value> = rig.replay().iter().map(|message| message["mode"].clone()).collect();
    assert_eq!(modes, ["infrared_only", "visible_only", "fused", "fused"]);
}
