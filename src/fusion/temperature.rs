use crate::domain::{BoundingBox, Frame, rounded};

/// Larger boxes are read on every second row, or every third, and so on.
const MAX_PIXELS: f32 = 65_536.0;

/// The highest temperature in a box of the upright infrared picture, which has 16 bits if it is radiometric. Two
/// neighbouring pixels must reach it, so that one dead pixel is no fever.
pub fn max_celsius(frame: &Frame, bounds: &BoundingBox) -> Option<f32> {
    let (radiometry, area) = (frame.radiometry?, frame.to_sensor().bounds(bounds).within(&frame.image.size().bounds()));
    let columns = area.left as usize..area.right.ceil() as usize;
    let rows = (area.top as usize..area.bottom.ceil() as usize).step_by((area.area() / MAX_PIXELS) as usize + 1);
    let hottest_in = |y: usize| {
        let row = frame.image.row(0, y).as_chunks::<2>().0.get(columns.clone()).filter(|row| row.len() >= 2)?;
        let pairs = row.iter().zip(&row[1..]);
        Some(pairs.fold(0, |hottest, (&a, &b)| u16::from_le_bytes(a).min(u16::from_le_bytes(b)).max(hottest)))
    };
    rows.filter(|_| area.area() > 0.0).filter_map(hottest_in).max().map(|level| rounded(radiometry.celsius(level), 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Image, PixelFormat, Radiometry, Size};

    #[test]
    fn a_dead_pixel_is_ignored_and_a_box_outside_has_no_temperature() {
        let level = |at: u32| match (at % 16, at / 16) {
            (2, 2) => 0xFFFF,
            (5 | 6, 5) => 30_965u16,
            _ => 29_315,
        };
        let image = Image::packed(
            PixelFormat::Gray16,
            Size::new(16, 16),
            (0..256).flat_map(|at| level(at).to_le_bytes()).collect::<Vec<_>>(),
        );
        let frame = Frame { radiometry: Some(Radiometry { kelvin_per_count: 0.01 }), ..Frame::new(image.unwrap()) };
        let at = |left, right| max_celsius(&frame, &BoundingBox::new(left, 0.0, right, 9.0));
        assert_eq!([at(0.0, 9.0), at(0.0, 4.0), at(20.0, 30.0)], [Some(36.5), Some(20.0), None]);
    }
}
