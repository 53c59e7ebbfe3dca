//! A picture by which a person judges an alignment.

use image::{Rgb, RgbImage};

use super::Matrix;
use super::geometry::{self, Size, Transform};
use super::raster::{Grey, Pyramid};

const EDGE: Rgb<u8> = Rgb([255, 0, 255]);
const OUTLINE: Rgb<u8> = Rgb([255, 230, 0]);
/// Only this share of the pixels, those with the steepest gradients, may be drawn: more would hide the picture.
const STEEPEST: f32 = 0.2;
/// Ridges shorter than this, in pixels, are mostly noise.
const MIN_LENGTH: usize = 14;
/// Edges are traced at about this extent at most, so that lines stay visible when a large picture is shown reduced.
const MAX_EXTENT: f64 = 1000.0;

/// The visible picture, with the infrared edges as thin magenta lines and the shared view outlined in yellow and
/// brighter than the rest. In a good alignment the lines follow the outlines of things all over the shared view.
///
/// With a malformed infrared picture or a matrix that has no inverse, nothing is shared and the whole picture is dim.
pub fn overlay(visible: &RgbImage, infrared: &Grey, matrix: &Matrix) -> RgbImage {
    let full = [visible.width() as usize, visible.height() as usize];
    if full.contains(&0) {
        return visible.clone();
    }
    let step = (geometry::extent(full) / MAX_EXTENT).ceil().max(1.0) as usize;
    let size = full.map(|side| side.div_ceil(step));
    let warped = warp(infrared, matrix, size, step as f64).unwrap_or_else(|| Grey::from_fn(size, |_, _| f32::NAN));
    let edges = long_runs(ridges(&warped), size);

    let mut picture = visible.clone();
    for (x, y, pixel) in picture.enumerate_pixels_mut() {
        let (x, y) = (x as usize / step, y as usize / step);
        let is_shared = |[dx, dy]: [isize; 2]| !warped.at(x as isize + dx, y as isize + dy).is_nan();
        let on_border = x == 0 || y == 0 || x + 1 == size[0] || y + 1 == size[1];
        if !is_shared([0, 0]) {
            *pixel = Rgb(pixel.0.map(|value| value / 2));
        } else if on_border || ![[-2, 0], [2, 0], [0, -2], [0, 2]].into_iter().all(is_shared) {
            *pixel = OUTLINE;
        } else if edges[y * size[0] + x] {
            *pixel = EDGE;
        }
    }
    picture
}

/// The infrared picture in the visible one's frame, blurred over about one of its own pixels, or their grid would
/// show as steps in the lines.
fn warp(infrared: &Grey, matrix: &Matrix, size: Size, step: f64) -> Option<Grey> {
    if !infrared.is_well_formed() {
        return None;
    }
    let to_visible = geometry::from_rows(matrix);
    // A matrix and its negative are the same mapping.
    let to_visible: Transform = to_visible * to_visible.m33.signum();
    let to_infrared = to_visible.try_inverse()? * geometry::stretch(step, step);
    let sharp = Pyramid::new(infrared).render(&to_infrared, size);
    let enlargement = geometry::magnification(&to_infrared, geometry::centre(size)).recip();
    let passes = ((enlargement * enlargement) as usize).clamp(2, 24);
    let blur = |sharp: Grey, _| {
        let mut soft = sharp.smoothed();
        // Blurring spreads the unseen region inward. Put the rim back, so that the outline stays where it belongs.
        soft.data.iter_mut().zip(sharp.data).filter(|(soft, _)| soft.is_nan()).for_each(|(soft, sharp)| *soft = sharp);
        soft
    };
    Some((0..passes).fold(sharp, blur))
}

/// Marks pixels whose gradient is steep, and steeper than on either side across the edge.
fn ridges(picture: &Grey) -> Vec<bool> {
    let gradients = picture.gradients();
    let slopes = Grey { data: gradients.iter().map(|[x, y]| x.hypot(*y)).collect(), ..*picture };
    let mut seen: Vec<f32> = slopes.data.iter().copied().filter(|slope| slope.is_finite()).collect();
    let rank = (seen.len() as f32 * (1.0 - STEEPEST)) as usize;
    let least = if rank < seen.len() { *seen.select_nth_unstable_by(rank, f32::total_cmp).1 } else { 0.0 };
    let is_ridge = |(index, (gradient, &slope)): (usize, (&[f32; 2], &f32))| {
        let (x, y) = ((index % picture.width) as isize, (index / picture.width) as isize);
        let [dx, dy] = gradient.map(|part| (1.3 * part / slope).round().clamp(-1.0, 1.0) as isize);
        slope > least.max(1e-4) && slope > slopes.at(x + dx, y + dy) && slope >= slopes.at(x - dx, y - dy)
    };
    gradients.iter().zip(&slopes.data).enumerate().map(is_ridge).collect()
}

/// Keeps the marks that belong to a connected run of some length.
fn long_runs(mut marks: Vec<bool>, [width, height]: Size) -> Vec<bool> {
    let mut kept = vec![false; marks.len()];
    for start in 0..marks.len() {
        if !std::mem::take(&mut marks[start]) {
            continue;
        }
        let (mut run, mut next) = (vec![start], 0);
        while let Some(&index) = run.get(next) {
            next += 1;
            let (x, y) = (index % width, index / width);
            for row in y.saturating_sub(1)..(y + 2).min(height) {
                let neighbours = (x.saturating_sub(1)..(x + 2).min(width)).map(|column| row * width + column);
                run.extend(neighbours.filter(|&neighbour| std::mem::take(&mut marks[neighbour])));
            }
        }
        if run.len() >= MIN_LENGTH {
            run.into_iter().for_each(|index| kept[index] = true);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    const GREY: Rgb<u8> = Rgb([100; 3]);
    const DIM: Rgb<u8> = Rgb([50; 3]);

    #[test]
    fn draws_edges_and_outline_where_the_matrix_puts_them() {
        let infrared = Grey::from_fn([60, 40], |x, _| if x < 30 { 0.2 } else { 0.8 });
        let matrix = [[2.0, 0.0, 40.4], [0.0, 2.0, 20.0], [0.0, 0.0, 1.0]];
        let picture = overlay(&RgbImage::from_pixel(200, 120, GREY), &infrared, &matrix);
        let columns = |colour| (0..200).filter(|&x| picture[(x, 60)] == colour).collect::<Vec<_>>();
        assert_eq!(columns(EDGE), [100]);
        assert_eq!(columns(OUTLINE), [40, 41, 158, 159]);
        assert_eq!((picture[(10, 60)], picture[(70, 60)]), (DIM, GREY));
    }

    #[test]
    fn bad_input_shares_nothing() {
        let visible = RgbImage::from_pixel(9, 7, GREY);
        let (dot, identity) = (Grey::from_fn([1, 1], |_, _| f32::NAN), geometry::to_rows(&Transform::identity()));
        for (infrared, matrix) in [(&Grey::default(), identity), (&dot, [[0.0; 3]; 3]), (&dot, [[f64::NAN; 3]; 3])] {
            assert_eq!(overlay(&visible, infrared, &matrix), RgbImage::from_pixel(9, 7, DIM));
        }
        for (width, height) in [(0, 5), (5, 0), (1, 1), (1, 5)] {
            assert_eq!(overlay(&RgbImage::new(width, height), &dot, &identity).dimensions(), (width, height));
        }
    }
}
