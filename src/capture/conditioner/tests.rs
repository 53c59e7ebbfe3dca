//! Feeds the conditioner made-up and real thermal images, at chosen times.

use super::*;
use crate::domain::{Size, Window};

const LEPTON: Size = Size::new(160, 120);
const LEPTON_WITH_TELEMETRY: Size = Size::new(160, 122);

fn gray16(size: Size, mut level: impl FnMut(u32, u32) -> u16) -> Image {
    let mut bytes = Vec::new();
    for y in 0..size.height {
        for x in 0..size.width {
            bytes.extend(level(x, y).to_le_bytes());
        }
    }
    Image::packed(PixelFormat::Gray16, size, bytes).unwrap()
}

/// A Lepton's image of a room at `base` counts with a warm target, and noise that depends on `seed`.
fn room(base: u16, seed: u64) -> Image {
    let mut random = fastrand::Rng::with_seed(seed);
    gray16(LEPTON, |x, y| {
        let is_target = (40..60).contains(&x) && (30..80).contains(&y);
        let level = if is_target { base + 1000 } else { base };
        level + random.u16(..8)
    })
}

fn conditioner_for(camera: Camera, source: Source) -> Conditioner {
    Conditioner::new(camera, &CameraConfig { resolved: source, ..CameraConfig::default() })
}

fn live_thermal() -> Conditioner {
    conditioner_for(Camera::Infrared, Source::Csi(0))
}

fn expect_frame(conditioned: Result<Conditioned>) -> Frame {
    let Conditioned::Frame(frame) = conditioned.unwrap() else { panic!("no frame") };
    frame
}

fn expect_window(conditioned: Result<Conditioned>) -> Window {
    expect_frame(conditioned).window.unwrap()
}

/// The time after this many ticks of 100 ms.
fn at(ticks: u64) -> Timestamp {
    Timestamp::from_nanos(0) + Duration::from_millis(100 * ticks)
}

#[test]
fn telemetry_rows_are_cropped_before_the_window_is_set() {
    let check = |size: Size, telemetry_rows: std::ops::Range<u32>, cropped: Size| {
        let level = |x, y| if telemetry_rows.contains(&y) { 0xFFC0 * (x % 2) as u16 } else { 20_000 + 2 * x as u16 };
        let frame = expect_frame(live_thermal().condition(gray16(size, level), at(0)));
        assert_eq!(frame.size(), cropped);
        let Window { low, high } = frame.window.unwrap();
        assert!(low >= 20_000.0 && high <= 20_640.0, "{size}: {low} to {high}");
    };
    check(Size::new(320, 258), 0..2, Size::new(320, 256));
    check(LEPTON_WITH_TELEMETRY, 120..122, LEPTON);
}

/// A radiometric Lepton's frame with this revision of the telemetry and this state of the flat-field correction.
fn lepton_frame(revision: u16, ffc_state: u16, seed: u64) -> Image {
    let mut random = fastrand::Rng::with_seed(seed);
    gray16(LEPTON_WITH_TELEMETRY, |x, y| match (y, x) {
        (120, 0) => revision,
        (120, 3) => ffc_state << 4,
        (121, 48 | 49) => 1,
        (120.., _) => 0,
        _ => 29_315 + x as u16 + random.u16(..8),
    })
}

#[test]
fn a_leptons_telemetry_gives_its_units_and_its_shutter() {
    for (revision, calibrating, calibrated) in [(8, 1, 2), (9, 2, 3), (14, 2, 3)] {
        let conditioned = |state| live_thermal().condition(lepton_frame(revision, state, 0), at(0));
        let frame = expect_frame(conditioned(calibrated));
        assert!((frame.radiometry.unwrap().celsius(29_315) - 20.0).abs() < 0.01);
        assert!(matches!(conditioned(calibrating), Ok(Conditioned::Shutter)), "revision {revision}");
    }
}

#[test]
fn a_shutter_flag_is_believed_for_five_seconds_at_a_time() {
    let mut conditioner = live_thermal();
    let mut is_shutter =
        |state, tick| matches!(conditioner.condition(lepton_frame(9, state, tick), at(tick)), Ok(Conditioned::Shutter));
    assert!((0..50).all(|tick| is_shutter(2, tick)));
    assert!(!(50..100).any(|tick| is_shutter(2, tick)));
    assert!(!is_shutter(3, 100));
    assert!(is_shutter(2, 101));
}

#[test]
fn a_flat_scene_keeps_a_minimum_window_and_a_dead_pixel_moves_nothing() {
    let image = gray16(LEPTON, |x, y| match (x, y) {
        (5, 5) => 0xFFFF,
        (9, 9) => 0,
        _ => 8000 + (x % 3) as u16,
    });
    assert_eq!(expect_window(live_thermal().condition(image, at(0))), Window { low: 7969.0, high: 8033.0 });
}

#[test]
fn a_shutter_and_its_outlier_are_left_out_and_the_window_follows_the_level_step() {
    let mut conditioner = live_thermal();
    for tick in 0..9 {
        expect_frame(conditioner.condition(room(20_000, tick), at(tick)));
    }
    let last_image = room(20_000, 9);
    let before = expect_window(conditioner.condition(last_image.clone(), at(9)));

    let repeats: Vec<_> = (10..40).map(|tick| conditioner.condition(last_image.clone(), at(tick)).unwrap()).collect();
    assert!(matches!(repeats[0], Conditioned::Skipped));
    assert!(repeats[3..].iter().all(|repeat| matches!(repeat, Conditioned::Shutter)));
    assert!(matches!(conditioner.condition(room(3000, 40), at(40)), Ok(Conditioned::Skipped)));

    let after = expect_window(conditioner.condition(room(20_300, 41), at(41)));
    assert!((after.low - before.low - 300.0).abs() < 3.0, "{before:?} {after:?}");
    assert!((after.high - before.high - 300.0).abs() < 3.0, "{before:?} {after:?}");
}

#[test]
fn a_warm_object_widens_the_window_gradually() {
    let mut conditioner = live_thermal();
    expect_frame(conditioner.condition(room(20_000, 0), at(0)));
    let mut highs = Vec::new();
    for tick in 1..60 {
        let stove = gray16(LEPTON, |x, _| tick + if x < 10 { 22_000 } else { 20_000 });
        highs.push(expect_window(conditioner.condition(stove, at(tick.into()))).high);
    }
    assert!(highs[0] < 21_200.0 && highs[58] > 21_990.0, "{highs:?}");
}

/// A still of a yard at `base` counts, with `object` in the given number of columns.
fn yard(config: &CameraConfig, base: u16, columns: u32, object: u16) -> Frame {
    let mut random = fastrand::Rng::with_seed(1);
    let image = gray16(LEPTON, |x, _| if x < columns { object } else { base }.saturating_add(random.u16(..50)));
    expect_frame(Conditioner::for_stills(Camera::Infrared, config).condition(image, at(0)))
}

fn radiometric() -> CameraConfig {
    CameraConfig { kelvin_per_count: Some(0.01), ..CameraConfig::default() }
}

#[test]
fn a_person_alone_in_the_cold_keeps_the_window() {
    for columns in [1, 8, 60] {
        assert!(yard(&radiometric(), 25_300, columns, 30_700).window.unwrap().high > 30_700.0);
        assert!(yard(&CameraConfig::default(), 7000, columns, 8500).window.unwrap().high > 8500.0);
    }
}

#[test]
fn a_fire_that_does_not_saturate_is_left_out_of_the_window() {
    assert!(yard(&radiometric(), 28_000, 8, 45_000).window.unwrap().high < 28_200.0);
    assert!(yard(&CameraConfig::default(), 7000, 8, 14_000).window.unwrap().high < 8100.0);
}

#[test]
fn a_great_fire_or_a_cold_sky_keeps_its_temperatures() {
    for object in [u16::MAX, 60_000, 19_000] {
        let frame = yard(&radiometric(), 28_000, 150, object);
        assert!(frame.radiometry.is_some() && frame.symptom.is_none(), "{object}");
    }
}

#[test]
fn a_cold_scene_is_a_symptom_only_under_a_window_that_no_person_can_reach() {
    for (window_c, is_blind) in [([25.0, 40.0], false), ([41.0, 104.0], true), ([100.0, 140.0], true)] {
        let frame = yard(&CameraConfig { window_c: Some(window_c), ..radiometric() }, 28_000, 0, 0);
        assert_eq!(frame.symptom.is_some_and(|symptom| symptom.name == "window"), is_blind, "{window_c:?}");
    }
}

fn never_frozen() -> Conditioner {
    Conditioner::new(Camera::Infrared, &CameraConfig { resolved: Source::Csi(0), frozen_s: 0.0, ..Default::default() })
}

#[test]
fn without_frozen_s_a_shutter_is_noticed_and_a_still_pattern_is_shown() {
    let mut conditioner = never_frozen();
    expect_frame(conditioner.condition(room(20_000, 0), at(0)));
    assert!(matches!(conditioner.condition(room(3000, 1), at(1)), Ok(Conditioned::Skipped)));
    expect_frame(conditioner.condition(room(20_000, 2), at(2)));
    assert!(matches!(conditioner.condition(room(20_000, 2), at(10)), Ok(Conditioned::Shutter)));
    for tick in [52, 53, 1000] {
        expect_frame(conditioner.condition(room(20_000, 2), at(tick)));
    }
}

#[test]
fn without_frozen_s_a_tc001s_filler_is_left_out() {
    let filler = Image::packed(PixelFormat::Yuyv, Size::new(256, 384), [0, 0x80].repeat(256 * 384)).unwrap();
    let mut conditioner = never_frozen();
    for tick in [0, 1, 100] {
        assert!(matches!(conditioner.condition(filler.clone(), at(tick)), Ok(Conditioned::Skipped)));
    }
}

#[test]
fn a_repeated_image_is_frozen_after_the_limit() {
    let mut conditioner = conditioner_for(Camera::Visible, Source::Csi(0));
    let is_frozen = |tick| matches!(conditioner.condition(room(100, 0), at(tick)), Ok(Conditioned::Frozen));
    assert_eq!((0..200).position(is_frozen), Some(100));
}

#[test]
fn a_network_cameras_quiet_scene_is_no_shutter() {
    let mut conditioner = conditioner_for(Camera::Infrared, Source::Rtsp(String::new()));
    for tick in 0..30 {
        expect_frame(conditioner.condition(room(20_000, tick.min(2)), at(tick)));
    }
}

#[test]
fn near_infrared_is_not_thermal() {
    let config = CameraConfig { sensor: Some(Sensor::Nir), ..CameraConfig::default() };
    let mut conditioner = Conditioner::for_stills(Camera::Infrared, &config);
    assert_eq!(expect_frame(conditioner.condition(room(100, 0), at(0))).white_hot, None);
}

#[test]
fn a_real_tc001_frame_reads_16_to_44_5_degrees() {
    let Some(data) = crate::testing::data() else { return };
    let bytes = std::fs::read(data.join("thermal16/tc001-256x384.raw")).unwrap();
    let image = Image::packed(PixelFormat::Yuyv, Size::new(256, 384), bytes).unwrap();
    let frame = expect_frame(live_thermal().condition(image, at(0)));
    assert_eq!(frame.size(), Size::new(256, 192));

    let mut levels = Vec::new();
    for y in 0..192 {
        frame.image.levels(y, 0..256, 1, |level| levels.push(level));
    }
    let radiometry = frame.radiometry.unwrap();
    let coldest = radiometry.celsius(*levels.iter().min().unwrap());
    let hottest = radiometry.celsius(*levels.iter().max().unwrap());
    assert!((coldest - 16.0).abs() < 0.1, "{coldest}");
    assert!((hottest - 44.5).abs() < 0.1, "{hottest}");
}

#[test]
fn real_16_bit_frames_use_the_whole_grey_scale() {
    let Some(data) = crate::testing::data() else { return };
    for file in ["lepton/0040.png", "lepton/0049.png", "640x512.tiff"] {
        let frame = crate::capture::still(&data.join("thermal16").join(file), Camera::Infrared).unwrap();
        let grey = crate::imaging::render_grey(&frame, 640);
        for extreme in [0, 255] {
            let count = grey.iter().filter(|&&value| value == extreme).count();
            let share = count as f32 / grey.len() as f32;
            assert!(share > 0.0 && share < 0.02, "{file}");
        }
    }
}
