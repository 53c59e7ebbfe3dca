//! The images that a model is tested on: the operator's, recent frames from the rig, and rendered ones.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::rendered;
use super::samples::load_samples;
use crate::capture;
use crate::config::Expected;
use crate::domain::{Camera, Frame, Homography, PerCamera, Polarity};
use crate::error::{Error, Result};
use crate::model::Description;
use crate::netspec::{NetworkInput, Position};
use crate::store;

/// Where the test images come from. The rendered ones are always added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TestSet {
    /// The operator's images, from `model.verify`.
    pub supplied: Vec<Expected>,
    /// The folder of frames from the rig.
    pub samples: Option<PathBuf>,
    /// How infrared frames are shown to the model. Without it, hot things are dark.
    pub polarity: Option<Polarity>,
}

impl TestSet {
    /// Changes with the operator's images and expectations, but not with the rig's frames.
    ///
    /// Stored files hold this key, so the order and the types of its parts must stay as they are.
    pub fn key(&self) -> Result<String> {
        let mut contents = Vec::new();
        for expected in &self.supplied {
            let bytes = read_picture(expected)?;
            contents.push((store::sha256_hex(&bytes), expected.infrared, &expected.expect, expected.min_score));
        }
        Ok(store::key_of(&(contents, self.polarity)))
    }

    pub(super) fn load_supplied(&self, expected: &Expected) -> Result<TestFrames> {
        let camera = if expected.infrared { Camera::Infrared } else { Camera::Visible };
        let frame = capture::still(&expected.image, camera).map_err(|error| Error::from_library(error.message))?;
        let mut frames = PerCamera::default();
        frames[camera] = Some(frame);
        Ok(self.with_polarity(frames))
    }

    pub(super) fn load_all(&self) -> Result<Vec<TestFrames>> {
        let mut all = Vec::new();
        for expected in &self.supplied {
            all.push(self.load_supplied(expected)?);
        }
        if let Some(folder) = &self.samples {
            for frames in load_samples(folder) {
                all.push(self.with_polarity(frames));
            }
        }
        for frames in rendered::frames()? {
            all.push(self.with_polarity(frames));
        }
        Ok(all)
    }

    fn with_polarity(&self, frames: PerCamera<Option<Frame>>) -> TestFrames {
        TestFrames { frames, polarity: self.polarity.unwrap_or(Polarity::HotDark) }
    }
}

fn read_picture(expected: &Expected) -> Result<Vec<u8>> {
    let what = format!("the test picture {}", expected.image.display());
    let fix = "Correct its path under `model.verify`";
    store::read(&expected.image, capture::MAX_PICTURE_BYTES).map_err(|error| Error::unreadable(what, &error, fix))
}

/// One test scene, as seen by one camera or by both.
pub struct TestFrames {
    frames: PerCamera<Option<Frame>>,
    polarity: Polarity,
}

impl TestFrames {
    /// One input for a model that takes both cameras, else one for each frame.
    pub fn network_inputs(&self, description: &Description) -> Vec<NetworkInput> {
        if description.takes_both_cameras()
            && let Some((visible, infrared)) = self.frames.both()
        {
            let stretch = Homography::stretch(visible.size(), infrared.size());
            let input = self.input_of(Camera::Visible, visible, description);
            return vec![input.with_second(infrared, &stretch, self.polarity)];
        }
        self.frames.present().map(|(camera, frame)| self.input_of(camera, frame, description)).collect()
    }

    fn input_of(&self, camera: Camera, frame: &Frame, description: &Description) -> NetworkInput {
        let is_second = description.takes_both_cameras() && camera == Camera::Infrared;
        let position = if is_second { Position::Second } else { Position::First };
        NetworkInput::new(frame, position, description.size, description.preprocess.fit, self.polarity)
    }
}
