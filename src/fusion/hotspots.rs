//! Finds the hottest spots of an area in a radiometric infrared frame.

use std::ops::Range;

use crate::domain::polygon::{Point, crossings_of_row};
use crate::domain::{BoundingBox, Frame, HeatMap, Homography, Hotspot, Image, rounded};

const CELSIUS_DECIMALS: i32 = 1;
const MIN_CELL_PIXELS: usize = 4;
/// The side of the box that marks a spot, as a share of the frame's height.
const MARK_SHARE: f32 = 0.08;

/// Some columns of two neighbouring rows, and the highest level that a square of four pixels in them all reach.
struct Strip {
    top: usize,
    columns: Range<usize>,
    level: u16,
}

/// `polygon` is in pixels of the upright frame, and `to_space` maps those to the pixels of the message's boxes. The
/// grid has up to `divisions` cells each way.
///
/// A square of four pixels must reach a temperature, so that no dead pixel, row or column is taken for heat. It is
/// `None` if the frame is not radiometric, or the area holds no such square.
pub fn heat_map(frame: &Frame, polygon: &[Point], divisions: usize, to_space: &Homography) -> Option<HeatMap> {
    let radiometry = frame.radiometry?;
    let to_sensor = frame.to_sensor();
    let sensor_to_space = to_sensor.inverse()?.then(to_space);
    let polygon: Vec<_> = polygon.iter().map(|&corner| to_sensor.point(corner)).collect();
    let side = MARK_SHARE * frame.size().height as f32;
    let spot = |strip: Strip| {
        let offset = squares(&frame.image, strip.top, &strip.columns).position(|level| level == strip.level)?;
        let centre = [(strip.columns.start + offset + 1) as f32, (strip.top + 1) as f32];
        let bounds = sensor_to_space.bounds(&BoundingBox::around(centre, side, side));
        let celsius = rounded(radiometry.celsius(strip.level), CELSIUS_DECIMALS);
        Some(Hotspot { celsius, bounds: bounds.edges().map(f32::round).into() })
    };
    let strips = hottest_strips(&frame.image, &polygon, divisions);
    let cells: Vec<_> = strips.into_iter().map(|strip| spot(strip?)).collect();
    let hottest = *cells.iter().flatten().max_by(|first, second| first.celsius.total_cmp(&second.celsius))?;
    Some(HeatMap { hottest, cells })
}

/// One for each cell, row by row. A square belongs to the cell of its upper left pixel.
fn hottest_strips(image: &Image, polygon: &[Point], divisions: usize) -> Vec<Option<Strip>> {
    let extent = polygon.iter().fold(BoundingBox::EMPTY, |extent, &corner| extent.including(corner));
    let [left, top, right, bottom] = extent.within(&image.size().bounds()).edges().map(|edge| edge.round() as usize);
    let cell_width = right.saturating_sub(left).div_ceil(divisions).max(MIN_CELL_PIXELS);
    let cell_height = bottom.saturating_sub(top).div_ceil(divisions).max(MIN_CELL_PIXELS);
    let mut hottest: Vec<Option<Strip>> = (0..divisions * divisions).map(|_| None).collect();
    for y in top..bottom.saturating_sub(1) {
        let row_of_cells = &mut hottest[(y - top) / cell_height * divisions..][..divisions];
        for &[from, to] in crossings_of_row(polygon, y as f32 + 1.0).as_chunks::<2>().0 {
            for (index, cell) in row_of_cells.iter_mut().enumerate() {
                let cell_left = left + index * cell_width;
                let cell_right = (cell_left + cell_width + 1).min(right);
                let columns = (from.round() as usize).max(cell_left)..(to.round() as usize).min(cell_right);
                if let Some(level) = squares(image, y, &columns).max()
                    && cell.as_ref().is_none_or(|strip| level > strip.level)
                {
                    *cell = Some(Strip { top: y, columns, level });
                }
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
        let hottest = |divisions| heat_map(frame, polygon, divisions, &Homography::IDENTITY).map(|map| map.hottest);
        assert_eq!(hottest(1).map(|spot| spot.celsius), hottest(7).map(|spot| spot.celsius));
        hottest(7).map(|spot| (spot.celsius, spot.bounds.centre()))
    }

    #[test]
    fn a_spot_is_found_wherever_it_lies_among_the_cells() {
        for corner in 0..49 {
            let is_hot = |at: usize| (corner..corner + 2).contains(&at);
            let frame = frame(|x, y| if is_hot(x) && is_hot(y) { BOILING } else { ROOM });
            let found = measure(&frame, &[[0.0, 0.0], [100.0, 0.0], [100.0, 50.0], [0.0, 50.0]]);
            assert_eq!(found, Some((100.0, [corner as f32 + 1.0; 2])));
        }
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
