//! Other people's files give the boxes that their own programs give, with no setting but the path.

use serde_json::{Value, json};

use crate::support::*;

const LEAST_IOU: f64 = 0.7;
const SCORE_TOLERANCE: f64 = 0.05;

fn is_same(one: &Value, other: &Value) -> bool {
    one["label"] == other["label"]
        && iou(numbers(&one["box"]), numbers(&other["box"])) >= LEAST_IOU
        && (number(&one["score"]) - number(&other["score"])).abs() <= SCORE_TOLERANCE
}

/// How many of `these` are among `those`.
fn matched(these: &[Value], those: &[Value]) -> usize {
    these.iter().filter(|this| those.iter().any(|that| is_same(this, that))).count()
}

/// `min_score` is the one at which the right boxes were taken.
fn gives_its_right_boxes(name: &str, family: &str, min_score: f64) {
    let Some(data) = data() else { return };
    let rig = Rig::of_pictures(&data, &third_party(&data, name), &format!("min_score: {min_score}"));
    if name.contains("two_inputs") {
        rig.edit("visible}}", "visible}, infrared: {source: infrared}}");
        for picture in PICTURES {
            let file = format!("infrared/{picture}.jpg");
            rig.write(&file, std::fs::read(data.join("msrs").join(&file)).unwrap());
        }
    }
    let right = std::fs::read(data.join(format!("third-party/{name}.json"))).unwrap();
    let right: Value = serde_json::from_slice(&right).unwrap();
    let model = rig.run("check --json").json()["models"][0].clone();
    let labelled = |object: &Value| {
        let label = &model["classes"][number(&object["class"]) as usize];
        json!({"label": label, "score": object["score"], "box": object["box"]})
    };
    let messages = rig.replay();
    assert_eq!(messages.len(), PICTURES.len());

    let mut wanted = 0;
    let mut given = 0;
    let mut found = 0;
    let mut genuine = 0;
    for (message, picture) in messages.iter().zip(PICTURES) {
        let ours = list(&message["detections"]);
        let theirs: &[Value] = &list(&right[picture]).iter().map(labelled).collect::<Vec<_>>();
        wanted += theirs.len();
        given += ours.len();
        found += matched(theirs, ours);
        genuine += matched(ours, theirs);
    }
    figure(format_args!("{name}: {found} of its {wanted} boxes are found, and {genuine} of our {given} are its"));
    assert!(10 * found >= 9 * wanted && 10 * genuine >= 9 * given);
    assert_eq!(model["family"], family);
}

#[test]
fn deepstream_yolo() {
    gives_its_right_boxes("deepstream_v5_1class", "deepstream", 0.25);
}

#[test]
fn deimv2() {
    gives_its_right_boxes("deimv2_atto", "rtdetr", 0.25);
}

#[test]
fn nanodet() {
    gives_its_right_boxes("nanodet_m_320", "nanodet", 0.4);
}

#[test]
fn picodet() {
    gives_its_right_boxes("picodet_s_320", "nanodet", 0.4);
}

#[test]
fn picodet_with_paddles_nms() {
    gives_its_right_boxes("picodet_paddle_nms", "paddle", 0.25);
}

#[test]
fn tensorflow_lite_ssd() {
    gives_its_right_boxes("ssd_mobilenet_v1_tflite", "tensorflow", 0.5);
}

#[test]
fn tensorflow_yolov3_with_two_inputs() {
    gives_its_right_boxes("tf_yolov3_two_inputs", "yolov7", 0.25);
}

#[test]
fn ultraface() {
    gives_its_right_boxes("ultraface_rfb_320", "ssd", 0.25);
}

#[test]
fn yolo_fastestv2() {
    gives_its_right_boxes("yolo_fastestv2", "fastestv2", 0.25);
}

#[test]
fn yolox_for_people() {
    gives_its_right_boxes("person_rpi", "yolox", 0.25);
}

#[test]
fn yolox_with_a_root_before_its_nms() {
    gives_its_right_boxes("yolox_handsign_post", "yolox", 0.25);
}
