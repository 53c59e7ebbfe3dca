//! The pictures that a model is tried on.

use crate::config::Expected;
use crate::domain::{Camera, Frame, Homography, PerCamera, Polarity, Size};
use crate::netspec::{Fit, NetworkInput, Position};

/// One scene, as seen by one camera or by both.
#[derive(Clone)]
pub struct Picture {
    pub frames: PerCamera<Option<Frame>>,
    /// How the infrared frame is shown.
    pub polarity: Polarity,
}

impl Picture {
    /// One input for a model that takes both cameras, else one for each frame, the visible one first.
    pub fn network_inputs(&self, size: Size, fit: Fit, takes_both_cameras: bool) -> Vec<NetworkInput> {
        let input_of = |camera: Camera, frame: &Frame| {
            let is_second = takes_both_cameras && camera == Camera::Infrared;
            let position = if is_second { Position::Second } else { Position::First };
            NetworkInput::new(frame, position, size, fit, self.polarity)
        };
        if takes_both_cameras && let Some((visible, infrared)) = self.frames.both() {
            let stretch = Homography::stretch(visible.size(), infrared.size());
            return vec![input_of(Camera::Visible, visible).with_second(infrared, &stretch, self.polarity)];
        }
        self.frames.present().map(|(camera, frame)| input_of(camera, frame)).collect()
    }
}

/// One of the operator's pictures, with the objects that it is known to hold.
pub struct KnownPicture {
    pub expected: Expected,
    pub picture: Picture,
}

/// The real pictures that there are. Rendered ones are always added.
#[derive(Default)]
pub struct Evidence {
    /// From `model.verify`.
    pub supplied: Vec<KnownPicture>,
    /// From the rig's cameras or recordings.
    pub frames: Vec<Picture>,
}

impl Evidence {
    /// Each picture costs several runs on the CPU.
    const MAX_PICTURES: usize = 4;

    /// The pictures that may settle a guess, the operator's first.
    pub(super) fn pictures(&self) -> impl Iterator<Item = &Picture> {
        self.supplied.iter().map(|known| &known.picture).chain(&self.frames).take(Self::MAX_PICTURES)
    }
}
