//! The images that a model is tested on: the operator's, recent frames from the rig, and rendered ones.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::samples::load_samples;
use crate::capture::{self, simulated};
use crate::config::Expected;
use crate::domain::{Camera, Frame, PerCamera, Polarity};
use crate::error::{Error, Result};
use crate::reading::{self, Evidence, KnownPicture, Picture};
use crate::store;

/// The simulated rig by day and by night, in seconds from its start.
const SIMULATED_TIMES_S: [f32; 2] = [2.0, 16.0];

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

    /// The real pictures, to prove the reading of a model that runs on these cameras.
    pub(super) fn evidence(&self, cameras: &[Camera]) -> Result<Evidence> {
        let mut evidence = Evidence::default();
        for expected in &self.supplied {
            evidence.supplied.push(KnownPicture { expected: expected.clone(), picture: self.load_supplied(expected)? });
        }
        for mut frames in self.samples.iter().flat_map(|folder| load_samples(folder)) {
            for camera in Camera::BOTH.into_iter().filter(|camera| !cameras.contains(camera)) {
                frames[camera] = None;
            }
            if frames.present().next().is_some() {
                evidence.frames.push(self.with_polarity(frames));
            }
        }
        Ok(evidence)
    }

    fn load_supplied(&self, expected: &Expected) -> Result<Picture> {
        let camera = if expected.infrared { Camera::Infrared } else { Camera::Visible };
        let frame = capture::still(&expected.image, camera).map_err(|error| Error::from_library(error.message))?;
        let mut frames = PerCamera::default();
        frames[camera] = Some(frame);
        Ok(self.with_polarity(frames))
    }

    pub(super) fn load_all(&self) -> Result<Vec<Picture>> {
        let mut all = Vec::new();
        for expected in &self.supplied {
            all.push(self.load_supplied(expected)?);
        }
        if let Some(folder) = &self.samples {
            for frames in load_samples(folder) {
                all.push(self.with_polarity(frames));
            }
        }
        all.push(self.with_polarity(PerCamera { visible: Some(reading::clear_frame()?), infrared: None }));
        for seconds in SIMULATED_TIMES_S {
            all.push(self.with_polarity(simulated::stills(seconds)?));
        }
        Ok(all)
    }

    fn with_polarity(&self, frames: PerCamera<Option<Frame>>) -> Picture {
        Picture { frames, polarity: self.polarity.unwrap_or(Polarity::HotDark) }
    }
}

fn read_picture(expected: &Expected) -> Result<Vec<u8>> {
    let what = format!("the test picture {}", expected.image.display());
    let fix = "Correct its path under `model.verify`";
    store::read(&expected.image, capture::MAX_PICTURE_BYTES).map_err(|error| Error::unreadable(what, &error, fix))
}
