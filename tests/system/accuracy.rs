//! Real models on real pictures, against independent references.

use std::process::Command;

use crate::support::*;

fn python(script: &str, arguments: &[std::path::PathBuf]) -> Option<Outcome> {
    let mut command = Command::new(tool("PITVIPER_TEST_PYTHON")?);
    command.arg(repository("tests/reference").join(script)).args(arguments);
    Some(Outcome::of(&mut command).ok())
}

#[test]
fn cpu_boxes_agree_with_onnx_runtime() {
    let Some(data) = data() else { return };
    for name in ["yolov5n", "yolox_nano"] {
        let model = data.join(format!("models/{name}.onnx"));
        let rig = Rig::msrs(&data, 60, &format!("model: {{path: {}, tailor: false}}", model.display()));
        rig.edit("  infrared: {source: infrared}\n", "");
        let Some(reference) = python("onnxruntime_boxes.py", &[model, rig.path("visible")]) else { return };
        let classes = rig.run("check --json").json()["models"][0]["classes"].clone();
        let mut expected = reference.lines();
        for object in expected.iter_mut().flat_map(|message| message["detections"].as_array_mut().unwrap()) {
            let class: usize = object["label"].as_str().unwrap().parse().unwrap();
            object["label"] = classes[class].clone();
        }
        let share = agreement(&rig.replay(), &expected, 0.85);
        figure(format_args!("{name}: {:.1}% agree with ONNX Runtime", 100.0 * share));
        assert!(share >= 0.95, "{name}: {share}");
    }
}

#[test]
fn fusion_beats_either_camera_and_eval_agrees_with_pycocotools() {
    let Some(data) = data() else { return };
    for (name, least) in [("yolov5n", 60.5), ("yolox_nano", 55.0)] {
        let rig =
            Rig::msrs(&data, 181, &format!("model: {{path: {}/models/{name}.onnx, min_score: 0.05}}", data.display()));
        let labels = data.join("msrs/labels.json");
        let scores = Outcome::of(rig.command("eval --json").arg("--labels").arg(&labels)).json();
        let fused = number(&scores["fused"]["map50"]);
        let visible = number(&scores["visible"]["map50"]);
        let infrared = number(&scores["infrared"]["map50"]);
        figure(format_args!("{name}: mAP50 {fused:.2} fused, {visible:.2} visible, {infrared:.2} infrared"));
        assert!(fused >= least);
        assert!(fused > visible.max(infrared) + 10.0);
        if name == "yolox_nano" {
            rig.write("messages", rig.run("replay").ok().stdout);
            let Some(reference) = python("coco_map.py", &[labels, rig.path("messages")]) else { return };
            let [map50, map] = numbers(&serde_json::from_str(reference.stdout.lines().last().unwrap()).unwrap());
            figure(format_args!("pycocotools: {map50:.2}"));
            assert!((map50 - fused).abs() < 0.1, "{map50} {map}");
            assert!((map - number(&scores["fused"]["map"])).abs() < 0.1, "{map50} {map}");
        }
    }
}

#[test]
fn expected_objects_expose_a_wrong_range_and_name_the_setting() {
    let Some(data) = data() else { return };
    let rig = Rig::simulated_once();
    let picture = data.join("msrs/infrared/00004N.jpg");
    rig.edit(
        "simulated.onnx",
        &format!(
            "{}/models/yolox_nano.onnx\n  verify: [{{image: {}, infrared: true, expect: [Person]}}]",
            data.display(),
            picture.display()
        ),
    );
    rig.run("check").ok();
    rig.append("  input: {range: 1}");
    rig.run("check").fails(78, &["does not find `Person`", "range: 255"]);
}

#[test]
fn nms_iou_and_channel_order_change_the_detections() {
    let Some(data) = data() else { return };
    let detections = |keys: &str| -> Vec<serde_json::Value> {
        let model = format!("model: {{path: {}, {keys}}}", data.join("models/yolox_nano.onnx").display());
        let messages = Rig::msrs(&data, 8, &model).replay();
        messages.iter().flat_map(|message| list(&message["detections"]).to_vec()).collect()
    };
    let usual = detections("");
    assert!(detections("nms_iou: 0.95").len() > usual.len());
    assert_eq!(detections("input: {channel_order: bgr}"), usual);
    assert_ne!(detections("input: {channel_order: rgb}"), usual);
}
