use super::*;
use crate::domain::{Size, Window};

fn gray16(size: Size, mut level: impl FnMut(u32, u32) -> u16) -> Image {
    let pixels: Vec<u8> =
        (0..size.area() as u32).flat_map(|at| level(at % size.width, at / size.width).to_le_bytes()).collect();
    Image::packed(PixelFormat::Gray16, size, pixels).unwrap()
}

/// A room at `base` counts with a warm target, and noise that depends on `seed`.
fn room(size: Size, base: u16, seed: u64) -> Image {
    let mut random = fastrand::Rng::with_seed(seed);
    gray16(size, |x, y| base + random.u16(..8) + if (40..60).contains(&x) && (30..80).contains(&y) { 1000 } else { 0 })
}

fn live() -> Conditioner {
    Conditioner::new(Camera::Infrared, &CameraConfig { resolved: Source::Csi(0), ..CameraConfig::default() })
}

fn frame(conditioned: Result<Conditioned>) -> Frame {
    let Conditioned::Frame(frame) = conditioned.unwrap() else { panic!("no frame") };
    frame
}

fn at(tenths: u64) -> Timestamp {
    Timestamp::from_nanos(0) + Duration::from_millis(100 * tenths)
}

const LEPTON: Size = Size::new(160, 120);

#[test]
fn telemetry_rows_are_cropped_before_the_window_is_set() {
    for (size, telemetry, picture) in
        [(Size::new(320, 258), 0..2, Size::new(320, 256)), (Size::new(160, 122), 120..122, LEPTON)]
    {
        let image =
            gray16(size, |x, y| if telemetry.contains(&y) { 0xFFC0 * (x % 2) as u16 } else { 20_000 + 2 * x as u16 });
        let frame = frame(live().condition(image, at(0)));
        let Window { low, high } = frame.window.unwrap();
        assert!(frame.size() == picture && low >= 20_000.0 && high <= 20_640.0, "{size}: {low} to {high}");
    }
}

#[test]
fn a_leptons_telemetry_gives_its_units_and_its_shutter() {
    let image = |status| {
        gray16(Size::new(160, 122), |x, y| match (y, x) {
            (120, 3) => status,
            (121, 48 | 49) => 1,
            (120.., _) => 0,
            _ => 29_315 + x as u16,
        })
    };
    assert!((frame(live().condition(image(0x30), at(0))).radiometry.unwrap().celsius(29_315) - 20.0).abs() < 0.01);
    assert!(matches!(live().condition(image(0x20), at(0)), Ok(Conditioned::Shutter)));
}

#[test]
fn a_flat_scene_keeps_a_minimum_window_and_a_dead_pixel_moves_nothing() {
    let image = gray16(LEPTON, |x, y| match (x, y) {
        (5, 5) => 0xFFFF,
        (9, 9) => 0,
        _ => 8000 + (x % 3) as u16,
    });
    assert_eq!(frame(live().condition(image, at(0))).window, Some(Window { low: 7969.0, high: 8033.0 }));
}

#[test]
fn a_shutter_with_a_wild_frame_is_sat_out_and_the_window_follows_the_level_step() {
    let mut conditioner = live();
    let before = (0..10)
        .map(|tick| frame(conditioner.condition(room(LEPTON, 20_000, tick), at(tick))))
        .last()
        .unwrap()
        .window
        .unwrap();
    let during: Vec<_> =
        (10..40).map(|tick| conditioner.condition(room(LEPTON, 20_000, 9), at(tick)).unwrap()).collect();
    assert!(
        matches!(during[0], Conditioned::Skipped)
            && during[3..].iter().all(|state| matches!(state, Conditioned::Shutter))
    );
    assert!(matches!(conditioner.condition(room(LEPTON, 3000, 40), at(40)), Ok(Conditioned::Skipped)));
    let after = frame(conditioner.condition(room(LEPTON, 20_300, 41), at(41))).window.unwrap();
    assert!(
        (after.low - before.low - 300.0).abs() < 3.0 && (after.high - before.high - 300.0).abs() < 3.0,
        "{before:?} {after:?}"
    );
}

#[test]
fn a_hot_object_widens_the_window_gradually() {
    let mut conditioner = live();
    frame(conditioner.condition(room(LEPTON, 20_000, 0), at(0)));
    let stove = |seed: u16| gray16(LEPTON, |x, _| seed + if x < 10 { 30_000 } else { 20_000 });
    let highs: Vec<f32> =
        (1..60).map(|tick| frame(conditioner.condition(stove(tick), at(tick.into()))).window.unwrap().high).collect();
    assert!(highs[0] < 22_000.0 && highs[58] > 29_900.0, "{highs:?}");
}

#[test]
fn a_repeated_picture_is_frozen_after_the_limit() {
    let mut conditioner =
        Conditioner::new(Camera::Visible, &CameraConfig { resolved: Source::Csi(0), ..CameraConfig::default() });
    let frozen = (0..200)
        .position(|tick| matches!(conditioner.condition(room(LEPTON, 100, 0), at(tick)), Ok(Conditioned::Frozen)));
    assert_eq!(frozen, Some(100));
}

#[test]
fn a_network_cameras_quiet_scene_is_no_shutter() {
    let mut conditioner = Conditioner::new(
        Camera::Infrared,
        &CameraConfig { resolved: Source::Rtsp(String::new()), ..CameraConfig::default() },
    );
    assert!((0..30).all(|tick| matches!(
        conditioner.condition(room(LEPTON, 20_000, tick.min(2)), at(tick)),
        Ok(Conditioned::Frame(_))
    )));
}

#[test]
fn near_infrared_is_not_thermal() {
    let config = CameraConfig { sensor: Some(Sensor::Nir), ..CameraConfig::default() };
    assert_eq!(
        frame(Conditioner::for_stills(Camera::Infrared, &config).condition(room(LEPTON, 100, 0), at(0))).white_hot,
        None
    );
}

#[test]
fn a_real_tc001_frame_reads_16_to_44_5_degrees() {
    let Some(data) = crate::testing::data() else { return };
    let bytes = std::fs::read(data.join("thermal16/tc001-256x384.raw")).unwrap();
    let frame = frame(live().condition(Image::packed(PixelFormat::Yuyv, Size::new(256, 384), bytes).unwrap(), at(0)));
    let (mut low, mut high) = (u16::MAX, 0);
    (0..192).for_each(|y| frame.image.levels(y, 0..256, 1, |level| (low, high) = (low.min(level), high.max(level))));
    let [low, high] = [low, high].map(|level| frame.radiometry.unwrap().celsius(level));
    assert!(
        frame.size() == Size::new(256, 192) && (low - 16.0).abs() < 0.1 && (high - 44.5).abs() < 0.1,
        "{low} {high}"
    );
}

#[test]
fn real_16_bit_frames_use_the_whole_grey_scale() {
    let Some(data) = crate::testing::data() else { return };
    for file in ["lepton/0040.png", "lepton/0049.png", "640x512.tiff"] {
        let picture = crate::imaging::render_grey(
            &crate::capture::still(&data.join("thermal16").join(file), Camera::Infrared).unwrap(),
            640,
        );
        let share = |level: u8| picture.iter().filter(|&&value| value == level).count() as f32 / picture.len() as f32;
        assert!([0, 255].iter().all(|&level| share(level) > 0.0 && share(level) < 0.02), "{file}");
    }
}
