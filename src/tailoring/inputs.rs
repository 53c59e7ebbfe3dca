//! Chooses the input size for each camera's frames.

use crate::domain::Size;
use crate::model::fit_to_frame;
use crate::netspec::Fit;

/// A small frame is enlarged at most this many times. Less loses its small people, and more finds few others.
const MAX_ENLARGEMENT: u32 = 3;
/// However small the frame, it may fill the exported size divided by this. In less, every cell sees the border.
const MAX_REDUCTION: u32 = 2;
/// Backbones reduce a picture by this much, even where no head has so coarse a stride.
const MIN_ALIGNMENT: u32 = 32;
/// An input may have this many times the pixels that it needs, to save a build or to keep a frame on its cells.
const MAX_WASTE: f64 = 1.1;

/// One input for each of `frames`. None is wider or higher than `exported`, and so none shows a frame larger.
pub fn choose(exported: Size, fit: Fit, coarsest_stride: u32, frames: &[Size]) -> Vec<Size> {
    let alignment = coarsest_stride.max(MIN_ALIGNMENT);
    let smallest: Vec<Size> = frames.iter().map(|&frame| for_frame(exported, alignment, frame)).collect();
    let place = |&size: &Size| if fit == Fit::Centre { on_the_same_cells(exported, alignment, size) } else { size };
    let own: Vec<Size> = smallest.iter().map(place).collect();
    let cover = |one: Size, other: &Size| Size::new(one.width.max(other.width), one.height.max(other.height));
    let shared = own.iter().fold(Size::default(), cover);
    let suits_all = smallest.iter().all(|&size| wastes_little(shared, size));
    if suits_all { vec![shared; own.len()] } else { own }
}

fn for_frame(exported: Size, alignment: u32, frame: Size) -> Size {
    let longest = |side: u32, exported_side: u32| {
        let enlarged = (side * MAX_ENLARGEMENT).max(exported_side / MAX_REDUCTION);
        enlarged.next_multiple_of(alignment).min(exported_side)
    };
    let limit = Size::new(longest(frame.width, exported.width), longest(frame.height, exported.height));
    fit_to_frame(limit, frame, alignment)
}

/// Leaving out an odd number of strides moves a centred frame by half a cell, which changes scores by as much as a
/// tenth. With one stride more, the model finds what it finds as exported.
fn on_the_same_cells(exported: Size, alignment: u32, size: Size) -> Size {
    let keeps_its_scale = size.width == exported.width || size.height == exported.height;
    let side = |side: u32, exported_side: u32| {
        let is_odd = (exported_side - side) % (2 * alignment) == alignment;
        if is_odd { side + alignment } else { side }
    };
    let larger = Size::new(side(size.width, exported.width), side(size.height, exported.height));
    if keeps_its_scale && wastes_little(larger, size) { larger } else { size }
}

fn wastes_little(input: Size, needed: Size) -> bool {
    input.area() as f64 <= MAX_WASTE * needed.area() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    const SQUARE: Size = Size::new(640, 640);

    fn chosen(exported: Size, frames: &[[u32; 2]]) -> Vec<[u32; 2]> {
        chosen_with(Fit::Corner, exported, frames)
    }

    fn chosen_with(fit: Fit, exported: Size, frames: &[[u32; 2]]) -> Vec<[u32; 2]> {
        let frames: Vec<Size> = frames.iter().copied().map(Size::from).collect();
        choose(exported, fit, 32, &frames).into_iter().map(Into::into).collect()
    }

    #[test]
    fn each_camera_gets_its_frames_shape() {
        assert_eq!(chosen(SQUARE, &[[1920, 1080], [640, 512]]), [[640, 384], [640, 512]]);
        assert_eq!(chosen(SQUARE, &[[1080, 1920], [160, 120]]), [[384, 640], [480, 384]]);
        assert_eq!(chosen(SQUARE, &[[80, 60]]), [[320, 256]]);
        assert_eq!(chosen(Size::new(416, 416), &[[640, 480]]), [[416, 320]]);
        assert_eq!(chosen(Size::new(640, 384), &[[640, 512]]), [[480, 384]]);
    }

    #[test]
    fn a_centred_frame_stays_on_its_cells_where_that_costs_little() {
        let centred = |exported: Size, frame: [u32; 2]| chosen_with(Fit::Centre, exported, &[frame])[0];
        assert_eq!(centred(SQUARE, [640, 480]), [640, 512]);
        assert_eq!(centred(SQUARE, [960, 1280]), [512, 640]);
        assert_eq!(centred(SQUARE, [1920, 1080]), [640, 384]);
        assert_eq!(centred(SQUARE, [640, 512]), [640, 512]);
        assert_eq!(centred(SQUARE, [160, 120]), [480, 384]);
        assert_eq!(centred(Size::new(416, 416), [1920, 1080]), [416, 256]);
    }

    #[test]
    fn shapes_that_are_nearly_the_same_share_an_input() {
        assert_eq!(chosen(SQUARE, &[[1280, 960], [640, 512]]), [[640, 512]; 2]);
    }

    #[test]
    fn every_input_is_whole_strides_within_the_exported_size_and_loses_no_detail() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let stride = 32 << random.u32(..2);
            let exported = Size::new(stride * random.u32(1..=20), stride * random.u32(1..=20));
            let frame = Size::new(random.u32(1..=Size::MAX_SIDE), random.u32(1..=2000));
            let fit = if random.bool() { Fit::Centre } else { Fit::Corner };
            let size = choose(exported, fit, stride, &[frame])[0];
            assert!(size.width <= exported.width && size.height <= exported.height, "{size} of {exported}");
            assert!(size.area() > 0 && size.width.is_multiple_of(stride) && size.height.is_multiple_of(stride));
            let holds = |axis: fn(Size) -> u32| {
                let scale =
                    (exported.width as f32 / frame.width as f32).min(exported.height as f32 / frame.height as f32);
                axis(size) as f32 + 0.51 >= axis(frame) as f32 * scale.min(MAX_ENLARGEMENT as f32)
            };
            assert!(holds(|size| size.width) && holds(|size| size.height), "{size} of {exported} for {frame}");
        }
    }
}
