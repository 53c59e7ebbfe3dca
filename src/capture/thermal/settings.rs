//! Holds the keys `kelvin_per_count`, `window` and `window_c` against what the camera really sends.

use super::grid::SampleGrid;
use super::window::Percentiles;
use crate::config::CameraConfig;
use crate::domain::{Camera, Frame, PixelFormat, Radiometry, Symptom, Window};

/// Even under a clear winter sky, something in view is warmer than this.
const COLDEST_SCENE_CELSIUS: f32 = -70.0;
/// Even beside a fire, something in view is cooler than this.
const HOTTEST_SCENE_CELSIUS: f32 = 150.0;
/// No person's skin is warmer than this.
const WARMEST_PERSON_CELSIUS: f32 = 40.0;

/// The window that the rig file fixes, if it does and the frames have the units for it.
pub fn fixed_window(config: &CameraConfig, radiometry: Option<Radiometry>) -> Option<Window> {
    if let Some([low, high]) = config.window {
        return Some(Window { low, high });
    }
    let radiometry = radiometry?;
    let [low, high] = config.window_c?.map(|celsius| (celsius - radiometry.celsius(0)) / radiometry.kelvin_per_count);
    Some(Window { low, high })
}

/// Finds the settings of one camera that do not suit its frames.
pub struct SettingsCheck {
    camera: Camera,
    /// Once the units have given a likely scene, a view that is hot all over is a fire.
    has_seen_likely_scene: bool,
}

impl SettingsCheck {
    pub fn new(camera: Camera) -> Self {
        Self { camera, has_seen_likely_scene: false }
    }

    /// A symptom if `kelvin_per_count` does not make temperatures of the frame's levels.
    pub fn check_units(
        &mut self,
        config: &CameraConfig,
        frame: &Frame,
        samples: &SampleGrid,
        levels: Percentiles,
    ) -> Option<Symptom> {
        let kelvin_per_count = config.kelvin_per_count?;
        let Some(radiometry) = frame.radiometry else {
            let cause = format!("`kelvin_per_count` is set, but the {} frames are not 16-bit thermal", self.camera);
            return Some(Symptom::new("radiometry", cause, "remove the key, or take the sensor's 16-bit output"));
        };
        let levels = measured_levels(samples, levels)?;
        let is_too_cold = radiometry.celsius(levels.high as u16) < COLDEST_SCENE_CELSIUS;
        let is_too_hot = radiometry.celsius(levels.low as u16) > HOTTEST_SCENE_CELSIUS;
        let extreme = if is_too_cold {
            format!("colder than {COLDEST_SCENE_CELSIUS} C")
        } else if is_too_hot && !self.has_seen_likely_scene {
            format!("hotter than {HOTTEST_SCENE_CELSIUS} C")
        } else {
            self.has_seen_likely_scene = true;
            return None;
        };
        let cause = format!("`kelvin_per_count: {kelvin_per_count}` makes the whole scene {extreme}");
        let fix = "correct the key, switch the sensor to radiometric output (TLinear), or remove the key";
        Some(Symptom::new("radiometry", cause, fix))
    }

    /// A symptom if the fixed window cannot be used, or can show nobody.
    pub fn check_window(&self, config: &CameraConfig, frame: &Frame, scene: Percentiles) -> Option<Symptom> {
        let camera = self.camera;
        if config.window_c.is_some() && frame.radiometry.is_none() {
            let cause = format!("`window_c` is set, but the {camera} camera gives no temperatures");
            let fix = "set `kelvin_per_count` if the sensor is radiometric, or give `window` in levels instead";
            return Some(Symptom::new("radiometry", cause, fix));
        }
        let window = fixed_window(config, frame.radiometry)?;
        // An empty scene may well lie on the cold side of the window, until somebody comes.
        let is_overexposed =
            if frame.white_hot == Some(false) { scene.high <= window.low } else { scene.low >= window.high };
        let is_out_of_reach = frame.image.format() != PixelFormat::Gray16 && window.low >= f32::from(u8::MAX);
        let is_above_people =
            frame.radiometry.is_some_and(|units| units.celsius(window.low as u16) > WARMEST_PERSON_CELSIUS);
        let is_underexposed = is_above_people && scene.high <= window.low;
        let key = if config.window.is_some() { "window" } else { "window_c" };
        (is_overexposed || is_underexposed || is_out_of_reach).then(|| {
            let cause = format!("the {camera} picture is blank, because the whole scene lies outside `{key}`");
            Symptom::new("window", cause, format!("correct `{key}`, or remove it"))
        })
    }
}

/// The percentiles without the two ends of the scale, which are no measurements. `None` if nothing else is there.
fn measured_levels(samples: &SampleGrid, all: Percentiles) -> Option<Percentiles> {
    if all.low > 0.0 && all.high < f32::from(u16::MAX) {
        return Some(all);
    }
    let measured: Vec<u16> = samples.levels.iter().copied().filter(|level| (1..u16::MAX).contains(level)).collect();
    (!measured.is_empty()).then(|| Percentiles::of(measured))
}
