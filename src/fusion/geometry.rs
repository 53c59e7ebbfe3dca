//! Where the infrared picture lies in the visible one, for the frame sizes that really arrive.

use crate::config::Calibration;
use crate::domain::{Alignment, Camera, FrameSet, Homography, PerCamera, Size};

/// A frame whose shape differs from the calibrated one by more than this is a crop, not a scaling.
const SAME_SHAPE: f64 = 0.02;

#[derive(Clone, Debug, PartialEq)]
pub struct Geometry {
    calibration: Option<Calibration>,
    sizes: PerCamera<Option<Size>>,
}

impl Geometry {
    pub fn new(calibration: Option<Calibration>, visible: Option<Size>) -> Self {
        Self { calibration, sizes: PerCamera { visible, infrared: None } }
    }

    pub fn observe(&mut self, set: &FrameSet) {
        set.present().for_each(|(camera, slot)| self.sizes[camera] = Some(slot.frame.size()));
    }

    /// The camera in whose pixels boxes are published, and its size.
    pub fn space(&self) -> (Camera, Size) {
        self.sizes.present().next().map_or((Camera::Visible, Size::default()), |(camera, &size)| (camera, size))
    }

    /// From infrared pixels to those of [`Self::space`].
    pub fn infrared_to_space(&self) -> Homography {
        match (self.sizes.both(), &self.calibration) {
            (Some((&visible, &infrared)), Some(known)) => Homography::stretch(infrared, known.infrared_size)
                .then(&known.infrared_to_visible)
                .then(&Homography::stretch(known.visible_size, visible)),
            (Some((&visible, &infrared)), None) => Homography::stretch(infrared, visible),
            (None, _) => Homography::IDENTITY,
        }
    }

    pub fn to_infrared(&self) -> Homography {
        self.infrared_to_space().inverse().unwrap_or(Homography::IDENTITY)
    }

    /// A camera whose frames have another shape than when it was calibrated, with both sizes.
    pub fn reshaped(&self) -> Option<(Camera, Size, Size)> {
        let known = self.calibration.as_ref()?;
        let (known, shape) =
            (PerCamera { visible: known.visible_size, infrared: known.infrared_size }, |size: Size| {
                f64::from(size.width) / f64::from(size.height)
            });
        self.sizes
            .present()
            .map(|(camera, &size)| (camera, size, known[camera]))
            .find(|&(_, now, then)| (shape(now) / shape(then) - 1.0).abs() > SAME_SHAPE)
    }

    pub fn alignment(&self) -> Alignment {
        match (&self.calibration, self.reshaped()) {
            (None, _) => Alignment::Assumed,
            (_, None) => Alignment::Calibrated,
            _ => Alignment::Suspect,
        }
    }
}
