//! Zoom with a flawless detector, which finds the visible part of every object that is large enough.

use std::time::Duration;

use super::*;
use crate::domain::{Image, Orientation, PixelFormat, Timestamp, Window};

const FULL_HD: Size = Size::new(1920, 1080);
const THERMAL: Size = Size::new(160, 90);
const INPUT: Size = Size::new(640, 640);
const FRAME_TIME: Duration = Duration::from_millis(40);

fn person(x: f32, y: f32) -> BoundingBox {
    BoundingBox::around([x, y], 16.0, 40.0)
}

fn detect(objects: &[BoundingBox], view: &BoundingBox, least_height: f32) -> Vec<Detection> {
    let parts = objects.iter().filter(|bounds| bounds.height() >= least_height).map(|bounds| bounds.within(view));
    let parts = parts.filter(|part| part.width() >= 3.0 && part.height() >= 3.0);
    // Scores differ from view to view, so that a piece may be the best box of its object.
    let score = |part: &BoundingBox| 0.5 + (part.left + view.left * 7.0 + view.top * 3.0) % 40.0 / 100.0;
    parts.map(|bounds| Detection::new(0, score(&bounds), bounds)).collect()
}

/// A dark frame with these boxes bright.
fn frame(size: Size, bright: &[BoundingBox]) -> Frame {
    let mut pixels = vec![50; size.area()];
    for bounds in bright.iter().map(|bounds| bounds.within(&size.bounds())) {
        for y in bounds.top as usize..bounds.bottom as usize {
            pixels[y * size.width as usize..][bounds.left as usize..bounds.right as usize].fill(200);
        }
    }
    Frame { still: false, ..Frame::new(Image::packed(PixelFormat::Gray8, size, pixels).unwrap()) }
}

/// A visible camera with `zoom`, whose whole frame shows nothing under 150 pixels tall.
struct Bench {
    zoom: Zoom,
    now: Timestamp,
    visible: Frame,
    infrared: Option<Frame>,
    witnessed: Vec<Detection>,
    views: Vec<BoundingBox>,
}

impl Bench {
    fn new(per_frame: u32) -> Self {
        let cameras = PerCamera { visible: Some(ZoomConfig { tiles: None, per_frame }), infrared: None };
        Self {
            zoom: Zoom::new(ZoomSettings { cameras, min_score: 0.25 }),
            now: Timestamp::now(),
            visible: frame(FULL_HD, &[]),
            infrared: None,
            witnessed: Vec::new(),
            views: Vec::new(),
        }
    }

    fn step(&mut self, objects: &[BoundingBox]) -> Vec<BoundingBox> {
        self.now = self.now + FRAME_TIME;
        self.visible.captured = self.now;
        let set = FrameSet::fresh(Some(self.visible.clone()), self.infrared.clone());
        self.zoom.observe(&set, PerCamera::from_fn(|_| Some(INPUT)));
        let to_infrared = Homography::stretch(FULL_HD, THERMAL);
        let scene = Scene { set: &set, to_infrared: &to_infrared, witnessed: &self.witnessed };
        self.views = self.zoom.views(Camera::Visible, &scene);
        let look = |&view: &BoundingBox| Look { view, detections: detect(objects, &view, 0.0) };
        let looks: Vec<Look> = self.views.iter().map(look).collect();
        let whole = detect(objects, &self.visible.size().bounds(), 150.0);
        let merged = self.zoom.merge(Camera::Visible, &self.visible, whole, &looks);
        merged.iter().map(|detection| detection.bounds).collect()
    }

    fn looks_at(&self, bounds: &BoundingBox) -> bool {
        self.views.iter().any(|view| view.contains(bounds))
    }
}

fn are_the_same(found: &[BoundingBox], objects: &[BoundingBox], least_iou: f32) -> bool {
    let is_found = |object: &BoundingBox| found.iter().any(|bounds| bounds.iou(object) >= least_iou);
    found.len() == objects.len() && objects.iter().all(is_found)
}

#[test]
fn the_tiles_suit_the_frame_and_the_model() {
    let tiles = |width, height, tiles| Some(Tiling::new(Size::new(width, height), INPUT, tiles)?.to_string());
    assert_eq!(tiles(1920, 1080, None).unwrap(), "4 by 2 tiles of 640x640");
    assert_eq!(tiles(1920, 1080, Some([3, 2])).unwrap(), "3 by 2 tiles of 739x739");
    assert_eq!(tiles(1920, 480, Some([4, 3])).unwrap(), "4 by 1 tiles of 565x480");
    assert_eq!(tiles(8192, 8192, None).unwrap(), "8 by 8 tiles of 1242x1242");
    assert_eq!(tiles(640, 512, None), None);
    assert_eq!(tiles(1920, 1080, Some([1, 2])), None);
}

#[test]
fn any_tiling_covers_its_frame_and_any_frame_can_be_looked_at() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut side = || 1 + (random.f32().powi(4) * 8191.0) as u32;
        let size = Size::new(side(), side());
        let input = Size::new(random.u32(16..1300), random.u32(16..1300));
        let tiles = random.bool().then(|| [random.u32(1..=8), random.u32(1..=8)]);
        let Some(tiling) = Tiling::new(size, input, tiles) else { continue };
        assert!(tiling.tile_count() <= 64, "{size} {input} {tiles:?}: {tiling}");
        let all: Vec<BoundingBox> = (0..tiling.tile_count()).map(|number| tiling.tile(number)).collect();
        assert!(all.iter().all(|tile| size.bounds().contains(tile)), "{size} {input} {tiles:?}");

        let mut zoom = CameraZoom::new(tiling, 2, 0.25);
        let moving = frame(Size::new(1, 1), &[]);
        for _ in 0..20 {
            let point = [random.f32() * size.width as f32, random.f32() * size.height as f32];
            let spot = BoundingBox::around(point, 0.0, 0.0);
            assert!(all.iter().any(|tile| tile.contains(&spot)), "{size} {input} {tiles:?}: {point:?}");
            let views = zoom.views(&moving, &[(point, Clue::Motion), ([f32::NAN, -1e30], Clue::Witness)]);
            assert!(views.iter().all(|view| size.bounds().contains(view)), "{size} {input} {tiles:?}: {views:?}");
        }
    }
}

#[test]
fn in_a_still_every_object_is_found_once_and_whole_wherever_the_seams_are() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut bench = Bench::new(1);
    bench.visible.still = true;
    for _ in 0..300 {
        let mut objects: Vec<BoundingBox> = Vec::new();
        for _ in 0..30 {
            let centre = [1920.0 * random.f32(), 1080.0 * random.f32()];
            let mut side = || 20.0 + 800.0 * random.f32().powi(4);
            let object = BoundingBox::around(centre, side(), side()).within(&FULL_HD.bounds());
            if objects.iter().all(|other| other.iou(&object) == 0.0) {
                objects.push(object);
            }
        }
        let found = bench.step(&objects);
        assert_eq!(bench.views.len(), 8);
        assert!(are_the_same(&found, &objects, 0.999), "{objects:?} gave {found:?}");
    }
}

#[test]
fn every_tile_is_seen_in_the_stated_time_however_busy_the_scene() {
    let crowd: Vec<BoundingBox> = (0..12).map(|index| person(100.0 + 150.0 * index as f32, 100.0)).collect();
    for per_frame in [1, 2, 3, 7] {
        let mut bench = Bench::new(per_frame);
        let mut history = Vec::new();
        for _ in 0..80 {
            bench.step(&crowd);
            assert_eq!(bench.views.len(), per_frame as usize);
            history.push(bench.views.clone());
        }
        let zoom = bench.zoom.cameras.visible.unwrap();
        for frames in history.windows(zoom.frames_for_a_sweep() as usize) {
            assert!((0..8).all(|number| frames.concat().contains(&zoom.tiling.tile(number))), "{per_frame}");
        }
    }
}

#[test]
fn walkers_far_apart_are_in_every_frame_with_one_look_for_each() {
    let mut bench = Bench::new(1);
    for step in 0..200 {
        let gone = 2.0 * step as f32;
        let walkers = [person(300.0 + gone, 200.0), person(1700.0 - gone, 900.0), person(1500.0, 100.0 + gone / 2.0)];
        let found = bench.step(&walkers);
        assert!(step < 70 || are_the_same(&found, &walkers, 0.7), "{step}: {found:?}");
    }
}

#[test]
fn what_has_gone_is_let_go_and_what_one_look_imagined_is_not_repeated() {
    let mut bench = Bench::new(1);
    let imagined = [person(100.0, 100.0)];
    assert_eq!(bench.step(&imagined), imagined);
    bench.aim_elsewhere();
    assert_eq!(bench.step(&imagined), []);

    for _ in 0..10 {
        bench.step(&imagined);
    }
    bench.aim_elsewhere();
    assert_eq!(bench.step(&[]), imagined);
    assert_eq!(bench.step(&[]), []);

    for _ in 0..10 {
        bench.step(&imagined);
    }
    bench.aim_elsewhere();
    bench.now = bench.now + Duration::from_secs(2);
    assert_eq!(bench.step(&imagined), []);
}

#[test]
fn at_two_frames_a_second_people_far_apart_are_held_until_their_next_look() {
    let mut bench = Bench::new(1);
    let standing = [person(100.0, 100.0), person(1800.0, 100.0), person(100.0, 1000.0), person(1800.0, 1000.0)];
    for step in 0..120 {
        bench.now = bench.now + Duration::from_millis(460);
        let found = bench.step(&standing);
        assert!(step < 70 || are_the_same(&found, &standing, 0.99), "{step}: {found:?}");
    }
}

#[test]
fn a_look_neither_adds_a_limb_to_a_large_sure_object_nor_cuts_it_short() {
    let tiling = Tiling::new(FULL_HD, INPUT, None).unwrap();
    let stitched = |whole: BoundingBox, closer: BoundingBox| -> Vec<BoundingBox> {
        let look = Look { view: tiling.tile(0), detections: vec![Detection::new(0, 0.9, closer)] };
        let objects = seams::stitch(&tiling, &[Detection::new(0, 0.8, whole)], &[look]);
        objects.iter().map(|object| object.detection.bounds).collect()
    };
    let cyclist = BoundingBox::new(400.0, 100.0, 900.0, 900.0);
    assert_eq!(stitched(cyclist, BoundingBox::new(420.0, 400.0, 500.0, 600.0)), [cyclist]);
    assert_eq!(stitched(cyclist, person(380.0, 500.0)), [person(380.0, 500.0), cyclist]);
    let walker = BoundingBox::new(100.0, 100.0, 200.0, 400.0);
    assert_eq!(stitched(walker, BoundingBox { bottom: 280.0, ..walker }), [walker]);
    assert_eq!(stitched(person(102.0, 100.0), person(100.0, 100.0)), [person(100.0, 100.0)]);
}

impl Bench {
    /// The next look goes to the last tile.
    fn aim_elsewhere(&mut self) {
        self.zoom.cameras.visible.as_mut().unwrap().sweep_next(7);
    }
}

#[test]
fn motion_draws_the_next_look_in_a_turned_camera_too() {
    let mut bench = Bench::new(1);
    bench.step(&[]);
    let walker = person(1800.0, 1000.0);
    bench.visible = frame(FULL_HD, &[walker]);
    assert_eq!(bench.step(&[walker]), [walker]);

    let mut bench = Bench::new(1);
    let orientation = Orientation { quarter_turns: 2, mirrored: false };
    bench.step(&[]);
    bench.visible = Frame { orientation, ..frame(FULL_HD, &[person(120.0, 80.0)]) };
    assert_eq!(bench.step(&[walker]), [walker]);
}

#[test]
fn the_thermal_camera_points_the_visible_one_by_a_warm_spot_or_by_a_box() {
    let standing = person(1800.0, 960.0);
    let in_infrared = BoundingBox::around([150.0, 80.0], 2.0, 4.0);
    let first_frame_finds = |bright: &[BoundingBox], white_hot: bool, witnessed: &[Detection]| {
        let mut bench = Bench::new(1);
        let window = Some(Window { low: 0.0, high: 255.0 });
        bench.infrared = Some(Frame { window, white_hot: Some(white_hot), ..frame(THERMAL, bright) });
        bench.witnessed = witnessed.to_vec();
        bench.step(&[standing]) == [standing]
    };
    assert!(!first_frame_finds(&[], true, &[]));
    assert!(first_frame_finds(&[in_infrared], true, &[]));
    assert!(!first_frame_finds(&[in_infrared], false, &[]));
    assert!(first_frame_finds(&[], true, &[Detection::new(0, 0.3, in_infrared)]));
}

#[test]
fn endless_motion_that_is_nothing_and_a_near_object_take_few_looks_from_a_far_walker() {
    let mut bench = Bench::new(1);
    let mut at_the_walker = 0;
    for step in 0..200 {
        let walker = person(200.0 + step as f32, 200.0);
        let near = BoundingBox::around([1700.0 - step as f32, 300.0], 150.0, 400.0);
        let wave = BoundingBox::around([1500.0 + 30.0 * (step % 2) as f32, 1000.0], 30.0, 30.0);
        bench.visible = frame(FULL_HD, &[walker, near, wave]);
        bench.step(&[walker, near]);
        at_the_walker += usize::from(step >= 100 && bench.looks_at(&walker));
    }
    assert!(at_the_walker >= 65, "{at_the_walker}");
}
