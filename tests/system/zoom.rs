//! `zoom` finds what is too small in the whole frame, with a real model on real pictures.

use std::path::Path;

use image::{RgbImage, imageops};
use serde_json::{Value, json};

use crate::support::*;

const SCENE: [u32; 2] = [640, 480];

fn rig_with(data: &Path, camera: &str, model: &str) -> Rig {
    let path = data.join("models/yolov5n.onnx");
    Rig::new(&format!(
        "cameras:\n  visible: {{{camera}}}\nmodel: {{path: {}, classes: [person], {model}}}\n",
        path.display()
    ))
}

/// Writes the first `9 * frames` scenes of MSRS both one by one and nine to a frame, each with their labels.
fn write_scenes(data: &Path, rig: &Rig, frames: usize) {
    let labels: Value = serde_json::from_slice(&std::fs::read(data.join("msrs/labels.json")).unwrap()).unwrap();
    let scenes = &list(&labels["images"])[..9 * frames];
    let mut images = Vec::new();
    let mut boxes = Vec::new();
    std::fs::create_dir(rig.path("tiled")).unwrap();
    for (number, nine) in scenes.chunks(9).enumerate() {
        let mut frame = RgbImage::new(3 * SCENE[0], 3 * SCENE[1]);
        for (place, scene) in (0..).zip(nine) {
            let name = Path::new(scene["file_name"].as_str().unwrap()).file_name().unwrap().to_str().unwrap();
            let bytes = std::fs::read(data.join("msrs/visible").join(name)).unwrap();
            let corner = [place % 3 * SCENE[0], place / 3 * SCENE[1]];
            let picture = image::load_from_memory(&bytes).unwrap().to_rgb8();
            imageops::replace(&mut frame, &picture, corner[0].into(), corner[1].into());
            rig.write(&format!("single/{name}"), bytes);
            for label in list(&labels["annotations"]).iter().filter(|label| label["image_id"] == scene["id"]) {
                let [left, top, width, height] = numbers(&label["bbox"]);
                let mut moved = label.clone();
                moved["image_id"] = json!(number);
                moved["bbox"] = json!([left + f64::from(corner[0]), top + f64::from(corner[1]), width, height]);
                boxes.push(moved);
            }
        }
        let name = format!("{number:02}.png");
        frame.save(rig.path(&format!("tiled/{name}"))).unwrap();
        images.push(json!({"id": number, "file_name": name, "width": frame.width(), "height": frame.height()}));
    }
    rig.write("single.json", labels.to_string());
    let tiled = json!({"images": images, "annotations": boxes, "categories": labels["categories"]});
    rig.write("tiled.json", tiled.to_string());
}

fn tiled_scenes_score_as_they_do_one_by_one(frames: usize) {
    let Some(data) = data() else { return };
    let rig = rig_with(&data, "source: single", "min_score: 0.05");
    write_scenes(&data, &rig, frames);
    let person_ap = |labels: &str| {
        let scores = rig.run(&format!("eval --json --labels {labels}")).json();
        number(&scores["visible"]["classes"]["person"]["ap50"])
    };
    let one_by_one = person_ap("single.json");
    rig.edit("source: single", "source: tiled");
    let whole = person_ap("tiled.json");
    rig.edit("source: tiled", "source: tiled, zoom: true");
    let zoomed = person_ap("tiled.json");
    figure(format_args!(
        "person AP50 in {frames} tiled frames: {one_by_one:.1} one by one, {whole:.1} whole, {zoomed:.1} with zoom"
    ));
    assert!(zoomed >= 0.9 * one_by_one && zoomed > whole + 10.0);
}

#[test]
fn a_few_tiled_scenes() {
    tiled_scenes_score_as_they_do_one_by_one(5);
}

#[test]
#[ignore = "takes minutes"]
fn all_tiled_scenes() {
    tiled_scenes_score_as_they_do_one_by_one(20);
}

/// A pipeline that shows the first frames of the pier clip at their own size, across the seams of a still scene.
fn pier_in_a_wide_scene(data: &Path, frames: usize) -> String {
    let data = data.display();
    format!(
        "filesrc location={data}/msrs/visible/00200D.jpg ! jpegdec ! videocrop bottom=360 right=420 ! videoscale \
         ! video/x-raw,width=1920,height=1080,pixel-aspect-ratio=1/1 ! imagefreeze num-buffers={frames} \
         ! video/x-raw,framerate=30/1 ! mix.sink_0 \
         filesrc location={data}/video/pier-visible.mp4 ! decodebin ! identity eos-after={} ! mix.sink_1 \
         compositor name=mix sink_1::xpos=900 sink_1::ypos=400 ! video/x-raw,format=I420,width=1920,height=1080",
        frames + 1
    )
}

fn one_look_finds_the_people_that_every_tile_does(frames: usize) {
    let Some(data) = data() else { return };
    let camera = format!("gstreamer: '{}', live: false, zoom: false", pier_in_a_wide_scene(&data, frames));
    let rig = rig_with(&data, &camera, "");
    // The mixer may add a few frames as its sources end.
    let replay = || rig.replay()[..frames].to_vec();
    let whole = replay();
    rig.edit("zoom: false", "zoom: {per_frame: 1}");
    let aimed = replay();
    rig.edit("per_frame: 1", "per_frame: 64");
    let every_tile = replay();

    let count = |messages: &[Value]| messages.iter().map(|message| list(&message["detections"]).len()).sum::<usize>();
    let without = found_in(&every_tile, &whole, 0.5);
    let with = found_in(&every_tile, &aimed, 0.5);
    let genuine = found_in(&aimed, &every_tile, 0.5);
    figure(format_args!(
        "of {} people in {frames} frames, {:.1}% are found with one look and {:.1}% with none; {:.1}% of the {} found \
         are among them",
        count(&every_tile),
        100.0 * with,
        100.0 * without,
        100.0 * genuine,
        count(&aimed),
    ));
    assert!(with >= 0.9 && with > without + 0.2 && genuine >= 0.8);
}

#[test]
fn the_start_of_the_pier_clip() {
    one_look_finds_the_people_that_every_tile_does(40);
}

#[test]
#[ignore = "takes a quarter of an hour"]
fn the_whole_pier_clip() {
    one_look_finds_the_people_that_every_tile_does(560);
}

fn simulated_with_zoom(zoom: &str) -> Rig {
    let rig = Rig::simulated_once();
    let cameras = format!("cameras:\n  visible: {{source: 'simulated://', zoom: {zoom}}}\n");
    rig.write("rig.yaml", cameras + "model: {path: simulated.onnx}\n");
    rig
}

#[test]
fn bench_counts_the_looks() {
    let runs = |zoom: &str| simulated_with_zoom(zoom).run("bench --json --seconds 1").json()["runs_per_pair"].clone();
    assert_eq!(runs("false"), 2);
    assert_eq!(runs("true"), 3);
    assert_eq!(runs("{per_frame: 5, tiles: [3, 2]}"), 7);
    assert_eq!(runs("{per_frame: 5, tiles: [2, 2]}"), 6);
}

#[test]
fn looks_that_run_side_by_side_never_add_up_to_more_than_the_pair() {
    let rig = simulated_with_zoom("{per_frame: 8}");
    let figures = rig.run("bench --json --seconds 1").json();
    assert!(number(&figures["stage_ms"]["inference"]["p50"]) <= number(&figures["pair_ms"]["p50"]), "{figures}");
}

#[test]
fn zoom_that_gains_nothing_says_so_and_its_advice_works() {
    let Some(data) = data() else { return };
    let rig = rig_with(&data, "source: a.png, zoom: true", "");
    rig.edit("yolov5n", "yolox_nano");
    let warns = |words: &str| rig.run("replay").ok().stderr.contains(words);
    RgbImage::new(416, 312).save(rig.path("a.png")).unwrap();
    assert!(warns("a higher resolution"));
    RgbImage::new(650, 312).save(rig.path("a.png")).unwrap();
    assert!(!warns("does nothing"));
    rig.edit("zoom: true", "zoom: {tiles: [1, 2]}");
    assert!(warns("Remove `tiles`"));
    rig.edit("[1, 2]", "[2, 2]");
    assert!(!warns("does nothing"));
    rig.edit("[2, 2]", "3x2");
    rig.run("check").fails(78, &["zoom", "[across, down]"]);
    rig.edit("tiles: 3x2", "");
    assert!(!warns("does nothing"));
}

#[test]
fn a_blend_follows_the_visible_cameras_zoom_and_check_says_so() {
    let rig = Rig::simulated_once();
    rig.write(
        "rig.yaml",
        "cameras:\n  visible: {source: 'simulated://'}\n  infrared: {source: 'simulated://', zoom: {tiles: [3, 3]}}\n\
         model: {path: simulated.onnx}\nfusion: {mode: blend}\n",
    );
    let runs = || rig.run("bench --json --seconds 1").json()["runs_per_pair"].clone();
    let warnings = || rig.run("check --json").json()["warnings"].to_string();
    assert!(warnings().contains("put `zoom` in `cameras.visible`"));
    assert_eq!(runs(), 1);
    rig.edit(", zoom: {tiles: [3, 3]}", "");
    rig.edit("visible: {", "visible: {zoom: true, ");
    assert!(!warnings().contains("zoom"));
    assert_eq!(runs(), 2);
}

#[test]
fn wrong_settings_are_refused() {
    for (zoom, words) in [
        ("{tiles: [1, 1]}", "such as [3, 2]"),
        ("{tiles: [0, 2]}", "zoom.tiles"),
        ("{tiles: [9, 2]}", "zoom.tiles"),
        ("{per_frame: 0}", "zoom.per_frame"),
        ("{per_frames: 1}", "did you mean `per_frame`"),
        ("2", "true, false or settings"),
    ] {
        simulated_with_zoom(zoom).run("check").fails(78, &[words]);
    }
}
