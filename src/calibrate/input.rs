//! Checks the pictures given for calibration, and reduces them to a bounded working size.

use super::parallel;
use super::raster::{Grey, Pyramid, Scene};
use super::refusal::Refusal;

/// Bounds time and memory: the working copy of a pair takes up to 5.5 MB.
pub const MAX_PAIRS: usize = 60;
/// The shortest side, in pixels, that leaves enough edges to tell a match from chance.
pub const MIN_SIDE: usize = 48;
/// The most that one side may exceed the other, as a factor.
pub const MAX_ELONGATION: usize = 4;

/// A standard deviation below half an 8-bit step is no picture.
const BLANK: f32 = 0.5 / 255.0;
/// Averaging blocks of this side keeps most of a scene's contrast and a twelfth of that of noise.
const NOISE_BLOCK: usize = 8;
const NOISE_CONTRAST_KEPT: f32 = 0.2;

/// At least one scene. Pairs with a blank side, as when a thermal camera closes its shutter, are left out.
pub fn prepare(pairs: &[(Grey, Grey)]) -> Result<Vec<Scene>, Refusal> {
    if !(1..=MAX_PAIRS).contains(&pairs.len()) {
        return Err(Refusal::PairCount { count: pairs.len() });
    }
    for (index, (visible, infrared)) in pairs.iter().enumerate() {
        check_size("visible", index + 1, visible, &pairs[0].0)?;
        check_size("infrared", index + 1, infrared, &pairs[0].1)?;
    }
    let mut scenes = parallel::map(pairs, |(visible, infrared)| Scene {
        visible: Pyramid::new(visible),
        infrared: Pyramid::new(infrared),
    });
    scenes.retain(|scene| !is_blank(scene.visible.finest()));
    if scenes.is_empty() {
        return Err(Refusal::Blank { camera: "visible" });
    }
    scenes.retain(|scene| !is_blank(scene.infrared.finest()));
    if scenes.is_empty() {
        return Err(Refusal::Blank { camera: "infrared" });
    }
    Ok(scenes)
}

fn check_size(camera: &'static str, pair: usize, picture: &Grey, first: &Grey) -> Result<(), Refusal> {
    let Grey { width, height, .. } = *picture;
    let (short, long) = (width.min(height), width.max(height));
    if !picture.is_well_formed() || short < MIN_SIDE || long > short * MAX_ELONGATION {
        return Err(Refusal::PictureSize { camera, pair, width, height, values: picture.data.len() });
    }
    if picture.size() != first.size() {
        return Err(Refusal::MixedSizes { camera, pair, size: picture.size(), first: first.size() });
    }
    Ok(())
}

/// Noise is included because a covered thermal camera's noise is stretched to full contrast.
fn is_blank(picture: &Grey) -> bool {
    let contrast = deviation(&picture.data);
    let blocks = picture.reduced(picture.size().map(|side| side.div_ceil(NOISE_BLOCK)));
    contrast < BLANK || deviation(&blocks.data) < NOISE_CONTRAST_KEPT * contrast
}

fn deviation(values: &[f32]) -> f32 {
    let count = values.len() as f64;
    let mean = values.iter().map(|&value| f64::from(value)).sum::<f64>() / count;
    (values.iter().map(|&value| (f64::from(value) - mean).powi(2)).sum::<f64>() / count).sqrt() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ramp(width: usize, height: usize) -> Grey {
        Grey::from_fn([width, height], |x, _| x as f32 / width as f32)
    }

    #[test]
    fn refuses_wrong_counts_and_sizes() {
        let good = (ramp(64, 48), ramp(64, 48));
        assert_eq!(prepare(&[]).err(), Some(Refusal::PairCount { count: 0 }));
        assert_eq!(prepare(&vec![good.clone(); 61]).err(), Some(Refusal::PairCount { count: 61 }));
        let overflowing = Grey { width: usize::MAX, height: usize::MAX, data: vec![0.0] };
        for bad in [Grey::default(), ramp(47, 48), ramp(400, 48), Grey { height: 49, ..ramp(64, 48) }, overflowing] {
            let refusal = prepare(&[good.clone(), (ramp(64, 48), bad)]).err();
            assert!(matches!(refusal, Some(Refusal::PictureSize { camera: "infrared", pair: 2, .. })));
        }
        let refusal = prepare(&[good, (ramp(80, 60), ramp(64, 48))]).err();
        assert_eq!(refusal, Some(Refusal::MixedSizes { camera: "visible", pair: 2, size: [80, 60], first: [64, 48] }));
    }

    #[test]
    fn names_the_camera_that_is_blank_or_noise() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise = Grey::from_fn([160, 120], |_, _| random.f32());
        let flat = [0.4, f32::NAN, f32::INFINITY].map(|value| Grey::from_fn([160, 120], |_, _| value));
        for blank in flat.into_iter().chain([noise]) {
            assert_eq!(prepare(&[(blank.clone(), ramp(64, 48))]).err(), Some(Refusal::Blank { camera: "visible" }));
            assert_eq!(prepare(&[(ramp(64, 48), blank)]).err(), Some(Refusal::Blank { camera: "infrared" }));
        }
    }
}
