//! Each key of `model.output.head` has its effect, and a refusal's description is a way forward.

use serde_json::{Value, json};

use crate::support::onnx::*;
use crate::support::*;

/// A model for 96x96 whose output has `rows` rows like `usual`, but for one.
fn table(rows: i64, usual: &[f32], row: i64, values: &[f32]) -> Net {
    let width = values.len() as i64;
    Net::giving(96, &[1, rows, width], |at| if at / width == row { values } else { usual }[(at % width) as usize])
}

/// Each object as its label, its score in hundredths, and its box in whole pixels.
#[track_caller]
fn found(net: &Net, head: &str) -> Vec<Value> {
    let messages = Rig::of_grey(&net.bytes(), &format!("labels: [a, b], output: {{head: {{{head}}}}}")).replay();
    let in_short = |object: &Value| {
        let edges = numbers::<4>(&object["box"]).map(|edge| edge.round() as i64);
        json!([object["label"], (number(&object["score"]) * 100.0).round() as i64, edges])
    };
    list(&messages[0]["detections"]).iter().map(in_short).collect()
}

const BOXES_AND_SCORES: &str = "tensors: [{columns: [boxes, scores]}]";

#[test]
fn coding_unit_and_y_first_say_what_decoded_values_are() {
    let net = table(10, &[0.0; 6], 3, &[30.0, 40.0, 50.0, 44.0, 0.0, 0.9]);
    for (keys, edges) in [
        ("coding: corners, y_first: false", [30, 40, 50, 44]),
        ("coding: corners, y_first: true", [40, 30, 44, 50]),
        ("coding: corner_size, y_first: false", [30, 40, 80, 84]),
        ("coding: centre, y_first: false", [5, 18, 55, 62]),
    ] {
        assert_eq!(found(&net, &format!("{BOXES_AND_SCORES}, {keys}")), [json!(["b", 90, edges])], "{keys}");
    }
    let net = table(10, &[0.0; 6], 3, &[0.25, 0.5, 0.5, 0.75, 0.0, 0.9]);
    let head = format!("{BOXES_AND_SCORES}, coding: corners, unit: fractions");
    assert_eq!(found(&net, &head), [json!(["b", 90, [24, 48, 48, 72]])]);
}

#[test]
fn columns_names_and_classes_say_where_the_parts_are() {
    let row = [0.5, 0.8, 0.4, 10.0, 20.0, 30.0, 60.0, 0.7];
    let mut net = table(10, &[0.0; 8], 3, &row);
    let edges = [10, 20, 30, 60];
    for (tensors, label, score) in [
        ("[{columns: [objectness, scores, boxes, skip]}]", "a", 40),
        ("[{columns: [skip, scores, boxes, objectness]}]", "a", 56),
        ("[{columns: [scores, skip, boxes, rest]}], classes: 2", "b", 80),
    ] {
        let head = format!("tensors: {tensors}, coding: corners");
        assert_eq!(found(&net, &head), [json!([label, score, edges])], "{tensors}");
    }
    net.give("other", &[1, 10, 8], |at| if at / 8 == 3 { row[at as usize % 8] / 2.0 } else { 0.0 });
    let head = "tensors: [{names: [other], columns: [scores, skip, boxes, skip]}], coding: corners";
    assert_eq!(found(&net, head), [json!(["b", 40, [5, 10, 15, 30]])]);
}

#[test]
fn layout_says_which_axis_counts_the_boxes() {
    let values = [10.0, 20.0, 30.0, 60.0, 0.0, 0.9];
    let by_column = Net::giving(96, &[1, 6, 6], |at| if at % 6 == 5 { values[at as usize / 6] } else { 0.0 });
    let head = |layout: &str| format!("{BOXES_AND_SCORES}, coding: corners, layout: {layout}");
    assert_eq!(found(&by_column, &head("boxes_last")), [json!(["b", 90, [10, 20, 30, 60]])]);
    let wrong = format!("labels: [a, b], output: {{head: {{{}}}}}", head("boxes_first"));
    Rig::of_grey(&by_column.bytes(), &wrong).run("check").fails(78, &["contradict `model.output.head`"]);
}

#[test]
fn activation_first_class_and_nms_say_what_the_scores_are() {
    let edges = [10, 20, 30, 60];
    let logits = table(10, &[0.0, 0.0, 0.0, 0.0, 9.0, -9.0, -9.0], 3, &[10.0, 20.0, 30.0, 60.0, 1.0, -9.0, 1.0]);
    let head = |activation: &str| {
        format!("tensors: [{{columns: [boxes, background, scores]}}], coding: corners, activation: {activation}")
    };
    assert_eq!(found(&logits, &head("sigmoid")), [json!(["b", 73, edges])]);
    assert_eq!(found(&logits, &head("softmax")), [json!(["b", 50, edges])]);

    let row = [10.0, 20.0, 30.0, 60.0, 0.9, 1.0];
    let twice = Net::giving(96, &[1, 10, 6], |at| if at < 12 { row[at as usize % 6] } else { 0.0 });
    let head = |keys: &str| format!("tensors: [{{columns: [boxes, score, class]}}], coding: corners, {keys}");
    assert_eq!(found(&twice, &head("first_class: 0")), [json!(["b", 90, edges])]);
    assert_eq!(found(&twice, &head("first_class: 1")), [json!(["a", 90, edges])]);
    assert_eq!(found(&twice, &head("nms: false")).len(), 2);
}

#[test]
fn strides_bins_cell_centre_and_unit_place_distances() {
    // Row 4 is the middle of 3x3 cells, and row 1 of 2x2 is at the top right.
    let distances = |rows, row| table(rows, &[0.25, 0.25, 0.25, 0.25, 0.0, 0.0], row, &[0.5, 0.25, 0.5, 0.5, 0.0, 0.9]);
    let head = |keys: &str| format!("{BOXES_AND_SCORES}, coding: distances, {keys}");
    assert_eq!(found(&distances(9, 4), &head("strides: [32]")), [json!(["b", 90, [32, 40, 64, 64]])]);
    assert_eq!(found(&distances(4, 1), &head("strides: [48]")), [json!(["b", 90, [48, 12, 96, 48]])]);
    assert_eq!(found(&distances(9, 4), &head("strides: [32], cell_centre: 0")), [json!(["b", 90, [16, 24, 48, 48]])]);
    let pixels = table(9, &[4.0, 4.0, 4.0, 4.0, 0.0, 0.0], 4, &[1.0, 2.0, 3.0, 4.0, 0.0, 0.9]);
    assert_eq!(found(&pixels, &head("strides: [32], unit: pixels")), [json!(["b", 90, [47, 46, 51, 52]])]);
    // With two predictions for each cell, row 9 is the middle cell's second or the first cell's.
    let doubled = |order: &str| head(&format!("strides: [32], anchors_per_cell: [2], anchor_order: {order}"));
    assert_eq!(found(&distances(18, 9), &doubled("by_cell")), [json!(["b", 90, [32, 40, 64, 64]])]);
    assert_eq!(found(&distances(18, 9), &doubled("by_anchor")), [json!(["b", 90, [0, 8, 32, 32]])]);
    // Each side's two bins: all on 0, all on 1, or half on each.
    let bins = table(9, &[0.0; 10], 4, &[20.0, 0.0, 0.0, 20.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.9]);
    assert_eq!(found(&bins, &head("strides: [32], bins: 2")), [json!(["b", 90, [48, 16, 64, 64]])]);
}

#[test]
fn anchors_their_order_and_their_factors_place_offsets() {
    let offsets = table(18, &[0.0, 0.0, 0.0, 0.0, -9.0, -9.0], 9, &[3f32.ln(), 0.0, 2f32.ln(), 0.0, -9.0, 9.0]);
    let anchored = "strides: [32], anchors_per_cell: [2], anchors: [[4, 4], [10, 20]]";
    for (keys, edges) in [
        // Row 9 has the second anchor either way: of the first cell, or of the middle one.
        ("coding: darknet, anchor_order: by_anchor", [14, 6, 34, 26]),
        ("coding: darknet, anchor_order: by_cell", [46, 38, 66, 58]),
        ("coding: darknet, anchor_order: by_cell, scale_xy: [2]", [54, 38, 74, 58]),
        ("coding: priors, anchor_order: by_cell, variances: [1, 1]", [49, 38, 69, 58]),
        ("coding: priors, anchor_order: by_cell", [43, 38, 55, 58]),
        ("coding: yolov5, anchor_order: by_cell", [55, 38, 73, 58]),
    ] {
        assert_eq!(
            found(&offsets, &format!("{BOXES_AND_SCORES}, {anchored}, {keys}")),
            [json!(["b", 100, edges])],
            "{keys}"
        );
    }
}

#[test]
fn a_mistake_in_a_description_is_named() {
    let net = table(10, &[0.0; 6], 3, &[30.0, 40.0, 50.0, 44.0, 0.0, 0.9]);
    for (head, words) in [
        ("tensors: [{columns: [scores]}]", "has `boxes`"),
        ("tensors: [{columns: [boxes, scroes]}]", "scores"),
        ("tensors: [{columns: [boxes, score]}]", "both `score` and `class`"),
        ("tensors: [{columns: [boxes, scores]}], strides: [0]", "from 1 to 4096"),
        ("tensors: [{columns: [boxes, scores]}], coding: corners, bins: 8", "`bins` does not go with"),
        ("tensors: [{names: [outptu], columns: [boxes, scores]}]", "Its outputs are `output`"),
        ("tensors: [{columns: [boxes, scores]}], strides: [8, 16]", "give 180 cells"),
        ("tensors: [{columns: [scores, boxes]}], activation: none", "scores lie outside 0 to 1"),
    ] {
        let rig = Rig::of_grey(&net.bytes(), &format!("output: {{head: {{{head}}}}}"));
        rig.run("check").fails(78, &["head", words]);
    }
}

#[test]
fn a_refusals_description_needs_only_its_columns_corrected() {
    let Some(data) = data() else { return };
    let original = Net::load(&data.join("third-party/nanodet_m_320.onnx"));
    let fed = "input: {channel_order: bgr, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], pad: 0}";
    let expected = Rig::of_pictures(&data, &original.bytes(), "").replay();

    // No known family has two columns of its own between the scores and the bins.
    let mut net = original.bare();
    for stride in [8, 16, 32] {
        let bins = format!("dis_pred_stride_{stride}");
        let extra = net.slice(&bins, 2, 0..2);
        let rows = net.concat(&[&format!("cls_pred_stride_{stride}"), &extra, &bins], 2);
        net.output(&format!("level_{stride}"), &rows, FLOAT, &[1, -1, 114]);
    }
    let refusal = Rig::of_pictures(&data, &net.bytes(), fed).run("check");
    assert_eq!(refusal.status, 78, "{}", refusal.stdout);
    let offered = refusal.stderr.split("`model.output.head: ").nth(1).unwrap().split('`').next().unwrap();
    assert!(offered.contains(r#"["level_8", "level_16", "level_32"]"#), "{offered}");
    assert!(offered.contains("strides: [8, 16, 32]"), "{offered}");

    let (names, _) = offered.split_once("columns:").unwrap();
    let corrected = format!("{names}columns: [scores, skip, skip, boxes]}}], bins: 8}}");
    let rig = Rig::of_pictures(&data, &net.bytes(), &format!("{fed}, output: {{head: {corrected}}}"));
    assert_eq!(agreement(&rig.replay(), &expected, 0.98), 1.0);
}
