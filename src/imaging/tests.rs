//! Preprocessing against known values.

use super::fill_tensor;
use crate::domain::{BoundingBox, Frame, Image, Orientation, PixelFormat, Plane, Polarity, Size, Window};
use crate::netspec::{Fit, InputLayout, NetworkInput, Position};

/// A frame with padded rows, whose bytes are `byte(plane, column)`.
pub fn padded_frame(format: PixelFormat, size: Size, mut byte: impl FnMut(usize, usize) -> u8) -> Frame {
    let mut planes = [Plane::default(); 3];
    let mut data = vec![0xEE; 6];
    for (index, (bytes, rows)) in format.extents(size).enumerate() {
        planes[index] = Plane { offset: data.len(), stride: bytes + 32 + index };
        for _ in 0..rows {
            data.extend((0..bytes).map(|column| byte(index, column)));
            data.extend(std::iter::repeat_n(0xEE, 32 + index));
        }
    }
    Frame::new(Image::new(format, size, planes, data).unwrap())
}

pub fn grey_padded_layout(size: Size, channels: u32) -> InputLayout {
    InputLayout { pad: 114.0, ..InputLayout::plain(size, channels) }
}

#[test]
fn every_format_gives_the_same_colour_with_padded_rows() {
    // Orange, and its BT.601 limited-range code.
    let [r, g, b] = [230, 120, 30];
    let [y, u, v] = [138, 72, 183];
    for format in PixelFormat::ALL {
        let frame = padded_frame(format, Size::new(641, 359), |plane, at| match (format, plane) {
            (PixelFormat::Rgb, _) => [r, g, b][at % 3],
            (PixelFormat::Bgrx, _) => [b, g, r, 0][at % 4],
            (PixelFormat::Yuyv, _) => [y, u, y, v][at % 4],
            (PixelFormat::Uyvy, _) => [u, y, v, y][at % 4],
            (PixelFormat::Nv12, 1) => [u, v][at % 2],
            _ => [y, u, v][plane],
        });
        let expected = if matches!(format, PixelFormat::Gray8 | PixelFormat::Gray16) { [y; 3] } else { [r, g, b] };
        let size = Size::new(64, 64);
        let input = NetworkInput::new(&frame, Position::First, size, Fit::Centre, Polarity::HotDark);
        let tensor = fill_tensor(&grey_padded_layout(size, 3), &input.images);
        for (index, value) in tensor.iter().enumerate() {
            let row = index / 64 % 64;
            let wanted = if (14..50).contains(&row) { expected[index / 4096] } else { 114 };
            assert!((value - f32::from(wanted)).abs() < 1.5, "{format:?} at {index}: {value}, not {wanted}");
        }
    }
}

#[test]
fn thermal_frames_are_stretched_and_shown_in_the_asked_polarity() {
    let mut frame = padded_frame(PixelFormat::Gray16, Size::new(848, 4), |_, at| 30_750u16.to_le_bytes()[at % 2]);
    frame.window = Some(Window { low: 30_000.0, high: 31_000.0 });
    let size = Size::new(8, 8);
    for (white_hot, polarity, expected) in [
        (Some(true), Polarity::HotDark, 63.75),
        (Some(true), Polarity::HotBright, 191.25),
        (Some(false), Polarity::HotDark, 191.25),
        (None, Polarity::HotDark, 191.25),
    ] {
        frame.white_hot = white_hot;
        let input = NetworkInput::new(&frame, Position::First, size, Fit::Stretch, polarity);
        let tensor = fill_tensor(&grey_padded_layout(size, 1), &input.images);
        assert!(tensor.iter().all(|value| (value - expected).abs() < 0.01), "{white_hot:?} {polarity}: {}", tensor[0]);
    }
}

#[test]
fn a_square_comes_back_within_a_pixel_from_any_frame_or_region() {
    const SQUARE: BoundingBox = BoundingBox::new(200.0, 150.0, 300.0, 250.0);
    const INPUT: Size = Size::new(640, 480);
    for size in [Size::new(641, 359), Size::new(359, 641)] {
        let inside = |at: u32| (200..300).contains(&(at % size.width)) && (150..250).contains(&(at / size.width));
        let pixels: Vec<u8> = (0..size.area() as u32).map(|at| if inside(at) { 255 } else { 0 }).collect();
        let frame = Frame::new(Image::packed(PixelFormat::Gray8, size, pixels).unwrap());
        for region in [size.bounds(), BoundingBox::new(120.0, 100.0, 340.0, 330.0)] {
            for fit in [Fit::Centre, Fit::Corner, Fit::Stretch] {
                let shading = Polarity::HotDark.into();
                let input = NetworkInput::of_region(&frame, region, Position::First, INPUT, fit, shading);
                let tensor = fill_tensor(&grey_padded_layout(INPUT, 1), &input.images);
                let placed = input.place(&bright_part(&tensor, INPUT)).unwrap();
                for (found, wanted) in placed.edges().into_iter().zip(SQUARE.edges()) {
                    assert!((found - wanted).abs() <= 1.0, "{size} {region:?} {fit}: {placed:?}");
                }
            }
        }
    }
}

#[test]
fn a_part_of_a_frame_gives_the_pixels_that_the_whole_has_there_from_a_smaller_image() {
    const WHOLE: Size = Size::new(61, 61);
    const PART: Size = Size::new(20, 20);
    let mut random = fastrand::Rng::with_seed(5);
    for format in PixelFormat::ALL {
        let mut frame = padded_frame(format, WHOLE, |_, _| random.u8(..));
        frame.orientation = Orientation { quarter_turns: random.u8(..4), mirrored: random.bool() };
        let whole = NetworkInput::new(&frame, Position::First, WHOLE, Fit::Centre, Polarity::HotDark);
        let whole = fill_tensor(&grey_padded_layout(WHOLE, 3), &whole.images);
        for [left, top] in [[0, 0], [7, 12], [24, 31], [41, 41]] {
            let region = PART.bounds().moved([left as f32, top as f32]);
            let shading = Polarity::HotDark.into();
            let input = NetworkInput::of_region(&frame, region, Position::First, PART, Fit::Centre, shading);
            assert!(input.images[0].as_ref().unwrap().image.size().width <= 25);
            for (at, value) in fill_tensor(&grey_padded_layout(PART, 3), &input.images).into_iter().enumerate() {
                let in_whole = at / 400 * 61 * 61 + (top + at / 20 % 20) * 61 + left + at % 20;
                assert!((value - whole[in_whole]).abs() < 0.01, "{format:?} at {left}, {top}");
            }
        }
    }
}

#[test]
fn a_box_in_the_padding_is_dropped_though_rounding_lets_it_touch_the_frame() {
    let size = Size::new(640, 480);
    let frame = Frame::new(Image::packed(PixelFormat::Gray8, size, vec![0; 640 * 480]).unwrap());
    let input = NetworkInput::new(&frame, Position::First, Size::new(640, 640), Fit::Centre, Polarity::HotDark);
    let reaching_down_to = |bottom: f32| input.place(&BoundingBox::new(10.0, 20.0, 50.0, bottom));
    assert_eq!(reaching_down_to(80.01), None);
    assert_eq!(reaching_down_to(90.0), Some(BoundingBox::new(10.0, 0.0, 50.0, 10.0)));
}

fn bright_part(tensor: &[f32], size: Size) -> BoundingBox {
    let mut part = BoundingBox::new(f32::MAX, f32::MAX, 0.0, 0.0);
    for (at, _) in (0u32..).zip(tensor).filter(|(_, value)| **value > 127.0) {
        let x = (at % size.width) as f32;
        let y = (at / size.width) as f32;
        part = BoundingBox::new(part.left.min(x), part.top.min(y), part.right.max(x + 1.0), part.bottom.max(y + 1.0));
    }
    part
}
