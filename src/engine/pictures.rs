//! The pictures that a model is tested on: the operator's, recent frames from the rig, and rendered ones.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::rendered;
use crate::capture;
use crate::config::Expected;
use crate::domain::{Camera, Frame, FrameSet, Homography, PerCamera, Polarity};
use crate::error::{Result, bad_input};
use crate::model::Description;
use crate::netspec::{NetworkInput, Position};
use crate::store;

/// How many sets of frames from the rig are kept.
const MAX_SAMPLES: usize = 4;
const SAMPLE_SIDE: u32 = 960;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TestSet {
    pub supplied: Vec<Expected>,
    /// The folder of frames from the rig.
    pub samples: Option<PathBuf>,
    /// As configured; without it, hot things are dark.
    pub polarity: Option<Polarity>,
}

pub struct Picture {
    frames: PerCamera<Option<Frame>>,
    polarity: Polarity,
}

impl Picture {
    /// One run for a model that takes both cameras, else one for each frame.
    pub fn shots(&self, description: &Description) -> Vec<NetworkInput> {
        let both = description.takes_both_cameras();
        let shot = |camera, frame| {
            NetworkInput::new(
                frame,
                if both && camera == Camera::Infrared { Position::Second } else { Position::First },
                description.size,
                description.preprocess.fit,
                self.polarity,
            )
        };
        match self.frames.both() {
            Some((visible, infrared)) if both => {
                let stretch = Homography::stretch(visible.size(), infrared.size());
                vec![shot(Camera::Visible, visible).with_second(infrared, &stretch, self.polarity)]
            }
            _ => self.frames.present().map(|(camera, frame)| shot(camera, frame)).collect(),
        }
    }
}

impl TestSet {
    /// Changes with the operator's pictures and expectations, but not with the rig's frames.
    pub fn key(&self) -> Result<String> {
        let content = |expected: &Expected| {
            let bytes = store::read(&expected.image, capture::MAX_PICTURE_BYTES);
            let bytes = bytes
                .map_err(|error| bad_input!("cannot read the test picture {}: {error}", expected.image.display()))?;
            Ok((store::sha256_hex(&bytes), expected.infrared, expected.expect.clone(), expected.min_score))
        };
        Ok(store::key_of(&(self.supplied.iter().map(content).collect::<Result<Vec<_>>>()?, self.polarity)))
    }

    fn picture(&self, frames: PerCamera<Option<Frame>>) -> Picture {
        Picture { frames, polarity: self.polarity.unwrap_or(Polarity::HotDark) }
    }

    pub(super) fn load(&self, expected: &Expected) -> Result<Picture> {
        let (mut frames, camera) =
            (PerCamera::default(), if expected.infrared { Camera::Infrared } else { Camera::Visible });
        frames[camera] = Some(capture::still(&expected.image, camera).map_err(|error| bad_input!("{error}"))?);
        Ok(self.picture(frames))
    }

    pub(super) fn all(&self) -> Result<Vec<Picture>> {
        let mut pictures: Vec<Picture> =
            self.supplied.iter().map(|expected| self.load(expected)).collect::<Result<_>>()?;
        pictures.extend(self.samples.iter().flat_map(|folder| load_samples(folder)).map(|frames| self.picture(frames)));
        pictures.extend(rendered::pictures()?.into_iter().map(|frames| self.picture(frames)));
        Ok(pictures)
    }
}

fn sample_path(folder: &Path, slot: usize, camera: Camera) -> PathBuf {
    folder.join(format!("{slot}-{camera}.png"))
}

pub fn load_samples(folder: &Path) -> impl Iterator<Item = PerCamera<Option<Frame>>> {
    let load = |slot| PerCamera::from_fn(|camera| capture::still(&sample_path(folder, slot, camera), camera).ok());
    (0..MAX_SAMPLES).map(load).filter(|frames| frames.present().next().is_some())
}

/// Keeps a set of frames for later tests, in place of the oldest.
pub fn save_sample(folder: &Path, set: &FrameSet) -> std::io::Result<()> {
    let written = |slot: &usize| {
        Camera::BOTH
            .map(|camera| sample_path(folder, *slot, camera).metadata().and_then(|about| about.modified()).ok())
            .into_iter()
            .max()
    };
    let slot = (0..MAX_SAMPLES).min_by_key(written).unwrap_or(0);
    for camera in Camera::BOTH {
        let path = sample_path(folder, slot, camera);
        if let Some(entry) = &set[camera] {
            let mut png = std::io::Cursor::new(Vec::new());
            crate::imaging::render(&entry.frame, SAMPLE_SIDE)
                .write_to(&mut png, image::ImageFormat::Png)
                .map_err(std::io::Error::other)?;
            store::write(&path, &[png.get_ref()])?;
        } else if path.exists() {
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}
