//! An image by which a person judges an alignment.

use image::{Rgb, RgbImage};

use super::geometry::{self, MatrixRows, RasterSize, Transform};
use super::pyramid::Pyramid;
use super::raster::Grey;

const EDGE: Rgb<u8> = Rgb([255, 0, 255]);
const OUTLINE: Rgb<u8> = Rgb([255, 230, 0]);
/// A shared pixel is on the outline when the pixel at one of these offsets is not shared.
const OUTLINE_OFFSETS: [[isize; 2]; 4] = [[-2, 0], [2, 0], [0, -2], [0, 2]];
/// Only this share of the pixels, those with the steepest gradients, may be drawn: more would hide the image.
const STEEPEST: f32 = 0.2;
/// A gradient no steeper than this is not drawn, however flat the rest of the image is.
const MIN_SLOPE: f32 = 1e-4;
/// Scales a unit vector so that rounding its parts gives the nearest of the eight neighbouring pixels.
const TO_NEIGHBOUR: f32 = 1.3;
/// Ridges shorter than this, in pixels, are mostly noise.
const MIN_LENGTH: usize = 14;
/// Edges are traced at about this extent at most, so that lines stay visible when a large image is shown reduced.
const MAX_EXTENT: f64 = 1000.0;
const MIN_BLUR_PASSES: usize = 2;
const MAX_BLUR_PASSES: usize = 24;

/// The visible image, with the infrared edges as thin magenta lines and the shared view outlined in yellow and
/// brighter than the rest. In a good alignment the lines follow the outlines of things all over the shared view.
///
/// With a malformed infrared image or a matrix that has no inverse, nothing is shared and the whole image is dim.
pub fn overlay(visible: &RgbImage, infrared: &Grey, matrix: &MatrixRows) -> RgbImage {
    let full_size = [visible.width() as usize, visible.height() as usize];
    if full_size.contains(&0) {
        return visible.clone();
    }
    let step = (geometry::extent(full_size) / MAX_EXTENT).ceil().max(1.0) as usize;
    let size = full_size.map(|side| side.div_ceil(step));
    let warped = warp(infrared, matrix, size, step as f64).unwrap_or_else(|| Grey::from_fn(size, |_, _| f32::NAN));
    let edges = long_runs(ridges(&warped), size);

    let mut image = visible.clone();
    for (x, y, pixel) in image.enumerate_pixels_mut() {
        let x = x as usize / step;
        let y = y as usize / step;
        if !is_shared(&warped, x as isize, y as isize) {
            let Rgb(channels) = *pixel;
            *pixel = Rgb(channels.map(|value| value / 2));
        } else if is_on_outline(&warped, x, y) {
            *pixel = OUTLINE;
        } else if edges[y * warped.width + x] {
            *pixel = EDGE;
        }
    }
    image
}

fn is_shared(warped: &Grey, x: isize, y: isize) -> bool {
    !warped.at(x, y).is_nan()
}

fn is_on_outline(warped: &Grey, x: usize, y: usize) -> bool {
    let is_on_border = x == 0 || y == 0 || x + 1 == warped.width || y + 1 == warped.height;
    is_on_border || OUTLINE_OFFSETS.iter().any(|[dx, dy]| !is_shared(warped, x as isize + dx, y as isize + dy))
}

/// The infrared image in the visible one's coordinates, blurred over about one of its own pixels, or their grid would
/// show as steps in the lines.
fn warp(infrared: &Grey, matrix: &MatrixRows, size: RasterSize, step: f64) -> Option<Grey> {
    if !infrared.is_well_formed() {
        return None;
    }
    let to_visible = geometry::from_rows(matrix);
    // A matrix and its negative are the same mapping.
    let to_visible: Transform = to_visible * to_visible.m33.signum();
    let to_infrared = to_visible.try_inverse()? * geometry::stretch(step, step);
    let enlargement = geometry::magnification(&to_infrared, geometry::centre(size)).recip();
    let passes = ((enlargement * enlargement) as usize).clamp(MIN_BLUR_PASSES, MAX_BLUR_PASSES);
    let mut warped = Pyramid::new(infrared).render(&to_infrared, size);
    for _ in 0..passes {
        warped = blur_keeping_rim(&warped);
    }
    Some(warped)
}

/// Blurring spreads the unseen region inward. The rim is put back, so that the outline stays where it belongs.
fn blur_keeping_rim(sharp: &Grey) -> Grey {
    let mut blurred = sharp.smoothed();
    for (value, &original) in blurred.data.iter_mut().zip(&sharp.data) {
        if value.is_nan() {
            *value = original;
        }
    }
    blurred
}

/// Marks pixels whose gradient is steep, and steeper than on either side across the edge.
fn ridges(image: &Grey) -> Vec<bool> {
    let gradients = image.gradients();
    let slopes = Grey { data: gradients.iter().map(|[x, y]| x.hypot(*y)).collect(), ..*image };
    let threshold = steep_threshold(&slopes).max(MIN_SLOPE);
    let mut marks = Vec::with_capacity(gradients.len());
    for (index, gradient) in gradients.iter().enumerate() {
        let x = (index % image.width) as isize;
        let y = (index / image.width) as isize;
        let slope = slopes.data[index];
        let [dx, dy] = gradient.map(|part| (TO_NEIGHBOUR * part / slope).round().clamp(-1.0, 1.0) as isize);
        let ahead = slopes.at(x + dx, y + dy);
        let behind = slopes.at(x - dx, y - dy);
        marks.push(slope > threshold && slope > ahead && slope >= behind);
    }
    marks
}

/// The slope that only the [`STEEPEST`] share of the seen pixels exceed.
fn steep_threshold(slopes: &Grey) -> f32 {
    let mut seen: Vec<f32> = slopes.data.iter().copied().filter(|slope| slope.is_finite()).collect();
    let rank = (seen.len() as f32 * (1.0 - STEEPEST)) as usize;
    if rank >= seen.len() {
        return 0.0;
    }
    let (_, threshold, _) = seen.select_nth_unstable_by(rank, f32::total_cmp);
    *threshold
}

/// Keeps the marks that belong to a connected run of some length.
fn long_runs(mut marks: Vec<bool>, size: RasterSize) -> Vec<bool> {
    let mut kept = vec![false; marks.len()];
    for start in 0..marks.len() {
        if !marks[start] {
            continue;
        }
        let run = take_run(&mut marks, start, size);
        if run.len() >= MIN_LENGTH {
            for index in run {
                kept[index] = true;
            }
        }
    }
    kept
}

/// Clears the mark at `start` and all that are connected to it, diagonally too, and returns their indices.
fn take_run(marks: &mut [bool], start: usize, [width, height]: RasterSize) -> Vec<usize> {
    marks[start] = false;
    let mut run = vec![start];
    let mut visited = 0;
    while let Some(&index) = run.get(visited) {
        visited += 1;
        let x = index % width;
        let y = index / width;
        for row in y.saturating_sub(1)..(y + 2).min(height) {
            for column in x.saturating_sub(1)..(x + 2).min(width) {
                let neighbour = row * width + column;
                if marks[neighbour] {
                    marks[neighbour] = false;
                    run.push(neighbour);
                }
            }
        }
    }
    run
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
        let image = overlay(&RgbImage::from_pixel(200, 120, GREY), &infrared, &matrix);
        let columns = |colour| (0..200).filter(|&x| image[(x, 60)] == colour).collect::<Vec<_>>();
        assert_eq!(columns(EDGE), [100]);
        assert_eq!(columns(OUTLINE), [40, 41, 158, 159]);
        assert_eq!(image[(10, 60)], DIM);
        assert_eq!(image[(70, 60)], GREY);
    }

    #[test]
    fn bad_input_shares_nothing() {
        let visible = RgbImage::from_pixel(9, 7, GREY);
        let all_dim = RgbImage::from_pixel(9, 7, DIM);
        let dot = Grey::from_fn([1, 1], |_, _| f32::NAN);
        let identity = geometry::to_rows(&Transform::identity());
        assert_eq!(overlay(&visible, &Grey::default(), &identity), all_dim);
        assert_eq!(overlay(&visible, &dot, &[[0.0; 3]; 3]), all_dim);
        assert_eq!(overlay(&visible, &dot, &[[f64::NAN; 3]; 3]), all_dim);
        for (width, height) in [(0, 5), (5, 0), (1, 1), (1, 5)] {
            assert_eq!(overlay(&RgbImage::new(width, height), &dot, &identity).dimensions(), (width, height));
        }
    }
}
