//! Reads an object's temperature from a radiometric infrared frame.

use std::ops::Range;

use crate::domain::{BoundingBox, Frame, rounded};

/// Boxes with more pixels are read on every second row, or every third, and so on.
const MAX_PIXELS: f32 = 65_536.0;
const CELSIUS_DECIMALS: i32 = 1;

/// The highest temperature in a box of the upright infrared frame. Two neighbouring pixels must reach it, so that one
/// dead pixel is not reported as heat.
///
/// It is `None` if the frame is not radiometric, or holds no two neighbouring pixels of the box.
pub fn max_celsius(frame: &Frame, bounds: &BoundingBox) -> Option<f32> {
    let radiometry = frame.radiometry?;
    let region = frame.to_sensor().bounds(bounds).within(&frame.image.size().bounds());
    if region.area() <= 0.0 {
        return None;
    }
    let columns = region.left as usize..region.right.ceil() as usize;
    let rows = region.top as usize..region.bottom.ceil() as usize;
    let row_step = (region.area() / MAX_PIXELS) as usize + 1;
    let level = rows.step_by(row_step).filter_map(|y| max_level(frame.image.row(0, y), columns.clone())).max()?;
    Some(rounded(radiometry.celsius(level), CELSIUS_DECIMALS))
}

/// The highest level that two neighbouring pixels both reach. A radiometric row has 16 bits for each pixel.
fn max_level(row: &[u8], columns: Range<usize>) -> Option<u16> {
    let (pixels, _) = row.as_chunks::<2>();
    let pixels = pixels.get(columns)?;
    if pixels.len() < 2 {
        return None;
    }
    let mut highest = 0;
    for (&pixel, &neighbour) in pixels.iter().zip(&pixels[1..]) {
        let both_reach = u16::from_le_bytes(pixel).min(u16::from_le_bytes(neighbour));
        highest = highest.max(both_reach);
    }
    Some(highest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Image, PixelFormat, Radiometry, Size};

    #[test]
    fn a_dead_pixel_is_ignored_and_a_box_outside_has_no_temperature() {
        const ROOM: u16 = 29_315;
        const BODY: u16 = 30_965;
        let mut levels = [[ROOM; 16]; 16];
        levels[2][2] = u16::MAX;
        levels[5][5] = BODY;
        levels[5][6] = BODY;
        let bytes: Vec<u8> = levels.into_iter().flatten().flat_map(u16::to_le_bytes).collect();
        let image = Image::packed(PixelFormat::Gray16, Size::new(16, 16), bytes).unwrap();
        let frame = Frame { radiometry: Some(Radiometry { kelvin_per_count: 0.01 }), ..Frame::new(image) };

        let between = |left, right| max_celsius(&frame, &BoundingBox::new(left, 0.0, right, 9.0));
        assert_eq!(between(0.0, 9.0), Some(36.5));
        assert_eq!(between(0.0, 4.0), Some(20.0));
        assert_eq!(between(20.0, 30.0), None);
    }
}
