//! The whole pipeline against the simulated rig's ground truth.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::*;

const FPS: f64 = 30.0;

/// How a replay's detections match the ground truth.
#[derive(Default)]
struct Matches {
    found: u32,
    total: u32,
    /// For each actor, the track ids that it had in turn.
    ids: BTreeMap<u64, Vec<u64>>,
}

/// Whether another actor is in almost the same place.
fn is_hidden(object: &Value, annotations: &[Value]) -> bool {
    let [x, y] = numbers(&object["bbox"]);
    let mut others =
        annotations.iter().filter(|other| other["image_id"] == object["image_id"] && other["id"] != object["id"]);
    others.any(|other| {
        let [other_x, other_y] = numbers(&other["bbox"]);
        (other_x - x).hypot(other_y - y) < 12.0
    })
}

fn match_with_the_truth(messages: &[Value], annotations: &[Value]) -> Matches {
    let mut matches = Matches::default();
    for object in annotations.iter().filter(|object| object["iscrowd"] == 0) {
        matches.total += 1;
        let ids = matches.ids.entry(object["track"].as_u64().unwrap()).or_default();
        let [x, y, width, height] = numbers(&object["bbox"]);
        let frame = number(&object["image_id"]) as usize;
        let fits = |detection: &&Value| iou(numbers(&detection["box"]), [x, y, x + width, y + height]) > 0.7;
        let Some(detection) = list(&messages[frame]["detections"]).iter().find(fits) else { continue };
        matches.found += 1;
        // While one hides another, a box fits both, so ids are compared before and after.
        if !is_hidden(object, annotations)
            && let Some(id) = detection["track"].as_u64()
            && ids.last() != Some(&id)
        {
            ids.push(id);
        }
    }
    matches
}

/// An event at a zone or a line.
#[derive(Debug)]
struct Event<'a> {
    actor: u64,
    kind: &'a str,
    seconds: f64,
}

fn assert_events_match_the_truth(messages: &[Value], matches: &Matches) {
    let mut events = Vec::new();
    for (frame, message) in messages.iter().enumerate() {
        for event in optional_list(&message["events"]) {
            let (&actor, _) = matches.ids.iter().find(|(_, ids)| event["track"] == ids[0]).unwrap();
            events.push(Event { actor, kind: event["type"].as_str().unwrap(), seconds: frame as f64 / FPS });
        }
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
    for (actor, kind, seconds) in expected {
        let fits = |event: &Event| event.actor == actor && event.kind == kind && (event.seconds - seconds).abs() < 0.35;
        assert!(events.iter().any(fits), "{actor} {kind}: {events:?}");
    }
}

#[test]
fn ids_hold_through_nightfall_and_a_shutter_and_events_match_the_truth() {
    let rig = Rig::simulated_once();
    let messages = rig.replay();
    assert_eq!(messages.len(), 720);
    assert_eq!(messages[175]["mode"], "visible_only");
    assert_eq!(messages[220]["mode"], "fused");

    let truth: Value = serde_json::from_str(&rig.read("labels.json")).unwrap();
    let matches = match_with_the_truth(&messages, list(&truth["annotations"]));
    let Matches { found, total, ids } = &matches;
    figure(format_args!("simulated rig: {found} of {total} boxes found; ids {ids:?}"));
    assert!(found * 100 > total * 93);
    assert!(ids.values().all(|ids| ids.len() == 1), "{ids:?}");
    assert_events_match_the_truth(&messages, &matches);

    let night = &messages[450]["detections"][0];
    assert_eq!(night["seen_by"], json!(["infrared"]));
    assert!((33.5..36.0).contains(&number(&night["max_temperature_c"])), "{night}");

    let infrared_frames = messages.iter().map(|message| &message["frames"]["infrared"]);
    let fresh: Vec<&Value> = infrared_frames.filter(|frame| frame["reused"] == false).collect();
    assert!(fresh.len() > 100);
    assert!(fresh.windows(2).all(|pair| number(&pair[0]["index"]) < number(&pair[1]["index"])));

    for (again, first) in rig.replay().iter().zip(&messages) {
        assert_eq!(again["detections"], first["detections"], "two replays differ");
    }
}

fn count_detections(messages: &[Value], wanted: impl Fn(&Value) -> bool) -> usize {
    messages.iter().flat_map(|message| list(&message["detections"])).filter(|object| wanted(object)).count()
}

fn is_car_on_the_road(object: &Value) -> bool {
    let [_, top, _, bottom] = numbers(&object["box"]);
    object["label"] == "car" && (301.0..379.0).contains(&((top + bottom) / 2.0))
}

#[test]
fn a_knocked_rig_is_suspect_and_a_mask_hides_what_is_in_it() {
    let rig = Rig::simulated_once();
    rig.write("calibration.yaml", rig.read("calibration.yaml").replace("26.000", "46.000"));
    // Two cars are in view for some 200 frames each.
    let cars = count_detections(&rig.replay(), is_car_on_the_road);
    assert!(cars > 200, "only {cars} cars were detected without the mask");

    rig.append("masks: [{polygon: [[-200, 300], [900, 300], [900, 380], [-200, 380]], classes: [car]}]");
    let messages = rig.replay();
    assert_eq!(messages[0]["alignment"], "calibrated");
    assert_eq!(messages[140]["alignment"], "suspect");
    assert!((number(&messages[140]["misalignment_px"]) - 20.0).abs() < 3.0);
    assert_eq!(count_detections(&messages, is_car_on_the_road), 0);
    assert!(count_detections(&messages, |object| object["label"] == "person") > messages.len());
}

#[test]
fn blend_keeps_working_through_the_shutter() {
    let rig = Rig::simulated_once();
    rig.edit("fusion:", "fusion:\n  mode: Blend");
    let messages = rig.replay();
    for (frame, seen_by) in [(100, json!(["visible", "infrared"])), (180, json!(["visible"]))] {
        let message = &messages[frame];
        assert!(list(&message["detections"]).len() >= 3, "{message}");
        assert_eq!(message["detections"][0]["seen_by"], seen_by, "{message}");
    }
}
