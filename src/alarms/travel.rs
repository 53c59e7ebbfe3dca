//! Tells an object that moves from one whose box only jitters, is cut short, or hops to a neighbour.

use crate::domain::{BoundingBox, Timestamp};

/// An object has moved once it has got further from its origin this many times. A hop does so once.
const STRIDES: u32 = 3;
/// By default an object must move this share of its height.
const USUAL_HEIGHTS: f32 = 0.25;
/// Without a stride for this long, the earlier ones were noise, and the origin is taken anew.
const STRIDE_LASTS_S: f32 = 10.0;
/// Coming nearer shows as growth. Growing by a tenth counts as moving this many tenths of the height.
const HEIGHTS_PER_GROWTH: f32 = 1.5;
/// A rigid object's growth counts for this share of that.
const RIGID_GROWTH_SHARE: f32 = 0.45;
/// A rigid object's way is broken if it is missing for longer, or the ratio of its sides changes by 1.4 times.
const MAX_MISSING_S: f32 = 0.4;
const MAX_SHAPE_CHANGE: f32 = 0.34;
/// An edge within this many pixels of the picture's is not the object's own.
const BORDER_PX: f32 = 2.0;

/// What kind of outline an object has.
#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    /// Its box changes its width with every step.
    Person,
    /// It keeps its shape as it comes nearer. What passes in front may cut its sloping outline in both directions.
    Rigid,
}

/// How far one object has moved, in pixels of the scene.
pub struct Travel {
    build: Build,
    /// For the boxes of the visible camera, the infrared one and both. Each places the same object a little elsewhere.
    paths: [Option<Path>; 3],
    /// The greatest distance from an origin that was reached in strides.
    pub pixels: f32,
    /// The same in heights of the object.
    pub heights: f32,
    /// The greatest distance however it was reached, for explaining a near miss.
    pub apparent_pixels: f32,
}

#[derive(Clone, Copy)]
struct Path {
    origin: BoundingBox,
    strides: u32,
    /// The box at the last stride, its distance from the origin, and its time.
    stride_end: BoundingBox,
    reached: f32,
    last_stride: Timestamp,
}

impl Travel {
    pub fn new(build: Build) -> Self {
        Self { build, paths: [None; 3], pixels: 0.0, heights: 0.0, apparent_pixels: 0.0 }
    }

    /// `witnesses` is 0, 1 or 2, as in `paths`. `needed` is the rule's `min_travel`.
    pub fn observe(
        &mut self,
        bounds: &BoundingBox,
        witnesses: usize,
        picture: &BoundingBox,
        needed: Option<f32>,
        now: Timestamp,
    ) {
        let slot = &mut self.paths[witnesses];
        slot.take_if(|path| path.strides < STRIDES && now.since(path.last_stride).as_secs_f32() > STRIDE_LASTS_S);
        let path = slot.get_or_insert(Path {
            origin: *bounds,
            strides: 0,
            stride_end: *bounds,
            reached: 0.0,
            last_stride: now,
        });
        let height = (path.origin.height().midpoint(bounds.height())).max(1.0);
        let pixels = distance(self.build, &path.origin, bounds, picture);
        let stride = needed.unwrap_or(f32::MAX).min(USUAL_HEIGHTS * height) / STRIDES as f32;
        // After a hop, a box that only grows gets further from the origin too.
        if pixels > path.reached + stride && distance(self.build, &path.stride_end, bounds, picture) > stride {
            path.stride_end = *bounds;
            path.strides = path.strides.saturating_add(1);
            path.reached = pixels;
            path.last_stride = now;
        }
        self.apparent_pixels = self.apparent_pixels.max(pixels);
        if path.strides >= STRIDES {
            self.pixels = self.pixels.max(pixels);
            self.heights = self.heights.max(pixels / height);
        }
    }

    /// Takes note of what lay between two sightings. A rigid object that was missing, or has changed its shape at a
    /// stroke, may be its own neighbour, and must prove its travel afresh.
    pub fn notice_break(&mut self, before: &BoundingBox, after: &BoundingBox, missing_s: f32) {
        let shape_change = (after.width() * before.height() / (after.height() * before.width())).ln().abs();
        if self.build == Build::Rigid && (missing_s > MAX_MISSING_S || shape_change > MAX_SHAPE_CHANGE) {
            self.paths.iter_mut().for_each(|slot| _ = slot.take_if(|path| path.strides < STRIDES));
        }
    }

    /// `needed` is the rule's `min_travel`.
    pub fn suffices(&self, needed: Option<f32>) -> bool {
        needed.map_or(self.heights >= USUAL_HEIGHTS, |pixels| self.pixels >= pixels)
    }

    pub fn distance(&self, from: &BoundingBox, to: &BoundingBox, picture: &BoundingBox) -> f32 {
        distance(self.build, from, to, picture)
    }

    /// Adds what the same object travelled under an earlier track.
    pub fn add(&mut self, earlier: &Self) {
        self.pixels += earlier.pixels;
        self.heights += earlier.heights;
        self.apparent_pixels += earlier.apparent_pixels;
    }
}

/// The pixels that a box of this height must move by default.
pub fn usual_pixels(height: f32) -> f32 {
    USUAL_HEIGHTS * height
}

/// How far a box has moved across the picture and into it. Something that passes in front moves only one edge of a
/// box, and changes only its width or its height, so each measure takes the lesser of two.
fn distance(build: Build, from: &BoundingBox, to: &BoundingBox, picture: &BoundingBox) -> f32 {
    let inner = picture.grown(-BORDER_PX);
    let both = from.joined(to);
    let left = (both.left > inner.left).then_some(to.left - from.left);
    let right = (both.right < inner.right).then_some(to.right - from.right);
    let top = (both.top > inner.top).then_some(to.top - from.top);
    let bottom = (both.bottom < inner.bottom).then_some(to.bottom - from.bottom);

    let widening = (to.width().max(1.0) / from.width().max(1.0)).ln();
    let heightening = (to.height().max(1.0) / from.height().max(1.0)).ln();
    let mut growth = common_part(Some(widening), Some(heightening));
    if build == Build::Rigid {
        growth = RIGID_GROWTH_SHARE * (growth - (widening - heightening).abs());
    }
    let depth = HEIGHTS_PER_GROWTH * growth * from.height().midpoint(to.height());
    common_part(left, right).hypot(common_part(top, bottom)).max(depth)
}

/// The size of the change that two measures share. One that is unknown leaves it to the other.
fn common_part(first: Option<f32>, second: Option<f32>) -> f32 {
    match (first, second) {
        (Some(first), Some(second)) if first * second > 0.0 => first.abs().min(second.abs()),
        (Some(only), None) | (None, Some(only)) => only.abs(),
        _ => 0.0,
    }
}
