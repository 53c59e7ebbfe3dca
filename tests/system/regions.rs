//! Zones, lines and masks keep their place in the scene, say when they cannot work, and agree with the messages.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::daemon::{Daemon, wait_for, wait_until};
use crate::support::*;

const MODEL: &str = "model: {path: model.onnx, backend: cpu, labels: [person]}";
/// Around the person's feet in a picture of 200x200.
const YARD: &str = "zones: [{name: yard, polygon: [[80, 110], [120, 110], [120, 140], [80, 140]]}]";
const SEQUENCE: &str = "cameras: {visible: {source: pictures, fps: 10}}";
/// How long an object that is missing from the messages stays in its zones.
const MAX_MISSED_S: f64 = 0.5;

/// A rig whose model finds one person in the middle of every picture, a quarter as wide and as high as it.
fn rig_with(yaml: &str) -> Rig {
    let rig = Rig::new(&format!("{MODEL}\n{yaml}\n"));
    let person = [48.0, 48.0, 24.0, 24.0, 0.9];
    let net = onnx::Net::giving(96, &[1, 5, 189], |at| if at % 189 == 0 { person[at as usize / 189] } else { 0.0 });
    rig.write("model.onnx", net.bytes());
    rig
}

/// Ten pictures of each size in turn.
fn write_pictures(rig: &Rig, sizes: &[[u32; 2]]) {
    std::fs::create_dir_all(rig.path("pictures")).unwrap();
    for (index, &[width, height]) in sizes.iter().flat_map(|size| [size; 10]).enumerate() {
        let picture = image::GrayImage::from_pixel(width, height, image::Luma([index as u8]));
        picture.save(rig.path(&format!("pictures/{index:03}.png"))).unwrap();
    }
}

/// A live camera that shows square noise while `name`.png exists, in the size of that file.
fn camera(name: &str) -> String {
    let pipeline =
        format!("multifilesrc location={name}.png caps=image/png,framerate=15/1 ! pngdec ! identity sleep-time=66000");
    format!("{name}: {{gstreamer: '{pipeline}', frozen_s: 0, tamper: false}}")
}

fn plug_in(rig: &Rig, name: &str, side: u32) {
    let noise = image::RgbImage::from_fn(side, side, |_, _| image::Rgb([fastrand::u8(..); 3]));
    noise.save(rig.path("next.png")).unwrap();
    std::fs::rename(rig.path("next.png"), rig.path(&format!("{name}.png"))).unwrap();
}

fn unplug(rig: &Rig, name: &str) {
    std::fs::remove_file(rig.path(&format!("{name}.png"))).unwrap();
}

/// A rig of two live cameras, of which only the infrared one is there. No load on the machine ends its tracks.
fn rig_without_its_visible_camera() -> Rig {
    let cameras = format!("cameras:\n  {}\n  {}", camera("visible"), camera("infrared"));
    let rig = rig_with(&format!("{cameras}\ntracking: {{max_age_s: 60}}\n{YARD}"));
    plug_in(&rig, "infrared", 64);
    rig
}

fn is_occupied(message: &Value) -> bool {
    message["occupancy"]["yard"] == 1
}

fn event_types(messages: &[Value]) -> Vec<&str> {
    let events = messages.iter().flat_map(|message| optional_list(&message["events"]));
    events.map(|event| event["type"].as_str().unwrap()).collect()
}

fn problem(rig: &Rig) -> Value {
    rig.run("status --json").json()["problems"]["regions"].clone()
}

#[track_caller]
fn assert_vacates(message: &Value) {
    assert_eq!(message["frames"], json!({}), "{message}");
    assert_eq!(message["detections"], json!([]));
    assert_eq!(message["occupancy"], json!({"yard": 0}));
    assert_eq!(event_types(std::slice::from_ref(message)), ["leave"]);
}

#[test]
fn a_change_of_resolution_keeps_tracks_zones_and_masks() {
    let rig = rig_with(&format!("{SEQUENCE}\n{YARD}"));
    write_pictures(&rig, &[[200, 200], [100, 100], [400, 400]]);
    let outcome = rig.run("replay");
    assert!(!outcome.stderr.contains("yard"), "{}", outcome.stderr);
    let messages = outcome.lines();
    assert_eq!(messages.len(), 30);
    assert_eq!(messages[15]["width"], 100);
    assert_eq!(event_types(&messages), ["enter"]);
    assert!(messages[5..].iter().all(|message| is_occupied(message) && message["detections"][0]["track"] == 1));

    rig.edit(YARD, "masks: [{polygon: [[90, 90], [110, 90], [110, 110], [90, 110]]}]");
    assert!(rig.replay().iter().all(|message| list(&message["detections"]).is_empty()));
}

#[test]
fn a_region_that_cannot_work_is_named_and_the_advice_mends_it() {
    let rig = rig_with(&format!("{SEQUENCE}\n{YARD}"));
    let warns_of = |words: &str| {
        let log = rig.run("replay").ok().stderr;
        assert!(log.contains(words), "no {words:?} in {log}");
    };
    write_pictures(&rig, &[[50, 50]]);
    warns_of("the zone `yard` lies outside the 50x50 picture");
    rig.append("scene_size: [200, 0]");
    rig.run("check").fails(78, &["scene_size", "from 1 to"]);
    rig.edit("[200, 0]", "[200, 200]");
    assert_eq!(event_types(&rig.replay()), ["enter"]);

    rig.edit(", fps: 10", "");
    warns_of("`yard` cannot fire, because nothing is tracked");
    rig.edit("source: pictures", "source: pictures, fps: 0.1");
    warns_of("`yard` cannot fire, because no track forms");
    rig.append("tracking: {max_age_s: 10}");
    assert_eq!(event_types(&rig.replay()), ["enter"]);

    write_pictures(&rig, &[[160, 90]]);
    warns_of("the points are for a 200x200 picture and the visible one is 160x90");
    rig.append("lines: [{name: gate, from: [10, 10], to: [40, 40]}]");
    rig.append("masks: [{polygon: [[0, 0], [50, 0], [50, 50], [0, 50]]}]");
    warns_of("the line `gate` lies wholly under a mask");
    rig.edit("[50, 0], [50, 50], [0, 50]", "[200, 0], [200, 200], [0, 200]");
    warns_of("the masks cover the whole picture");
}

/// The first line of the answer to `/view`, once there are frames.
fn view(address: &str) -> Option<Value> {
    let mut stream = TcpStream::connect(address).ok()?;
    write!(stream, "GET /view HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").ok()?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).ok()?;
    let text = String::from_utf8_lossy(&answer);
    let (_, body) = text.split_once("\r\n\r\n")?;
    serde_json::from_str(body.lines().next()?).ok()
}

#[test]
fn zones_work_in_infrared_pixels_and_when_the_visible_camera_comes() {
    let rig = rig_without_its_visible_camera();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    rig.append(&format!("scene_size: [200, 200]\noutputs: {{stdout: true, http: {{listen: '{address}'}}}}"));
    let mut daemon = Daemon::start(&rig);
    assert_eq!(daemon.next(is_occupied)["space"], "infrared");
    assert!(problem(&rig).is_null());
    let drawn = wait_for(|| daemon.log(), || view(&address));
    let [x, y] = numbers(&drawn["zones"][0]["polygon"][0]);
    assert!((x - 25.6).abs() < 0.01 && (y - 35.2).abs() < 0.01, "{drawn}");

    plug_in(&rig, "visible", 400);
    for _ in 0..10 {
        assert!(is_occupied(&daemon.next(|message| message["width"] == 400)));
    }
    let messages = daemon.stop();
    assert_eq!(event_types(&messages), ["enter", "leave"]);
    assert_vacates(messages.last().unwrap());
}

#[test]
fn the_first_size_is_remembered_until_the_points_change() {
    let rig = rig_without_its_visible_camera();
    let is_unplaced = || problem(&rig).as_str().is_some_and(|text| text.contains("`yard` cannot be placed"));
    let mut daemon = Daemon::start(&rig);
    daemon.next(|_| true);
    wait_until(|| daemon.log(), is_unplaced);
    plug_in(&rig, "visible", 200);
    daemon.next(is_occupied);
    wait_until(|| daemon.log(), || problem(&rig).is_null());
    wait_until(|| daemon.log(), || rig.path("state/pitviper/scenes").exists());
    daemon.stop();

    plug_in(&rig, "visible", 100);
    let mut daemon = Daemon::start(&rig);
    daemon.next(|message| message["width"] == 100 && is_occupied(message));
    daemon.stop();

    unplug(&rig, "visible");
    let mut daemon = Daemon::start(&rig);
    assert_eq!(daemon.next(is_occupied)["space"], "infrared");
    rig.edit("[80, 110]", "[81, 110]");
    daemon.signal(Signal::HUP);
    wait_until(|| daemon.log(), is_unplaced);
    assert_eq!(event_types(&daemon.stop()), ["enter", "leave"]);
}

#[test]
fn a_changed_zone_and_silent_cameras_give_their_leaves() {
    let zone = "zones: [{name: yard, polygon: [[20, 30], [44, 30], [44, 50], [20, 50]]}]";
    let rig = rig_with(&format!("cameras: {{{}}}\n{zone}", camera("infrared")));
    plug_in(&rig, "infrared", 64);
    let mut daemon = Daemon::start(&rig);
    daemon.next(is_occupied);
    rig.edit("[20, 30]", "[21, 30]");
    daemon.signal(Signal::HUP);
    wait_until(|| daemon.log(), || event_types(&daemon.messages()).starts_with(&["enter", "leave", "enter"]));

    unplug(&rig, "infrared");
    let is_vacated = || daemon.messages().last().unwrap()["frames"] == json!({});
    wait_until(|| daemon.log(), is_vacated);
    let counted = number(&rig.run("status --json").json()["messages"]);
    let messages = daemon.stop();
    assert_vacates(messages.last().unwrap());
    assert_eq!(counted as usize, messages.iter().filter(|message| message["frames"] != json!({})).count());
}

#[test]
fn the_end_of_a_recording_empties_the_zones_and_a_low_rate_does_not() {
    let rig = rig_with(&format!("{SEQUENCE}\n{YARD}"));
    write_pictures(&rig, &[[200, 200], [200, 200]]);
    let messages = rig.run("run").lines();
    assert_eq!(event_types(&messages), ["enter", "leave"]);
    assert_vacates(messages.last().unwrap());

    rig.edit(SEQUENCE, &format!("cameras: {{{}}}\nmax_fps: 0.6\ntracking: {{max_age_s: 1.2}}", camera("visible")));
    plug_in(&rig, "visible", 200);
    let mut daemon = Daemon::start(&rig);
    daemon.next(is_occupied);
    assert!(is_occupied(&daemon.next(|_| true)));
    daemon.stop();
}

#[test]
fn in_smoke_the_events_and_counts_follow_from_the_published_objects() {
    const FPS: f64 = 30.0;
    let Some(data) = data() else { return };
    let model = format!("model: {{path: {}/models/yolox_nano.onnx, classes: [person]}}", data.display());
    let rig = Rig::clip(&data, "smoke", &model);
    rig.append("zones: [{name: yard, polygon: [[0, 0], [640, 0], [640, 480], [0, 480]], dwell_s: 2}]");
    let messages = rig.replay();
    assert_eq!(messages.len(), 590);

    let mut last_published = BTreeMap::new();
    let mut inside = Vec::new();
    for (frame, message) in messages.iter().enumerate() {
        let tracks = list(&message["detections"]).iter().filter_map(|object| object["track"].as_u64());
        last_published.extend(tracks.map(|track| (track, frame)));
        for event in optional_list(&message["events"]) {
            let track = event["track"].as_u64().unwrap();
            if event["type"] == "leave" {
                inside.remove(inside.iter().position(|&other| other == track).unwrap());
                continue;
            }
            assert_eq!(last_published[&track], frame, "{message}");
            if event["type"] == "enter" {
                inside.push(track);
            }
        }
        assert_eq!(message["occupancy"]["yard"], inside.len());
        assert!(inside.iter().all(|track| (frame - last_published[track]) as f64 / FPS <= MAX_MISSED_S), "{message}");
    }
    let empty: Vec<&Value> = messages.iter().filter(|message| list(&message["detections"]).is_empty()).collect();
    let counted = empty.iter().filter(|message| message["occupancy"]["yard"] != 0).count();
    let entries = event_types(&messages).iter().filter(|&&kind| kind == "enter").count();
    figure(format_args!("smoke: {entries} entries; occupancy above 0 in {counted} of {} empty messages", empty.len()));
    assert!(entries >= 5);
}
