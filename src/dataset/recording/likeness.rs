//! Tells a near repeat of a pair from a pair in which something has happened.

use image::GrayImage;

use crate::domain::{Camera, Frame, PerCamera};
use crate::imaging::render_grey;

/// A picture is sampled at this size, and then averaged in squares of [`CELL`] samples, which takes the noise out.
const SAMPLED_SIDE: u32 = 384;
const CELL: u32 = 6;
/// A cell has changed if its grey has moved by more than this, of 255.
const CHANGED_LEVELS: u8 = 12;
/// So many cells may change in a repeat, as the last digit of a camera's clock does.
const MAX_CHANGED_CELLS: usize = 3;

/// A coarse grey picture from each camera.
#[derive(Clone)]
pub struct Likeness {
    pub cells: PerCamera<GrayImage>,
}

impl Likeness {
    pub fn of(frames: PerCamera<&Frame>) -> Self {
        Self { cells: PerCamera::from_fn(|camera| cells_of(frames[camera])) }
    }

    /// Whether neither camera shows a change.
    pub fn repeats(&self, other: &Self) -> bool {
        Camera::BOTH.into_iter().all(|camera| are_alike(&self.cells[camera], &other.cells[camera]))
    }
}

fn cells_of(frame: &Frame) -> GrayImage {
    let sampled = render_grey(frame, SAMPLED_SIDE);
    image::imageops::thumbnail(&sampled, sampled.width().div_ceil(CELL), sampled.height().div_ceil(CELL))
}

fn are_alike(one: &GrayImage, other: &GrayImage) -> bool {
    let mut changes = one.iter().zip(other.iter()).filter(|&(&one, &other)| one.abs_diff(other) > CHANGED_LEVELS);
    one.dimensions() == other.dimensions() && changes.nth(MAX_CHANGED_CELLS).is_none()
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::domain::{Image, PixelFormat, Size};

    const SIZE: Size = Size::new(1920, 1080);

    /// A noisy grey scene, perhaps with a dark figure of 30x80 pixels.
    fn scene(seed: u64, figure_at: Option<u32>) -> Frame {
        let mut random = fastrand::Rng::with_seed(seed);
        let level = |index: u32| {
            let is_figure = |left| (left..left + 30).contains(&(index % SIZE.width));
            let is_covered = figure_at.is_some_and(is_figure) && (500..580).contains(&(index / SIZE.width));
            random.u8(..30) + if is_covered { 40 } else { 120 }
        };
        let levels: Vec<u8> = (0..SIZE.area() as u32).map(level).collect();
        Frame::new(Image::packed(PixelFormat::Gray8, SIZE, levels).unwrap())
    }

    pub fn blank() -> Likeness {
        Likeness { cells: PerCamera::default() }
    }

    #[test]
    fn noise_is_a_repeat_and_a_distant_figure_in_either_camera_is_not() {
        let likeness = |visible: &Frame, infrared: &Frame| Likeness::of(PerCamera { visible, infrared });
        let empty = scene(1, None);
        let figure = scene(2, Some(700));
        let before = likeness(&empty, &empty);
        assert!(likeness(&scene(3, None), &scene(4, None)).repeats(&before));
        assert!(!likeness(&figure, &empty).repeats(&before));
        assert!(!likeness(&empty, &figure).repeats(&before));
    }
}
