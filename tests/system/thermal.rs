//! Thermal pictures as sites and tools give them: fires, borders, wrong units, and files of measurements.

use std::io::Cursor;
use std::path::Path;

use image::{GrayImage, ImageBuffer, ImageFormat, Luma, Rgb};
use serde_json::Value;
use tiff::encoder::{TiffEncoder, colortype};

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::daemon::{Daemon, wait_until};
use crate::support::*;

const WIDTH: u32 = 640;
const HEIGHT: u32 = 480;
const SATURATED_14_BIT: f32 = 16_383.0;

/// A rig that looks for people in the folder `pictures`. `keys` are the camera's other keys.
fn people_rig(data: &Path, keys: &str) -> Rig {
    let model = data.join("models/yolox_nano.onnx");
    let model = format!("model: {{path: {}, classes: [person]}}", model.display());
    let rig = Rig::new(&format!("cameras: {{infrared: {{source: pictures, {keys}}}}}\n{model}\n"));
    std::fs::create_dir(rig.path("pictures")).unwrap();
    rig
}

fn street(data: &Path) -> GrayImage {
    image::open(data.join("msrs/infrared/00004N.jpg")).unwrap().into_luma8()
}

/// A 14-bit sensor's reading of a grey level.
fn counts(grey: u8) -> f32 {
    7400.0 + 3.0 * f32::from(grey)
}

fn celsius(grey: u8) -> f32 {
    5.0 + f32::from(grey) / 8.0
}

fn centikelvin(grey: u8) -> f32 {
    (celsius(grey) + 273.15) * 100.0
}

fn save_16_bit(rig: &Rig, name: &str, scene: &GrayImage, level: impl Fn(u32, u32, u8) -> f32) {
    let picture = ImageBuffer::from_fn(WIDTH, HEIGHT, |x, y| Luma([level(x, y, scene[(x, y)][0]) as u16]));
    picture.save(rig.path(&format!("pictures/{name}.tiff"))).unwrap();
}

/// What spoils a picture.
#[derive(Clone, Copy, Debug)]
enum Nuisance {
    None,
    /// Saturated, on 5% of the picture.
    Patch,
    /// A saturated core with a soft glow.
    Fire,
    Border,
}

impl Nuisance {
    fn apply(self, x: u32, y: u32, level: f32, saturated: f32) -> f32 {
        match self {
            Self::Patch if x >= 486 && y < 100 => saturated,
            Self::Fire => {
                let beyond_core = ((x as f32 - 560.0).hypot(y as f32 - 70.0) - 30.0).max(0.0);
                let glow = (-(beyond_core / 25.0).powi(2)).exp();
                (level + glow * saturated).min(saturated)
            }
            Self::Border if !(8..WIDTH - 8).contains(&x) || !(8..HEIGHT - 8).contains(&y) => 0.0,
            _ => level,
        }
    }
}

#[test]
fn a_fire_or_a_border_hides_nobody() {
    let Some(data) = data() else { return };
    let mut files: Vec<_> = data.join("msrs/infrared").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let scenes: Vec<_> = files.iter().step_by(9).map(|file| image::open(file).unwrap().into_luma8()).collect();
    for bits in [8, 14] {
        let rig = people_rig(&data, "");
        let replay = |nuisance: Nuisance| {
            for (index, scene) in scenes.iter().enumerate() {
                if bits == 8 {
                    let level = |x, y| Luma([nuisance.apply(x, y, scene[(x, y)][0].into(), 255.0) as u8]);
                    GrayImage::from_fn(WIDTH, HEIGHT, level).save(rig.path(&format!("pictures/{index}.tiff"))).unwrap();
                } else {
                    let level = |x, y, grey| nuisance.apply(x, y, counts(grey), SATURATED_14_BIT);
                    save_16_bit(&rig, &index.to_string(), scene, level);
                }
            }
            rig.replay()
        };
        let plain = replay(Nuisance::None);
        assert!(plain.iter().map(|message| list(&message["detections"]).len()).sum::<usize>() >= 20);
        for nuisance in [Nuisance::Patch, Nuisance::Fire, Nuisance::Border] {
            let share = found_in(&plain, &replay(nuisance), 0.5);
            figure(format_args!("{bits} bits, {nuisance:?}: {:.1}% of the people are still found", 100.0 * share));
            assert!(share >= 0.9, "{bits} bits, {nuisance:?}: {share}");
        }
    }
}

/// How a replay of one picture ended.
struct Sighting {
    people: Vec<Value>,
    log: String,
}

fn look(data: &Path, keys: &str, level: fn(u8) -> f32) -> Sighting {
    let rig = people_rig(data, keys);
    save_16_bit(&rig, "street", &street(data), |_, _, grey| level(grey));
    let outcome = rig.run("replay").ok();
    let log = outcome.stderr.clone();
    Sighting { people: list(&outcome.lines()[0]["detections"]).to_vec(), log }
}

#[test]
fn the_window_keys_decide_what_is_seen() {
    let Some(data) = data() else { return };
    assert!(!look(&data, "window: [7400, 7900]", counts).people.is_empty());
    let blank = look(&data, "window: [0, 255]", counts);
    assert!(blank.people.is_empty());
    assert!(blank.log.contains("outside `window`"), "{}", blank.log);

    assert!(!look(&data, "kelvin_per_count: 0.01, window_c: [5, 27]", centikelvin).people.is_empty());
    assert!(look(&data, "kelvin_per_count: 0.01, window_c: [50, 90]", centikelvin).people.is_empty());
    let unitless = look(&data, "window_c: [50, 90]", centikelvin);
    assert!(!unitless.people.is_empty());
    assert!(unitless.log.contains("gives no temperatures"), "{}", unitless.log);
}

#[test]
fn raw_counts_give_a_warning_and_no_temperature() {
    let Some(data) = data() else { return };
    for (keys, words) in [("kelvin_per_count: 0.01", "colder than"), ("kelvin_per_count: 0.1", "hotter than")] {
        let Sighting { people, log } = look(&data, keys, counts);
        assert!(people[0]["max_temperature_c"].is_null());
        assert!(log.contains(words), "{log}");
    }
    let Sighting { people, log } = look(&data, "kelvin_per_count: 0.01", centikelvin);
    assert!((15.0..40.0).contains(&number(&people[0]["max_temperature_c"])));
    assert!(!log.contains("kelvin_per_count"), "{log}");
}

#[test]
fn units_for_an_8_bit_camera_are_a_problem_until_they_are_removed() {
    let rig = live_rig(&pipeline(MOVING), &format!("{}, kelvin_per_count: 0.01", pipeline(MOVING)));
    let mut daemon = Daemon::start(&rig);
    daemon.in_mode("fused");
    let has_problem = || {
        let status = rig.run("status --json").stdout;
        let status: Value = serde_json::from_str(&status).unwrap();
        optional_list(&status["health"]["problems"]).iter().any(|problem| problem["name"] == "radiometry")
    };
    wait_until(|| daemon.log(), has_problem);
    rig.edit(", kelvin_per_count: 0.01", "");
    daemon.signal(rustix::process::Signal::HUP);
    wait_until(|| daemon.log(), || !has_problem());
    daemon.stop();
}

#[test]
fn the_shutter_is_noticed_without_frozen_s() {
    let rig = Rig::simulated_once();
    let fused = || rig.replay().iter().filter(|message| message["mode"] == "fused").count();
    let usual = fused();
    rig.edit("kelvin_per_count: 0.01", "kelvin_per_count: 0.01\n    frozen_s: 0");
    assert_eq!(fused(), usual);
}

fn save_tiff<Colour: colortype::ColorType>(rig: &Rig, name: &str, samples: impl Iterator<Item = Colour::Inner>)
where
    [Colour::Inner]: tiff::encoder::TiffValue,
{
    let samples: Vec<_> = samples.collect();
    let mut bytes = Cursor::new(Vec::new());
    TiffEncoder::new(&mut bytes).unwrap().write_image::<Colour>(WIDTH, HEIGHT, &samples).unwrap();
    rig.write(&format!("pictures/{name}.tiff"), bytes.into_inner());
}

#[test]
fn files_of_measurements_give_the_same_people_and_temperatures_as_16_bit_grey() {
    let Some(data) = data() else { return };
    let rig = people_rig(&data, "kelvin_per_count: 0.01");
    let scene = street(&data);
    let degrees = || scene.iter().map(|&grey| celsius(grey));
    let with_hole = |(index, value)| if index < 20_000 || index % 97 == 0 { f32::NAN } else { value };
    save_16_bit(&rig, "0-grey", &scene, |_, _, grey| centikelvin(grey));
    save_tiff::<colortype::Gray32Float>(&rig, "celsius", degrees());
    save_tiff::<colortype::Gray32Float>(&rig, "holes", degrees().enumerate().map(with_hole));
    save_tiff::<colortype::Gray64Float>(&rig, "kelvin", degrees().map(|value| f64::from(value) + 273.15));
    save_tiff::<colortype::GrayI16>(&rig, "signed", degrees().map(|value| (value * 100.0) as i16));
    save_tiff::<colortype::GrayI32>(&rig, "signed-kelvin", scene.iter().map(|&grey| centikelvin(grey) as i32));
    save_tiff::<colortype::RGB32Float>(&rig, "three-floats", degrees().flat_map(|value| [value; 3]));
    let three_channels = ImageBuffer::from_fn(WIDTH, HEIGHT, |x, y| Rgb([centikelvin(scene[(x, y)][0]) as u16; 3]));
    three_channels.save(rig.path("pictures/three-channels.png")).unwrap();

    let messages = rig.replay();
    assert_eq!(messages.len(), 8);
    let temperature = |message: &Value| number(&message["detections"][0]["max_temperature_c"]);
    for message in &messages[1..] {
        assert_eq!(found_in(&messages[..1], std::slice::from_ref(message), 0.7), 1.0, "{message}");
        assert!((temperature(message) - temperature(&messages[0])).abs() < 0.2, "{message}");
    }
}

/// The simulated rig's model, on the folder `pictures`.
fn folder_rig() -> Rig {
    let rig = Rig::simulated_once();
    rig.write("rig.yaml", "cameras: {infrared: {source: pictures}}\nmodel: {path: simulated.onnx}\n");
    rig
}

#[test]
fn flir_jpegs_are_remarked_on_once() {
    let rig = folder_rig();
    let mut jpeg = Cursor::new(Vec::new());
    GrayImage::new(64, 48).write_to(&mut jpeg, ImageFormat::Jpeg).unwrap();
    let mut jpeg = jpeg.into_inner();
    rig.write("pictures/0.jpg", &jpeg);
    jpeg.splice(2..2, *b"\xFF\xE1\x00\x0AFLIR\0\x01\0\0");
    rig.write("pictures/1.jpg", &jpeg);
    rig.write("pictures/2.jpg", &jpeg);
    let log = rig.run("replay").ok().stderr;
    assert_eq!(log.matches("FLIR").count(), 1, "{log}");
    assert!(log.contains("1.jpg is a FLIR"), "{log}");
}

#[test]
fn an_unreadable_picture_is_bad_input() {
    let rig = folder_rig();
    save_tiff::<colortype::Gray32Float>(&rig, "0", (0..WIDTH * HEIGHT).map(|_| f32::NAN));
    rig.run("replay").fails(78, &["0.tiff", "none of its samples is a number"]);
    rig.write("pictures/0.tiff", b"II*\0 and no more");
    rig.run("replay").fails(78, &["0.tiff", "Replace or remove it"]);
}

#[test]
fn a_black_hot_camera_sees_the_same_people_once_its_polarity_is_set() {
    let Some(data) = data() else { return };
    let replay = |keys: &str, level: fn(u8) -> f32| {
        let rig = people_rig(&data, keys);
        save_16_bit(&rig, "street", &street(&data), |_, _, grey| level(grey));
        rig.replay()
    };
    let black_hot = |grey| counts(u8::MAX - grey);
    let white_hot = replay("window: [7400, 8165]", counts);
    assert!(!list(&white_hot[0]["detections"]).is_empty());
    assert_eq!(agreement(&white_hot, &replay("window: [7400, 8165], polarity: black_hot", black_hot), 0.95), 1.0);
    assert!(agreement(&white_hot, &replay("window: [7400, 8165]", black_hot), 0.95) < 1.0);
}
