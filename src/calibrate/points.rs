//! Alignment from points that a person has matched in the two images.

use nalgebra::{Matrix2, SMatrix, SVector, Vector2};

use super::geometry::{self, Coords, Transform};
use super::limits::{MAX_POINTS, MIN_POINTS};
use super::refine::TransformKind;
use super::refusal::Refusal;
use super::registration::Registration;
use crate::domain::{Camera, PerCamera};

/// Far beyond any image, and far below where squares lose precision.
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
/// The image's corner must be in front of the horizon too, or the matrix could not be scaled to end in 1.
const MIN_CORNER_DEPTH: f64 = 1e-6;
/// Fewer points than this check each other less, so the quality is scaled down.
const POINTS_FOR_FULL_QUALITY: f64 = 8.0;
/// The fewest points that determine an affine transform.
const AFFINE_POINTS: usize = 3;

/// Where one spot of the scene is in each camera's image.
pub type PointMatch = PerCamera<Coords>;

/// Fits the alignment to 4 to 1000 matched points by normalised least squares.
///
/// Four points always fit exactly, so only a gross mistake among them can be noticed; six or more check each other.
///
/// # Errors
///
/// Refuses too few points, points along a line, and points that disagree, naming the worst.
pub fn from_points(matches: &[PointMatch]) -> Result<Registration, Refusal> {
    check(matches)?;
    let infrared = points_in(Camera::Infrared, matches);
    let visible = points_in(Camera::Visible, matches);
    let infrared_pixel = radius(&visible) / radius(&infrared);
    let allowed_px = CLICK_ERROR * infrared_pixel.max(1.0) + MODEL_ERROR * radius(&visible);
    let is_acceptable = |to_visible: &Transform| {
        is_plausible(to_visible, &infrared) && matches.iter().all(|point| error(to_visible, point) <= allowed_px)
    };
    let Some(to_visible) = fit(matches, TransformKind::Perspective).filter(is_acceptable) else {
        let worst = worst_outlier(matches);
        return Err(Refusal::Inconsistent { point: worst.index + 1, error_px: worst.error_px, allowed_px });
    };
    let residual_px = residual(&to_visible, matches);
    let redundancy = (matches.len() as f64 / POINTS_FOR_FULL_QUALITY).min(1.0);
    Ok(Registration {
        matrix: geometry::to_rows(&to_visible),
        quality: (redundancy * (1.0 - residual_px / allowed_px)) as f32,
        residual_px,
        pairs_used: matches.len(),
    })
}

/// Refuses points from which no fit can be trusted.
fn check(matches: &[PointMatch]) -> Result<(), Refusal> {
    if !(MIN_POINTS..=MAX_POINTS).contains(&matches.len()) {
        return Err(Refusal::PointCount { count: matches.len() });
    }
    for (index, point) in matches.iter().enumerate() {
        let is_in_range = point.infrared.iter().chain(&point.visible).all(|value| value.abs() <= MAX_COORDINATE);
        if !is_in_range {
            return Err(Refusal::PointRange { point: index + 1 });
        }
    }
    for camera in [Camera::Infrared, Camera::Visible] {
        let points = points_in(camera, matches);
        if is_line(&points) || (0..points.len()).any(|index| is_line(&without(&points, index))) {
            return Err(Refusal::Collinear { camera });
        }
    }
    Ok(())
}

fn points_in(camera: Camera, matches: &[PointMatch]) -> Vec<Coords> {
    matches.iter().map(|point| point[camera]).collect()
}

/// One match, judged by a fit to all the others.
struct Outlier {
    index: usize,
    /// How far it lies from that fit, in visible pixels.
    error_px: f64,
    /// How badly the others agree among themselves. It serves only to rank the outliers.
    misfit_of_rest: f64,
}

/// The match without which the rest agree best. The largest residual of a fit to all of them would often blame a
/// neighbour, because a wrong point pulls the fit toward itself.
fn worst_outlier(matches: &[PointMatch]) -> Outlier {
    let outliers = (0..matches.len()).filter_map(|index| leave_out(matches, index));
    let worst = outliers.min_by(|a, b| a.misfit_of_rest.total_cmp(&b.misfit_of_rest));
    worst.unwrap_or(Outlier { index: 0, error_px: f64::INFINITY, misfit_of_rest: f64::INFINITY })
}

fn leave_out(matches: &[PointMatch], index: usize) -> Option<Outlier> {
    let rest = without(matches, index);
    // Any four points fit a homography exactly, so four or fewer are judged by an affine fit.
    let kind = if rest.len() > MIN_POINTS { TransformKind::Perspective } else { TransformKind::Affine };
    let to_visible = fit(&rest, kind)?;
    // Three fit even that exactly. The least distorted fit is then the likeliest.
    let misfit_of_rest =
        if rest.len() > AFFINE_POINTS { residual(&to_visible, &rest) } else { distortion(&to_visible) };
    Some(Outlier { index, error_px: error(&to_visible, &matches[index]), misfit_of_rest })
}

/// Linear least squares with the last element fixed at 1. That is safe once both sides are centred and scaled, since
/// the element is then the depth at the middle of the points.
fn fit(matches: &[PointMatch], kind: TransformKind) -> Option<Transform> {
    let normalise_infrared = normaliser(&points_in(Camera::Infrared, matches));
    let normalise_visible = normaliser(&points_in(Camera::Visible, matches));
    let tilt = match kind {
        TransformKind::Affine => 0.0,
        TransformKind::Perspective => 1.0,
    };
    let mut normal = SMatrix::<f64, 8, 8>::zeros();
    let mut target = SVector::<f64, 8>::zeros();
    let mut add_equation = |coefficients: [f64; 8], value: f64| {
        let row = SVector::from(coefficients);
        normal += row * row.transpose();
        target += row * value;
    };
    for point in matches {
        let [x, y] = geometry::apply(&normalise_infrared, point.infrared);
        let [u, v] = geometry::apply(&normalise_visible, point.visible);
        add_equation([x, y, 1.0, 0.0, 0.0, 0.0, -u * x * tilt, -u * y * tilt], u);
        add_equation([0.0, 0.0, 0.0, x, y, 1.0, -v * x * tilt, -v * y * tilt], v);
    }
    if let TransformKind::Affine = kind {
        // No equation involves the two tilts, so they are held at zero to keep the system solvable.
        normal[(6, 6)] = 1.0;
        normal[(7, 7)] = 1.0;
    }
    let h = normal.cholesky()?.solve(&target);
    let normalised = Transform::new(h[0], h[1], h[2], h[3], h[4], h[5], h[6], h[7], 1.0);
    Some(normalise_visible.try_inverse()? * normalised * normalise_infrared)
}

/// Whether two cameras side by side could have this perspective.
fn is_plausible(to_visible: &Transform, infrared: &[Coords]) -> bool {
    let mut least = f64::MAX;
    let mut most = f64::MIN;
    for &point in infrared {
        let depth = geometry::depth(to_visible, point);
        least = least.min(depth);
        most = most.max(depth);
    }
    to_visible.m33 > MIN_CORNER_DEPTH && least > 0.0 && most <= MAX_DEPTH_RATIO * least
}

/// Zero for an affine map that only scales, turns and shifts.
fn distortion(affine: &Transform) -> f64 {
    let similarity = (affine.m11 + affine.m22).hypot(affine.m12 - affine.m21);
    let remainder = (affine.m11 - affine.m22).hypot(affine.m12 + affine.m21);
    remainder / similarity.max(f64::EPSILON)
}

/// In visible pixels; infinite for a point beyond the horizon.
fn error(to_visible: &Transform, point: &PointMatch) -> f64 {
    let distance = geometry::distance(geometry::apply(to_visible, point.infrared), point.visible);
    if distance.is_nan() { f64::INFINITY } else { distance }
}

/// The root mean square of the errors.
fn residual(to_visible: &Transform, matches: &[PointMatch]) -> f64 {
    let sum_of_squares: f64 = matches.iter().map(|point| error(to_visible, point).powi(2)).sum();
    (sum_of_squares / matches.len() as f64).sqrt()
}

fn centroid(points: &[Coords]) -> Coords {
    [0, 1].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64)
}

/// The points' mean distance from their centroid.
fn radius(points: &[Coords]) -> f64 {
    let middle = centroid(points);
    points.iter().map(|&point| geometry::distance(point, middle)).sum::<f64>() / points.len() as f64
}

/// Centres the points on the origin, at a mean distance of √2.
fn normaliser(points: &[Coords]) -> Transform {
    let scale = std::f64::consts::SQRT_2 / radius(points);
    geometry::stretch(scale, scale) * geometry::shift_to_origin(centroid(points))
}

/// Points within a pixel of each other count as a line too.
fn is_line(points: &[Coords]) -> bool {
    let middle = Vector2::from(centroid(points));
    let offsets = points.iter().map(|&point| Vector2::from(point) - middle);
    let scatter: Matrix2<f64> = offsets.map(|offset| offset * offset.transpose()).sum();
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
    const SPOTS: [Coords; 8] =
        [[20., 30.], [300., 25.], [290., 230.], [35., 220.], [150., 90.], [90., 160.], [230., 140.], [170., 240.]];

    fn exact(count: usize) -> Vec<PointMatch> {
        let matched = |&infrared: &Coords| PointMatch { infrared, visible: geometry::apply(&TRUTH, infrared) };
        SPOTS[..count].iter().map(matched).collect()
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
        for point in &mut points {
            point.infrared = point.infrared.map(|value| value + 2.0 * random.f64() - 1.0);
        }
        let found = from_points(&points).unwrap();
        assert!((0.5..3.0).contains(&found.residual_px), "{found:?}");
        assert!(residual(&geometry::from_rows(&found.matrix), &exact(8)) < 2.5);
    }

    #[test]
    fn names_the_wrong_point_wherever_it_is() {
        for wrong in 0..8 {
            let mut points = exact(8);
            points[wrong].visible[0] += 120.0;
            let Err(Refusal::Inconsistent { point, error_px, .. }) = from_points(&points) else { panic!("{wrong}") };
            assert_eq!(point, wrong + 1);
            assert_eq!(error_px.round(), 120.0);
        }
    }

    #[test]
    fn refuses_four_points_with_two_swapped() {
        let right = exact(4);
        let mut points = right.clone();
        points[0].visible = right[1].visible;
        points[1].visible = right[0].visible;
        assert!(matches!(from_points(&points), Err(Refusal::Inconsistent { .. })));
    }

    #[test]
    fn refuses_points_that_cannot_fix_a_plane() {
        assert_eq!(from_points(&exact(3)), Err(Refusal::PointCount { count: 3 }));

        let collinear = Err(Refusal::Collinear { camera: Camera::Infrared });
        let doubled = |x: f64, y: f64| PointMatch { infrared: [x, y], visible: [2.0 * x, 2.0 * y] };
        let mut line: Vec<PointMatch> = (0..6).map(f64::from).map(|step| doubled(step * 40.0, step * 20.0)).collect();
        line.push(doubled(10.0, 200.0));
        assert_eq!(from_points(&line), collinear);
        assert_eq!(from_points(&[PointMatch { infrared: [5.0; 2], visible: [9.0; 2] }; 4]), collinear);

        line[2].visible[0] = f64::NAN;
        assert_eq!(from_points(&line), Err(Refusal::PointRange { point: 3 }));
    }
}
