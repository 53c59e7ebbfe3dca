//! Alarms in replays: on real footage, on a made-up fire, and in the annotated video.

use std::path::Path;
use std::process::Command;

use image::{ImageBuffer, Luma};
use serde_json::{Value, json};

use crate::support::stand_in::use_stand_ins;
use crate::support::*;

const CLIP_FPS: f64 = 30.0;

/// Only a zone over the whole picture, and the classes.
fn watching(data: &Path, classes: &str) -> String {
    format!(
        "model: {{path: {}/models/yolox_nano.onnx}}\n\
         zones: [{{name: all, polygon: [[0, 0], [640, 0], [640, 480], [0, 480]]}}]\n\
         alarms: [{{name: intruder, zone: all, classes: [{classes}]}}]",
        data.display()
    )
}

/// Each start with its message's number. Every start has one end.
fn starts(messages: &[Value]) -> Vec<(f64, &Value)> {
    let mut starts = Vec::new();
    let mut open = Vec::new();
    for message in messages {
        for alarm in optional_list(&message["alarms"]) {
            if alarm["state"] == "start" {
                starts.push((number(&message["seq"]), alarm));
                open.push(&alarm["id"]);
            } else {
                open.remove(open.iter().position(|id| **id == alarm["id"]).expect("an end without a start"));
            }
        }
    }
    assert!(open.is_empty(), "{open:?} never ended");
    starts
}

/// `entries` has the frames at which people come into the picture, model-labelled.
#[track_caller]
fn each_entry_alarms_within_2_s(starts: &[(f64, &Value)], entries: [f64; 5]) {
    let delays: Vec<f64> = starts.iter().zip(entries).map(|((frame, _), entry)| (frame - entry) / CLIP_FPS).collect();
    figure(format_args!("{} alarms; the first five come after {delays:.1?} s", starts.len()));
    assert!(delays.len() == 5 && delays.iter().all(|delay| (0.0..=2.0).contains(delay)), "{starts:?}");
}

#[test]
fn five_people_on_the_pier_are_five_alarms_and_the_reflection_is_none() {
    let Some(data) = data() else { return };
    let messages = Rig::clip(&data, "pier", &watching(&data, "person")).replay();
    let starts = starts(&messages);
    assert_eq!(starts.len(), 5, "{starts:?}");
    each_entry_alarms_within_2_s(&starts, [0.0, 0.0, 17.0, 119.0, 173.0]);
    // People come in at the left, and the life ring's reflection is on the right.
    assert!(starts.iter().all(|(_, alarm)| number(&alarm["box"][2]) < 150.0));
    let mut near_misses = messages.iter().flat_map(|message| optional_list(&message["near_misses"]));
    assert!(near_misses.any(|near_miss| number(&near_miss["box"][0]) > 450.0 && near_miss["failed"] == "min_score"));
}

#[test]
fn fusion_finds_people_in_smoke_and_alarms_once_for_each() {
    let Some(data) = data() else { return };
    let messages = Rig::clip(&data, "smoke", &watching(&data, "person")).replay();
    let has_person = |message: &&Value| list(&message["detections"]).iter().any(|object| object["label"] == "person");
    let with_person = messages.iter().filter(has_person).count();
    figure(format_args!("a person in {with_person} of {} smoke frames", messages.len()));
    assert_eq!(messages.len(), 590);
    assert!(with_person >= 490);
    assert!(messages.iter().all(|message| message["mode"] == "fused"));

    let starts = starts(&messages);
    assert!((5..=7).contains(&starts.len()), "{starts:?}");
    each_entry_alarms_within_2_s(&starts, [77.0, 100.0, 107.0, 134.0, 169.0]);
    // What the detector finds among the scooters is under 90 px tall.
    assert!(starts.iter().all(|(_, alarm)| number(&alarm["box"][3]) - number(&alarm["box"][1]) > 120.0), "{starts:?}");
}

#[test]
fn a_noisy_still_of_parked_cars_raises_nothing_in_a_minute() {
    let Some(data) = data() else { return };
    let cameras = "cameras: {visible: {source: visible, fps: 3}, infrared: {source: infrared, fps: 3}}";
    let rig = Rig::new(&format!("{cameras}\n{}", watching(&data, "person, car")));
    let mut noise = fastrand::Rng::with_seed(1);
    for camera in ["visible", "infrared"] {
        let still = image::open(data.join(format!("msrs/{camera}/00182D.jpg"))).unwrap().into_rgb8();
        std::fs::create_dir(rig.path(camera)).unwrap();
        for index in 0..180 {
            let mut frame = still.clone();
            frame.iter_mut().for_each(|level| *level = level.saturating_add_signed(noise.i8(-14..=14)));
            frame.save(rig.path(&format!("{camera}/{index:03}.bmp"))).unwrap();
        }
    }
    let messages = rig.replay();
    assert_eq!(starts(&messages), []);
    let mut near_misses = messages.iter().flat_map(|message| optional_list(&message["near_misses"]));
    assert!(near_misses.any(|near_miss| near_miss["label"] == "car" && near_miss["failed"] == "min_travel"));
}

/// A real infrared picture of people as temperatures, at 4 Hz, with a dead pixel. From 1 s on, a spot warms by 100 °C
/// a second from 25 °C.
fn fire(data: &Path, rest: &str) -> Rig {
    let rig = Rig::new(&format!(
        "cameras: {{infrared: {{source: frames, fps: 4, kelvin_per_count: 0.01}}}}\n\
         zones: [{{name: racks, polygon: [[0, 0], [99, 0], [99, 99], [0, 99]]}},\n        \
                 {{name: office, polygon: [[100, 0], [640, 0], [640, 99], [100, 99]]}}]\n\
         alarms: [{{name: hot, zone: racks, above_c: 80, for_s: 1}}, {{name: cool, zone: office, above_c: 80}}]\n{rest}"
    ));
    let scene = image::open(data.join("msrs/infrared/00004N.jpg")).unwrap().into_luma8();
    std::fs::create_dir(rig.path("frames")).unwrap();
    for index in 0..20 {
        let spot_c = (25.0 + 100.0 * (index as f32 / 4.0 - 1.0)).clamp(25.0, 380.0);
        let level = |x, y| match (x, y) {
            (40..70, 40..70) => (100.0 * (spot_c + 273.15)) as u16,
            (300, 50) => u16::MAX,
            _ => 28_500 + 9 * u16::from(scene.get_pixel(x, y)[0]),
        };
        let frame = ImageBuffer::from_fn(scene.width(), scene.height(), |x, y| Luma([level(x, y)]));
        frame.save(rig.path(&format!("frames/{index:02}.tiff"))).unwrap();
    }
    rig
}

#[test]
fn a_hot_spot_alarms_once_with_or_without_a_model_and_people_are_still_found() {
    let Some(data) = data() else { return };
    let model = format!("model: {{path: {}/models/yolox_nano.onnx, classes: [person]}}", data.display());
    for model in [model.as_str(), ""] {
        let rig = fire(&data, model);
        rig.run("check").ok();
        let messages = rig.replay();
        // Frame 7 is the first above 80 °C.
        let [(11.0, alarm)] = starts(&messages)[..] else { panic!("{:?}", starts(&messages)) };
        assert_eq!((&alarm["name"], &alarm["zone"]), (&json!("hot"), &json!("racks")));
        assert!(iou(numbers(&alarm["box"]), [40.0, 40.0, 70.0, 70.0]) > 0.1);
        let temperatures = &messages[19]["zone_temperatures_c"];
        assert!((number(&temperatures["racks"]) - 380.0).abs() < 0.2 && number(&temperatures["office"]) < 40.0);
        assert!(messages.iter().all(|message| list(&message["detections"]).is_empty() == model.is_empty()));
    }
}

#[test]
fn a_heat_alarm_without_temperatures_is_refused_and_a_rig_without_a_model_says_what_it_cannot_do() {
    let Some(data) = data() else { return };
    let rig = fire(&data, "");
    for command in ["build", "bench"] {
        rig.run(command).fails(78, &["has no `model`"]);
    }
    rig.edit(", kelvin_per_count: 0.01", "");
    rig.run("check").fails(78, &["`hot` needs temperatures", "kelvin_per_count"]);
    assert!(rig.run("replay").ok().stderr.contains("the alarm `hot` cannot fire"));
}

#[test]
fn sunset_follows_the_location() {
    let Some(data) = data() else { return };
    let rig = fire(&data, "location: {latitude: 0, longitude: LONGITUDE}");
    rig.edit("for_s: 1", "for_s: 1, schedule: {from: sunset, to: sunrise}");
    let text = rig.read("rig.yaml");
    let now_s = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let alarms_at = |local_hour: f64| {
        let longitude = (15.0 * local_hour - (now_s % 86_400) as f64 / 240.0 + 180.0).rem_euclid(360.0) - 180.0;
        rig.write("rig.yaml", text.replace("LONGITUDE", &longitude.to_string()));
        starts(&rig.replay()).len()
    };
    assert_eq!([0.0, 5.0, 7.0, 12.0, 17.0, 19.0].map(alarms_at), [1, 1, 0, 0, 0, 1]);
}

#[test]
fn the_video_has_every_frame_and_the_alarms_box_whichever_encoder_works() {
    let Some(data) = data() else { return };
    let mut rig = fire(&data, "");
    let film = |rig: &Rig| {
        let log = rig.run("replay --video out.mp4").ok().stderr;
        let probe = "-v error -show_entries stream=codec_name,width,height:frame=key_frame -of json out.mp4";
        let video = Outcome::of(Command::new("ffprobe").args(probe.split(' ')).current_dir(rig.path(""))).json();
        assert_eq!(video["streams"], json!([{"codec_name": "h264", "width": 640, "height": 480}]));
        assert_eq!(list(&video["frames"]).len(), 20);
        assert!(list(&video["frames"]).iter().filter(|frame| frame["key_frame"] == 1).count() >= 4, "{video}");
        log
    };
    film(&rig);
    let extract = "-v error -i out.mp4 -vsync passthrough %02d.png";
    Outcome::of(Command::new("ffmpeg").args(extract.split(' ')).current_dir(rig.path(""))).ok();
    let red_pixels = |file: &str| {
        let picture = image::open(rig.path(file)).unwrap().into_rgb8();
        picture.pixels().filter(|pixel| pixel[0] > pixel[1].saturating_add(100)).count()
    };
    assert!(red_pixels("05.png") == 0 && red_pixels("18.png") > 200);
    rig.run("replay --video out.avi").fails(2, &[".mp4"]);

    use_stand_ins(&mut rig);
    let log = film(&rig);
    assert!(log.contains("NVENC (stand-in)") && !log.contains("takes over"), "{log}");
    rig.env.push(("STAND_IN_HAS_NO_ENCODER", "1".into()));
    assert!(film(&rig).contains("nvv4l2h264enc failed, so x264enc takes over"));
}

/// The messages' numbers and the starts of the rule `name`.
fn starts_of<'a>(messages: &'a [Value], name: &str) -> Vec<(f64, &'a Value)> {
    starts(messages).into_iter().filter(|(_, alarm)| alarm["name"] == name).collect()
}

#[test]
fn cooldown_duration_height_and_direction_each_narrow_a_rule() {
    let rig = Rig::simulated_once();
    let rules = "alarms:
  - {name: cooled, classes: [person], cooldown_s: 60}
  - {name: lasting, classes: [person], min_duration_s: 3}
  - {name: anything}
  - {name: tall, min_height: 60}
  - {name: crossing, line: road}
  - {name: leftwards, line: road, direction: right_to_left}
";
    rig.edit("alarms:\n", rules);
    let messages = rig.replay();
    let values = |name: &str, key: &str| -> Vec<Value> {
        starts_of(&messages, name).iter().map(|(_, alarm)| alarm[key].clone()).collect()
    };
    assert_eq!(values("intruder", "label"), ["person"; 4]);
    assert_eq!(values("cooled", "label"), ["person"]);
    assert!(values("anything", "label").contains(&json!("car")));
    assert_eq!(values("tall", "label"), ["person"; 4]);
    assert_eq!(values("crossing", "direction"), ["left_to_right", "right_to_left"]);
    assert_eq!(values("leftwards", "direction"), ["right_to_left"]);

    // The first person is in view from the start, and there are 30 messages a second.
    assert!(starts_of(&messages, "intruder")[0].0 < 45.0);
    assert!((90.0..100.0).contains(&starts_of(&messages, "lasting")[0].0));
}

/// A camera at 2 Hz, in which a patch warms from 20 °C by 30 °C a minute.
fn warming_rig(rules: &str) -> Rig {
    let camera = "source: frames, fps: 2, kelvin_per_count: 0.01";
    let rig = Rig::new(&format!("cameras: {{infrared: {{{camera}}}}}\nalarms: {rules}"));
    std::fs::create_dir(rig.path("frames")).unwrap();
    for index in 0..120_u16 {
        let level = |x: u32, y: u32| Luma([29_315 + if x / 10 == 3 && y / 10 == 3 { 25 * index } else { 0 }]);
        ImageBuffer::from_fn(80, 60, level).save(rig.path(&format!("frames/{index:03}.png"))).unwrap();
    }
    rig
}

#[test]
fn a_rise_alarms_only_the_rule_whose_rate_it_passes() {
    let messages = warming_rig("[{name: slow, rise_c_per_min: 15}, {name: fast, rise_c_per_min: 60}]").replay();
    assert_eq!(starts_of(&messages, "slow").len(), 1);
    assert_eq!(starts_of(&messages, "fast"), []);
}

#[test]
fn only_a_rule_that_is_always_armed_alarms_in_a_disarmed_daemon() {
    let rig = warming_rig("[{name: plain, above_c: 21}, {name: always, above_c: 22, always_armed: true}]");
    rig.run("disarm").ok();
    let mut daemon = daemon::Daemon::start(&rig);
    daemon.logs("ALARM always");
    daemon.stop();
    assert!(!daemon.log().contains("ALARM plain"), "{}", daemon.log());
}
