//! A pair's frames as upright PNG files, from which a network is fed what it was fed from the cameras.

use std::io::Cursor;

use image::{DynamicImage, GrayImage, ImageBuffer, Luma};

use crate::domain::{Frame, PerCamera, PixelFormat, Size};
use crate::error::{Result, failure};
use crate::imaging::render;
use crate::netspec::stored_range;

/// The visible frame in colour, and the infrared one in the sensor's own levels.
pub fn encode(frames: PerCamera<&Frame>) -> Result<PerCamera<Vec<u8>>> {
    let visible = render(frames.visible, Size::MAX_SIDE).into();
    Ok(PerCamera { visible: png(&visible)?, infrared: png(&infrared_picture(frames.infrared))? })
}

pub fn png(picture: &DynamicImage) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, image::ImageFormat::Png).map_err(|error| failure!("cannot make a PNG: {error}"))?;
    Ok(bytes.into_inner())
}

/// What a level of the frame is in its file. Only video's limited range changes: a PNG always has the full one.
pub fn saved_level(frame: &Frame, level: f32) -> f32 {
    if frame.image.format() == PixelFormat::Gray16 {
        return level;
    }
    let range = stored_range(&frame.image);
    ((level - range.low) * 255.0 / (range.high - range.low)).clamp(0.0, 255.0)
}

fn infrared_picture(frame: &Frame) -> DynamicImage {
    let levels = upright_levels(frame);
    if frame.image.format() == PixelFormat::Gray16 {
        return levels.into();
    }
    let grey = |x, y| Luma([saved_level(frame, levels[(x, y)][0].into()).round() as u8]);
    GrayImage::from_fn(levels.width(), levels.height(), grey).into()
}

fn upright_levels(frame: &Frame) -> ImageBuffer<Luma<u16>, Vec<u16>> {
    let sensor = frame.image.size();
    let width = sensor.width as usize;
    let mut levels = Vec::with_capacity(sensor.area());
    for y in 0..sensor.height as usize {
        frame.image.levels(y, 0..width, 1, |level| levels.push(level));
    }
    let to_sensor = frame.to_sensor();
    ImageBuffer::from_fn(frame.size().width, frame.size().height, |x, y| {
        let [column, row] = to_sensor.point([x as f32 + 0.5, y as f32 + 0.5]);
        Luma([levels[row as usize * width + column as usize]])
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Image, Orientation, Polarity, Window};
    use crate::imaging::fill_tensor;
    use crate::netspec::{Fit, InputLayout, NetworkInput, Position};

    fn as_fed(frame: &Frame) -> Vec<f32> {
        let input = NetworkInput::new(frame, Position::First, frame.size(), Fit::Stretch, Polarity::HotBright);
        fill_tensor(&InputLayout::plain(frame.size(), 1), &input.images)
    }

    #[test]
    fn an_infrared_frame_of_any_format_and_orientation_is_fed_the_same_from_its_picture() {
        let mut random = fastrand::Rng::with_seed(1);
        for format in PixelFormat::ALL {
            for turn in 0..8 {
                let bytes: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(400).collect();
                let frame = Frame {
                    orientation: Orientation { quarter_turns: turn % 4, mirrored: turn >= 4 },
                    window: Some(Window { low: 100.0, high: 60_000.0 }),
                    ..Frame::new(Image::packed(format, Size::new(10, 6), bytes).unwrap())
                };
                let picture = infrared_picture(&frame);
                let saved_format = if format == PixelFormat::Gray16 { format } else { PixelFormat::Gray8 };
                let image = Image::packed(saved_format, frame.size(), picture.into_bytes()).unwrap();
                let saved = Frame { window: frame.window, ..Frame::new(image) };
                let mut differences = as_fed(&frame).into_iter().zip(as_fed(&saved)).map(|(one, other)| one - other);
                assert!(differences.all(|difference| difference.abs() < 1.0), "{format:?}, turn {turn}");
            }
        }
    }
}
