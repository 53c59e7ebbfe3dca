//! Finds the hottest spot of an area in a radiometric infrared frame.

use std::ops::Range;

use super::regions::crossings_of_row;
use crate::domain::{BoundingBox, Frame, Homography, Hotspot, Image, rounded};

const CELSIUS_DECIMALS: i32 = 1;
/// The side of the box that marks a spot, as a share of the frame's height.
const MARK_SHARE: f32 = 0.08;

/// Some columns of two neighbouring rows, and the highest level that a square of four pixels in them all reach.
struct Strip {
    top: usize,
    columns: Range<usize>,
    level: u16,
}

/// `polygon` is in pixels of the upright frame, and `to_space` maps those to the pixels of the message's boxes.
///
/// A square of four pixels must reach the temperature, so that no dead pixel, row or column is taken for heat. It is
/// `None` if the frame is not radiometric, or the area holds no such square.
pub fn hotspot(frame: &Frame, polygon: &[[f32; 2]], to_space: &Homography) -> Option<Hotspot> {
    let radiometry = frame.radiometry?;
    let to_sensor = frame.to_sensor();
    let polygon: Vec<_> = polygon.iter().map(|&corner| to_sensor.point(corner)).collect();
    let strip = hottest_strip(&frame.image, &polygon)?;
    let offset = squares(&frame.image, strip.top, &strip.columns).position(|level| level == strip.level)?;
    let centre = [(strip.columns.start + offset + 1) as f32, (strip.top + 1) as f32];
    let side = MARK_SHARE * frame.size().height as f32;
    let bounds = to_sensor.inverse()?.then(to_space).bounds(&BoundingBox::around(centre, side, side));
    let celsius = rounded(radiometry.celsius(strip.level), CELSIUS_DECIMALS);
    Some(Hotspot { celsius, bounds: bounds.edges().map(f32::round).into() })
}

fn hottest_strip(image: &Image, polygon: &[[f32; 2]]) -> Option<Strip> {
    let size = image.size();
    let extent = polygon.iter().fold(BoundingBox::EMPTY, |extent, &corner| extent.including(corner));
    let last_row = (extent.bottom.round() as usize).min(size.height as usize).saturating_sub(1);
    let mut hottest: Option<Strip> = None;
    for top in extent.top.round() as usize..last_row {
        let crossings = crossings_of_row(polygon, top as f32 + 1.0);
        for &[left, right] in crossings.as_chunks::<2>().0 {
            let columns = left.round() as usize..(right.round() as usize).min(size.width as usize);
            if let Some(level) = squares(image, top, &columns).max()
                && hottest.as_ref().is_none_or(|strip| level > strip.level)
            {
                hottest = Some(Strip { top, columns, level });
            }
        }
    }
    hottest
}

/// The lowest level of each square of four pixels in these columns of the rows `top` and `top + 1`.
fn squares<'a>(image: &'a Image, top: usize, columns: &Range<usize>) -> impl Iterator<Item = u16> + use<'a> {
    let pixels = |y: usize| image.row(0, y).as_chunks::<2>().0.get(columns.clone()).unwrap_or_default();
    let upper = pixels(top);
    let lower = pixels(top + 1);
    let cooler = |(upper, lower): (&[u8; 2], &[u8; 2])| u16::from_le_bytes(*upper).min(u16::from_le_bytes(*lower));
    let left = upper.iter().zip(lower).map(cooler);
    let right = upper.get(1..).unwrap_or_default().iter().zip(lower.get(1..).unwrap_or_default()).map(cooler);
    left.zip(right).map(|(left, right)| left.min(right))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Orientation, PixelFormat, Radiometry, Size};

    const ROOM: u16 = 29_315;
    const BOILING: u16 = 37_315;

    fn frame(level_at: impl Fn(usize, usize) -> u16) -> Frame {
        let bytes: Vec<u8> = (0..100 * 50).flat_map(|index| level_at(index % 100, index / 100).to_le_bytes()).collect();
        let image = Image::packed(PixelFormat::Gray16, Size::new(100, 50), bytes).unwrap();
        Frame { radiometry: Some(Radiometry { kelvin_per_count: 0.01 }), ..Frame::new(image) }
    }

    fn measure(frame: &Frame, polygon: &[[f32; 2]]) -> Option<(f32, [f32; 2])> {
        hotspot(frame, polygon, &Homography::IDENTITY).map(|spot| (spot.celsius, spot.bounds.centre()))
    }

    #[test]
    fn dead_pixels_rows_and_columns_are_no_heat() {
        let is_dead = |x, y| x == 30 || y == 20 || (y == 5 && (70..73).contains(&x)) || (x, y) == (90, 40);
        let frame = frame(|x, y| if is_dead(x, y) { u16::MAX } else { ROOM });
        assert_eq!(measure(&frame, &[[-9.0, -9.0], [500.0, -9.0], [-9.0, 500.0]]).unwrap().0, 20.0);
    }

    #[test]
    fn a_spot_counts_only_inside_the_polygon_however_the_sensor_is_turned() {
        let frame = frame(|x, y| if x >= 98 && y >= 48 { BOILING } else { ROOM });
        let whole = [[0.0, 0.0], [100.0, 0.0], [100.0, 50.0], [0.0, 50.0]];
        assert_eq!(measure(&frame, &whole), Some((100.0, [99.0, 49.0])));
        assert_eq!(measure(&frame, &[whole[0], whole[1], whole[3]]).unwrap().0, 20.0);
        assert_eq!(measure(&frame, &[[200.0, 0.0], [300.0, 0.0], [300.0, 50.0]]), None);

        let turned = Frame { orientation: Orientation { quarter_turns: 1, mirrored: false }, ..frame };
        assert_eq!(
            measure(&turned, &[[0.0, 90.0], [9.0, 90.0], [9.0, 100.0], [0.0, 100.0]]),
            Some((100.0, [1.0, 99.0]))
        );
    }
}
