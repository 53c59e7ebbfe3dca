//! Alignment from points that a person has matched in the two pictures.

use nalgebra::{Matrix2, SMatrix, SVector, Vector2};

use super::geometry::{self, Point, Transform};
use super::{Refusal, Registration};

/// Bounds the search for the worst point, which fits once for each.
pub const MAX_POINTS: usize = 1000;
/// Far beyond any picture, and far below where squares lose precision.
const MAX_COORDINATE: f64 = 1e6;
/// Points whose spread across their main direction is less than this share of the spread along it are a line.
const MIN_BREADTH: f64 = 0.03;
/// A careful click is good to about this many pixels of the coarser camera.
const CLICK_ERROR: f64 = 3.0;
/// Parallax and lens distortion may add this share of the points' mean distance from their centre.
const MODEL_ERROR: f64 = 0.02;
/// Cameras side by side differ little in perspective. A fit whose depth changes by more than this factor between the
/// points has bent itself round a wrong one.
const MAX_DEPTH_RATIO: f64 = 1.6;

/// An infrared point and its visible partner.
type Pair = (Point, Point);

/// Fits the alignment to 4 to 1000 `(infrared, visible)` points by normalised least squares.
///
/// Four points always fit exactly, so only a gross mistake among them can be noticed; six or more check each other.
///
/// # Errors
///
/// Refuses too few points, points along a line, and points that disagree, naming the worst.
pub fn from_points(points: &[([f64; 2], [f64; 2])]) -> Result<Registration, Refusal> {
    if !(4..=MAX_POINTS).contains(&points.len()) {
        return Err(Refusal::PointCount { count: points.len() });
    }
    let is_sane = |(a, b): &Pair| a.iter().chain(b).all(|value| value.abs() <= MAX_COORDINATE);
    if let Some(index) = points.iter().position(|pair| !is_sane(pair)) {
        return Err(Refusal::PointRange { point: index + 1 });
    }
    let (infrared, visible): (Vec<Point>, Vec<Point>) = points.iter().copied().unzip();
    for (camera, side) in [("infrared", &infrared), ("visible", &visible)] {
        if is_line(side) || (0..side.len()).any(|index| is_line(&without(side, index))) {
            return Err(Refusal::Collinear { camera });
        }
    }

    let infrared_pixel = radius(&visible) / radius(&infrared);
    let allowed_px = CLICK_ERROR * infrared_pixel.max(1.0) + MODEL_ERROR * radius(&visible);
    let fits = |t: &Transform| is_plausible(t, &infrared) && points.iter().all(|pair| error(t, pair) <= allowed_px);
    let Some(to_visible) = fit(points, true).filter(fits) else {
        let (index, error_px) = worst(points);
        return Err(Refusal::Inconsistent { point: index + 1, error_px, allowed_px });
    };
    let residual_px = residual(&to_visible, points);
    let redundancy = (points.len() as f64 / 8.0).min(1.0);
    Ok(Registration {
        matrix: geometry::to_rows(&to_visible),
        quality: (redundancy * (1.0 - residual_px / allowed_px)) as f32,
        residual_px,
        pairs_used: points.len(),
    })
}

/// The pair without which the rest agree best, and how far it lies from their fit. The largest residual of a fit to
/// all of them would often blame a neighbour, because a wrong point pulls the fit toward itself.
fn worst(points: &[Pair]) -> (usize, f64) {
    let leave_out = |index: usize| {
        let rest = without(points, index);
        // Any four points fit a homography exactly, so so few are judged by an affine fit.
        let to_visible = fit(&rest, rest.len() > 4)?;
        // Three fit even that exactly. The least distorted fit is then the likeliest.
        let misfit = if rest.len() > 3 { residual(&to_visible, &rest) } else { distortion(&to_visible) };
        Some((misfit, index, error(&to_visible, &points[index])))
    };
    let best = (0..points.len()).filter_map(leave_out).min_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or((0, f64::INFINITY), |(_, index, error)| (index, error))
}

/// Linear least squares with the last element fixed at 1. That is safe once both sides are centred and scaled, since
/// the element is then the depth at the middle of the points.
fn fit(points: &[Pair], perspective: bool) -> Option<Transform> {
    let (infrared, visible): (Vec<Point>, Vec<Point>) = points.iter().copied().unzip();
    let (from, to) = (normaliser(&infrared), normaliser(&visible));
    let mut normal = SMatrix::<f64, 8, 8>::zeros();
    let mut target = SVector::<f64, 8>::zeros();
    let tilt = if perspective { 1.0 } else { 0.0 };
    for &(a, b) in points {
        let ([x, y], [u, v]) = (geometry::apply(&from, a), geometry::apply(&to, b));
        for (row, value) in [
            ([x, y, 1.0, 0.0, 0.0, 0.0, -u * x * tilt, -u * y * tilt], u),
            ([0.0, 0.0, 0.0, x, y, 1.0, -v * x * tilt, -v * y * tilt], v),
        ] {
            let row = SVector::from(row);
            normal += row * row.transpose();
            target += row * value;
        }
    }
    if !perspective {
        (normal[(6, 6)], normal[(7, 7)]) = (1.0, 1.0);
    }
    let h = normal.cholesky()?.solve(&target);
    Some(to.try_inverse()? * Transform::new(h[0], h[1], h[2], h[3], h[4], h[5], h[6], h[7], 1.0) * from)
}

/// The picture's corner must be in front of the horizon too, or the matrix could not be scaled to end in 1.
fn is_plausible(t: &Transform, infrared: &[Point]) -> bool {
    let depths = infrared.iter().map(|[x, y]| t.m31 * x + t.m32 * y + t.m33);
    let (least, most) = depths.fold((f64::MAX, f64::MIN), |(least, most), depth| (least.min(depth), most.max(depth)));
    t.m33 > 1e-6 && least > 0.0 && most <= MAX_DEPTH_RATIO * least
}

/// Zero for an affine map that only scales, turns and shifts.
fn distortion(t: &Transform) -> f64 {
    (t.m11 - t.m22).hypot(t.m12 + t.m21) / (t.m11 + t.m22).hypot(t.m12 - t.m21).max(f64::EPSILON)
}

fn error(t: &Transform, &(infrared, visible): &Pair) -> f64 {
    let distance = geometry::distance(geometry::apply(t, infrared), visible);
    if distance.is_nan() { f64::INFINITY } else { distance }
}

fn residual(t: &Transform, points: &[Pair]) -> f64 {
    (points.iter().map(|pair| error(t, pair).powi(2)).sum::<f64>() / points.len() as f64).sqrt()
}

fn centroid(points: &[Point]) -> Point {
    [0, 1].map(|i| points.iter().map(|point| point[i]).sum::<f64>() / points.len() as f64)
}

fn radius(points: &[Point]) -> f64 {
    let middle = centroid(points);
    points.iter().map(|&point| geometry::distance(point, middle)).sum::<f64>() / points.len() as f64
}

fn normaliser(points: &[Point]) -> Transform {
    let scale = std::f64::consts::SQRT_2 / radius(points);
    geometry::stretch(scale, scale) * geometry::shift(centroid(points).map(|value| -value))
}

/// Points within a pixel of each other count as a line too.
fn is_line(points: &[Point]) -> bool {
    let middle = Vector2::from(centroid(points));
    let scatter: Matrix2<f64> = points.iter().map(|&p| Vector2::from(p) - middle).map(|d| d * d.transpose()).sum();
    // For a thin cloud the determinant over the squared trace is the squared ratio of its two spreads.
    scatter.trace() < 1.0 || scatter.determinant() < (MIN_BREADTH * scatter.trace()).powi(2)
}

fn without<T: Copy>(items: &[T], index: usize) -> Vec<T> {
    [&items[..index], &items[index + 1..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRUTH: Transform = Transform::new(2.9, -0.2, 310.0, 0.25, 3.1, 95.0, 1e-4, -5e-5, 1.0);
    const SPOTS: [Point; 8] =
        [[20., 30.], [300., 25.], [290., 230.], [35., 220.], [150., 90.], [90., 160.], [230., 140.], [170., 240.]];

    fn exact(count: usize) -> Vec<Pair> {
        SPOTS[..count].iter().map(|&spot| (spot, geometry::apply(&TRUTH, spot))).collect()
    }

    #[test]
    fn exact_points_give_the_exact_matrix() {
        for (count, quality) in [(4, 0.5), (8, 1.0)] {
            let found = from_points(&exact(count)).unwrap();
            assert!((geometry::from_rows(&found.matrix) - TRUTH).amax() < 1e-6);
            assert!((found.quality - quality).abs() < 1e-6);
        }
    }

    #[test]
    fn clicking_error_is_tolerated_and_reported() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut points = exact(8);
        points.iter_mut().for_each(|(spot, _)| *spot = spot.map(|value| value + 2.0 * random.f64() - 1.0));
        let found = from_points(&points).unwrap();
        assert!((0.5..3.0).contains(&found.residual_px), "{found:?}");
        assert!(residual(&geometry::from_rows(&found.matrix), &exact(8)) < 2.5);
    }

    #[test]
    fn names_the_wrong_point_wherever_it_is() {
        for wrong in 0..8 {
            let mut points = exact(8);
            points[wrong].1[0] += 120.0;
            let Err(Refusal::Inconsistent { point, error_px, .. }) = from_points(&points) else { panic!("{wrong}") };
            assert_eq!((point, error_px.round()), (wrong + 1, 120.0));
        }
    }

    #[test]
    fn refuses_four_points_with_two_swapped() {
        let mut points = exact(4);
        (points[0].1, points[1].1) = (points[1].1, points[0].1);
        assert!(matches!(from_points(&points), Err(Refusal::Inconsistent { .. })));
    }

    #[test]
    fn refuses_points_that_cannot_fix_a_plane() {
        assert_eq!(from_points(&exact(3)), Err(Refusal::PointCount { count: 3 }));
        let mut line: Vec<Pair> = (0..6).map(f64::from).map(|i| ([i * 40.0, i * 20.0], [i * 80.0, i * 40.0])).collect();
        line.push(([10.0, 200.0], [20.0, 400.0]));
        assert_eq!(from_points(&line), Err(Refusal::Collinear { camera: "infrared" }));
        assert_eq!(from_points(&[([5.0; 2], [9.0; 2]); 4]), Err(Refusal::Collinear { camera: "infrared" }));
        line[2].1[0] = f64::NAN;
        assert_eq!(from_points(&line), Err(Refusal::PointRange { point: 3 }));
    }
}
