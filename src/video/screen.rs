//! Lays out the cameras' pictures, and paints shots on them.

use std::time::Duration;

use image::codecs::jpeg::JpegEncoder;
use image::{GenericImage, RgbImage};

use super::shot::Shot;
use crate::domain::{Camera, FrameSizes, Homography, Size, Timestamp};
use crate::imaging::{self, ALARM_COLOUR, PLAIN_COLOUR};

/// A smaller frame is enlarged, so that the labels fit on it.
const MIN_HEIGHT: u32 = 360;
/// A tile is from half as wide as it is high to twice as wide. A frame of another shape gets black bars.
const MAX_ASPECT: u32 = 2;
/// Hardware encoders work in blocks of this many pixels.
const WIDTH_MULTIPLE: u32 = 16;
const HEIGHT_MULTIPLE: u32 = 4;
/// For a camera that has not been seen.
const USUAL_SIZE: Size = Size::new(640, 480);
/// A camera that is missing from a few shots keeps its last picture for this long.
const HOLD_FOR: Duration = Duration::from_secs(1);
const SNAPSHOT_HEIGHT: u32 = 720;
const SNAPSHOT_QUALITY: u8 = 85;

/// What one tile of a screen shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Camera(Camera),
    /// The infrared picture in colours, over the visible one.
    Overlay,
}

struct Tile {
    view: View,
    size: Size,
    last: Option<Painting>,
}

/// A tile's picture without the boxes.
struct Painting {
    pixels: RgbImage,
    /// When its frame was captured, and the time of the last shot that had the frame.
    captured: Timestamp,
    shown: Timestamp,
    /// From the pixels of the marks to those of the tile.
    from_marks: Homography,
}

/// Tiles of one height, side by side.
pub struct Screen {
    tiles: Vec<Tile>,
}

impl Screen {
    pub fn new(views: &[View], frames: FrameSizes, max_height: u32) -> Self {
        let frame_size = |view: &View| match view {
            View::Camera(camera) => frames[*camera].unwrap_or(USUAL_SIZE),
            View::Overlay => frames.visible.or(frames.infrared).unwrap_or(USUAL_SIZE),
        };
        let tallest = views.iter().map(|view| frame_size(view).height).max().unwrap_or_default();
        let height = tallest.clamp(MIN_HEIGHT, max_height).next_multiple_of(HEIGHT_MULTIPLE);
        let tile = |view: &View| {
            let frame = frame_size(view);
            let width = (height * frame.width / frame.height).clamp(height / MAX_ASPECT, height * MAX_ASPECT);
            Tile { view: *view, size: Size::new(width.next_multiple_of(WIDTH_MULTIPLE), height), last: None }
        };
        Self { tiles: views.iter().map(tile).collect() }
    }

    pub fn size(&self) -> Size {
        let width = self.tiles.iter().map(|tile| tile.size.width).sum();
        Size::new(width, self.tiles.first().map_or(0, |tile| tile.size.height))
    }

    pub fn paint(&mut self, shot: &Shot) -> RgbImage {
        let size = self.size();
        let mut picture = RgbImage::new(size.width, size.height);
        let mut left = 0;
        for tile in &mut self.tiles {
            // This cannot fail: the tiles add up to the picture.
            let _ = picture.copy_from(&tile.paint(shot), left, 0);
            left += tile.size.width;
        }
        imaging::draw_caption(&mut picture, &shot.caption);
        picture
    }
}

impl Tile {
    fn paint(&mut self, shot: &Shot) -> RgbImage {
        self.take_frame(shot);
        let Some(painting) = &self.last else {
            let mut pixels = RgbImage::new(self.size.width, self.size.height);
            imaging::draw_notice(&mut pixels, "NO PICTURE");
            return pixels;
        };
        let mut pixels = painting.pixels.clone();
        for mark in &shot.marks {
            let bounds = painting.from_marks.bounds(&mark.bounds).within(&self.size.bounds());
            if bounds.area() > 0.0 {
                let colour = if mark.has_alarm { ALARM_COLOUR } else { PLAIN_COLOUR };
                imaging::draw_box_in(&mut pixels, &bounds, colour, &mark.label);
            }
        }
        pixels
    }

    /// Scales the shot's frame, unless that was done for the shot before.
    fn take_frame(&mut self, shot: &Shot) {
        let camera = match self.view {
            View::Camera(camera) => camera,
            View::Overlay if shot.set.visible.is_some() => Camera::Visible,
            View::Overlay => Camera::Infrared,
        };
        let Some(slot) = &shot.set[camera] else {
            self.last.take_if(|painting| shot.time.since(painting.shown) > HOLD_FOR);
            return;
        };
        let frame = &slot.frame;
        if let Some(painting) = self.last.as_mut().filter(|painting| painting.captured == frame.captured) {
            painting.shown = shot.time;
            return;
        }
        let to_infrared = shot.from_infrared.inverse().unwrap_or(Homography::IDENTITY);
        let heat = shot.set.infrared.as_ref().filter(|_| self.view == View::Overlay && camera == Camera::Visible);
        let (pixels, to_tile) = imaging::render_fitted(frame, heat.map(|slot| (&slot.frame, &to_infrared)), self.size);
        let from_marks = if camera == Camera::Infrared { to_infrared.then(&to_tile) } else { to_tile };
        self.last = Some(Painting { pixels, captured: frame.captured, shown: shot.time, from_marks });
    }
}

/// The shot's cameras side by side, as JPEG.
pub fn snapshot(shot: &Shot) -> Vec<u8> {
    let views: Vec<View> = shot.set.present().map(|(camera, _)| View::Camera(camera)).collect();
    let picture = Screen::new(&views, shot.set.sizes(), SNAPSHOT_HEIGHT).paint(shot);
    let mut bytes = Vec::new();
    // This cannot fail: it is written to memory, and its size is within JPEG's limits.
    let _ = JpegEncoder::new_with_quality(&mut bytes, SNAPSHOT_QUALITY).encode_image(&picture);
    bytes
}
