//! Where the infrared image lies in the visible one, for the frame sizes that really arrive.

use crate::config::Calibration;
use crate::domain::{Alignment, Camera, FrameSet, Homography, PerCamera, Size, Symptom};

/// A frame whose aspect ratio differs from the calibrated one by more than this share is a crop, not a scaling.
const ASPECT_RATIO_TOLERANCE: f64 = 0.02;

/// The calibration, scaled to the sizes of the cameras' latest frames.
#[derive(Clone, Debug, PartialEq)]
pub struct Geometry {
    calibration: Option<Calibration>,
    /// Upright sizes. A camera keeps its size while it is lost, so that the boxes stay in the same pixels.
    sizes: PerCamera<Option<Size>>,
}

impl Geometry {
    /// `visible` is the visible camera's size, if that is known before its first frame.
    pub fn new(calibration: Option<Calibration>, visible: Option<Size>) -> Self {
        Self { calibration, sizes: PerCamera { visible, infrared: None } }
    }

    /// Takes note of the sizes of these frames.
    pub fn observe(&mut self, set: &FrameSet) {
        for (camera, slot) in set.present() {
            self.sizes[camera] = Some(slot.frame.size());
        }
    }

    /// The camera in whose pixels boxes are published, and its size. It is the visible one whenever its size is known.
    pub fn space(&self) -> (Camera, Size) {
        match self.sizes.present().next() {
            Some((camera, &size)) => (camera, size),
            None => (Camera::Visible, Size::default()),
        }
    }

    /// From infrared pixels to those of [`Self::space`].
    pub fn infrared_to_space(&self) -> Homography {
        let Some((&visible, &infrared)) = self.sizes.both() else {
            return Homography::IDENTITY;
        };
        let Some(calibration) = &self.calibration else {
            return Homography::stretch(infrared, visible);
        };
        let to_calibrated_size = Homography::stretch(infrared, calibration.infrared_size);
        let from_calibrated_size = Homography::stretch(calibration.visible_size, visible);
        to_calibrated_size.then(&calibration.infrared_to_visible).then(&from_calibrated_size)
    }

    /// From the pixels of [`Self::space`] to infrared ones.
    pub fn to_infrared(&self) -> Homography {
        self.infrared_to_space().inverse().unwrap_or(Homography::IDENTITY)
    }

    /// A camera whose frames have another aspect ratio than in the calibration, with their size and the calibrated one.
    pub fn reshaped(&self) -> Option<(Camera, Size, Size)> {
        let calibration = self.calibration.as_ref()?;
        let calibrated = PerCamera { visible: calibration.visible_size, infrared: calibration.infrared_size };
        for (camera, &size) in self.sizes.present() {
            if !is_same_shape(size, calibrated[camera]) {
                return Some((camera, size, calibrated[camera]));
            }
        }
        None
    }

    /// Says that the calibration does not hold for the frames, if they are [`Self::reshaped`].
    pub fn misfit(&self) -> Option<Symptom> {
        let (camera, now, then) = self.reshaped()?;
        let cause = format!("the {camera} camera gives {now} frames but was calibrated at {then}, another shape");
        Some(Symptom::new("alignment", cause, "run `pitviper calibrate`"))
    }

    /// How far the mapping can be trusted, judged by the frames' sizes alone.
    pub fn alignment(&self) -> Alignment {
        if self.calibration.is_none() {
            Alignment::Assumed
        } else if self.reshaped().is_some() {
            Alignment::Suspect
        } else {
            Alignment::Calibrated
        }
    }
}

/// Whether a picture of one size can be a scaled copy of one of the other.
pub fn is_same_shape(size: Size, other: Size) -> bool {
    let change = aspect_ratio(size) / aspect_ratio(other) - 1.0;
    change.abs() <= ASPECT_RATIO_TOLERANCE
}

fn aspect_ratio(size: Size) -> f64 {
    f64::from(size.width) / f64::from(size.height)
}
