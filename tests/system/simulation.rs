//! The whole pipeline against the simulated rig's ground truth.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn ids_hold_through_nightfall_and_a_shutter_and_events_match_the_truth() {
    let rig = Rig::simulated(false);
    let (messages, truth) = (rig.replay(), serde_json::from_str::<Value>(&rig.read("labels.json")).unwrap());
    assert!(messages.len() == 720 && messages[175]["mode"] == "visible_only" && messages[220]["mode"] == "fused");
    let (mut ids, mut found, mut total) = (BTreeMap::<u64, Vec<u64>>::new(), 0, 0);
    for object in list(&truth["annotations"]).iter().filter(|object| object["iscrowd"] == 0) {
        let ([x, y, width, height], frame) = (numbers(&object["bbox"]), number(&object["image_id"]) as usize);
        let seen = list(&messages[frame]["detections"])
            .iter()
            .find(|seen| iou(numbers(&seen["box"]), [x, y, x + width, y + height]) > 0.7);
        (found, total) = (found + u32::from(seen.is_some()), total + 1);
        // While one hides another, a box fits both, so ids are compared before and after.
        let beside = |other: &&Value| other["image_id"] == frame && other["id"] != object["id"];
        let hidden = list(&truth["annotations"])
            .iter()
            .filter(beside)
            .any(|other| (number(&other["bbox"][0]) - x).hypot(number(&other["bbox"][1]) - y) < 12.0);
        let seen = seen.filter(|_| !hidden);
        ids.entry(object["track"].as_u64().unwrap()).or_default().extend(seen.and_then(|seen| seen["track"].as_u64()));
    }
    ids.values_mut().for_each(Vec::dedup);
    figure(format_args!("simulated rig: {found} of {total} boxes found; ids {ids:?}"));
    assert!(found * 100 > total * 93 && ids.values().all(|ids| ids.len() == 1), "{ids:?}");

    let actor = |track: &Value| *ids.iter().find(|(_, ids)| track == ids[0]).unwrap().0;
    let mut events: Vec<(u64, String, f64)> = Vec::new();
    for (frame, message) in messages.iter().enumerate() {
        events.extend(
            list(&message["events"])
                .iter()
                .map(|event| (actor(&event["track"]), event["type"].as_str().unwrap().into(), frame as f64 / 30.0)),
        );
    }
    // From the actors' paths: the porch spans x 330 to 470, the line is at x 320, and a zone's events settle for 0.2 s.
    let expected = [
        (5, "cross", 4.5),
        (1, "enter", 12.44),
        (4, "enter", 17.16),
        (1, "dwell", 17.24),
        (6, "cross", 18.5),
        (1, "leave", 19.02),
        (4, "leave", 20.81),
    ];
    assert_eq!(events.len(), expected.len(), "{events:?}");
    for (actor, kind, time) in expected {
        assert!(
            events.iter().any(|event| (event.0, &*event.1) == (actor, kind) && (event.2 - time).abs() < 0.35),
            "{actor} {kind}: {events:?}"
        );
    }
    let night = &messages[450]["detections"][0];
    assert!(
        night["seen_by"] == json!(["infrared"]) && (33.5..36.0).contains(&number(&night["max_temperature_c"])),
        "{night}"
    );
    let fresh: Vec<&Value> = messages
        .iter()
        .map(|message| &message["frames"]["infrared"])
        .filter(|frame| frame["reused"] == false)
        .collect();
    assert!(fresh.windows(2).all(|pair| number(&pair[0]["index"]) < number(&pair[1]["index"])));
    assert!(rig.replay().iter().zip(&messages).all(|(a, b)| a["detections"] == b["detections"]), "two replays differ");
}

#[test]
fn a_knocked_rig_is_suspect_and_a_mask_hides_what_is_in_it() {
    let rig = Rig::simulated(false);
    rig.write("calibration.yaml", rig.read("calibration.yaml").replace("26.000", "46.000"));
    rig.append("masks: [{polygon: [[-200, 300], [900, 300], [900, 380], [-200, 380]], classes: [car]}]");
    let messages = rig.replay();
    let is_masked = |object: &Value| {
        object["label"] == "car" && (602.0..758.0).contains(&(number(&object["box"][1]) + number(&object["box"][3])))
    };
    assert!(messages[0]["alignment"] == "calibrated" && messages[140]["alignment"] == "suspect");
    assert!((number(&messages[140]["misalignment_px"]) - 20.0).abs() < 3.0);
    assert!(messages.iter().flat_map(|message| list(&message["detections"])).all(|object| !is_masked(object)));
}

#[test]
fn blend_keeps_working_through_the_shutter() {
    let rig = Rig::simulated(false);
    rig.edit("fusion:", "fusion:\n  mode: Blend");
    let messages = rig.replay();
    for (frame, seen_by) in [(100, json!(["visible", "infrared"])), (180, json!(["visible"]))] {
        assert!(
            list(&messages[frame]["detections"]).len() >= 3 && messages[frame]["detections"][0]["seen_by"] == seen_by,
            "{}",
            messages[frame]
        );
    }
}
