//! Checks the images given for calibration, and reduces them to a bounded working size.

use super::limits::{MAX_ELONGATION, MAX_PAIRS, MIN_SIDE};
use super::pool;
use super::pyramid::{Pyramid, Scene};
use super::raster::Grey;
use super::refusal::Refusal;
use crate::domain::{Camera, PerCamera};

/// An image whose standard deviation is below half an 8-bit step shows nothing.
const BLANK: f32 = 0.5 / 255.0;
/// Averaging blocks of this side keeps most of a scene's contrast and a twelfth of that of noise.
const NOISE_BLOCK: usize = 8;
/// An image that keeps less than this share of its contrast through that averaging is noise.
const NOISE_CONTRAST_KEPT: f32 = 0.2;

/// At least one scene. Pairs with a blank side, as when a thermal camera closes its shutter, are left out.
pub fn prepare(pairs: &[PerCamera<Grey>]) -> Result<Vec<Scene>, Refusal> {
    if !(1..=MAX_PAIRS).contains(&pairs.len()) {
        return Err(Refusal::PairCount { count: pairs.len() });
    }
    for (index, pair) in pairs.iter().enumerate() {
        for camera in Camera::BOTH {
            check_size(camera, index + 1, &pair[camera], &pairs[0][camera])?;
        }
    }
    let mut scenes = pool::map(pairs, |pair| Scene::from_fn(|camera| Pyramid::new(&pair[camera])));
    for camera in Camera::BOTH {
        scenes.retain(|scene| !is_blank(scene[camera].finest()));
        if scenes.is_empty() {
            return Err(Refusal::Blank { camera });
        }
    }
    Ok(scenes)
}

/// One pair, on the caller's thread. `None` if either side is unfit or blank.
pub fn prepare_one(pair: &PerCamera<Grey>) -> Option<Scene> {
    for camera in Camera::BOTH {
        check_size(camera, 1, &pair[camera], &pair[camera]).ok()?;
        if is_blank(&pair[camera]) {
            return None;
        }
    }
    Some(Scene::from_fn(|camera| Pyramid::new(&pair[camera])))
}

fn check_size(camera: Camera, pair: usize, image: &Grey, first: &Grey) -> Result<(), Refusal> {
    let [width, height] = image.size();
    let shorter = width.min(height);
    let longer = width.max(height);
    if !image.is_well_formed() || shorter < MIN_SIDE || longer > shorter * MAX_ELONGATION {
        return Err(Refusal::ImageSize { camera, pair, width, height, values: image.data.len() });
    }
    if image.size() != first.size() {
        return Err(Refusal::MixedSizes { camera, pair, size: image.size(), first: first.size() });
    }
    Ok(())
}

/// Noise is included because a covered thermal camera's noise is stretched to full contrast.
fn is_blank(image: &Grey) -> bool {
    let contrast = standard_deviation(&image.data);
    let blocks = image.reduced(image.size().map(|side| side.div_ceil(NOISE_BLOCK)));
    contrast < BLANK || standard_deviation(&blocks.data) < NOISE_CONTRAST_KEPT * contrast
}

fn standard_deviation(values: &[f32]) -> f32 {
    let count = values.len() as f64;
    let mean = values.iter().map(|&value| f64::from(value)).sum::<f64>() / count;
    let variance = values.iter().map(|&value| (f64::from(value) - mean).powi(2)).sum::<f64>() / count;
    variance.sqrt() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ramp(width: usize, height: usize) -> Grey {
        Grey::from_fn([width, height], |x, _| x as f32 / width as f32)
    }

    fn good_pair() -> PerCamera<Grey> {
        PerCamera::from_fn(|_| ramp(64, 48))
    }

    #[test]
    fn refuses_wrong_counts_and_sizes() {
        assert_eq!(prepare(&[]).err(), Some(Refusal::PairCount { count: 0 }));
        assert_eq!(prepare(&vec![good_pair(); 61]).err(), Some(Refusal::PairCount { count: 61 }));

        let unfilled = Grey { height: 49, ..ramp(64, 48) };
        let overflowing = Grey { width: usize::MAX, height: usize::MAX, data: vec![0.0] };
        for bad in [Grey::default(), ramp(47, 48), ramp(400, 48), unfilled, overflowing] {
            let refusal = prepare(&[good_pair(), PerCamera { infrared: bad, ..good_pair() }]).err();
            assert!(matches!(refusal, Some(Refusal::ImageSize { camera: Camera::Infrared, pair: 2, .. })));
        }

        let refusal = prepare(&[good_pair(), PerCamera { visible: ramp(80, 60), ..good_pair() }]).err();
        let expected = Refusal::MixedSizes { camera: Camera::Visible, pair: 2, size: [80, 60], first: [64, 48] };
        assert_eq!(refusal, Some(expected));
    }

    #[test]
    fn names_the_camera_that_is_blank_or_noise() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise = Grey::from_fn([160, 120], |_, _| random.f32());
        let flat = |value: f32| Grey::from_fn([160, 120], |_, _| value);
        for blank in [flat(0.4), flat(f32::NAN), flat(f32::INFINITY), noise] {
            for camera in Camera::BOTH {
                let mut pair = good_pair();
                pair[camera] = blank.clone();
                assert_eq!(prepare(&[pair]).err(), Some(Refusal::Blank { camera }));
            }
        }
    }
}
