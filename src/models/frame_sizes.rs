//! Works out what size a rig's frames have, which a model is tailored to, even while its cameras give none.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::capture::has_mixed_sizes;
use crate::config::{Config, Source};
use crate::domain::{Camera, FrameSizes, PerCamera};
use crate::store;

const VERSION: u32 = 1;

/// The sizes that the daemon last saw. It is stored in `state_dir/frames`.
#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    version: u32,
    sizes: FrameSizes,
}

fn file(config: &Config) -> PathBuf {
    config.state_dir.join("frames").join(config.key())
}

fn recall(config: &Config) -> FrameSizes {
    match store::unseal(&file(config)) {
        Ok((Record { version: VERSION, sizes }, _)) => sizes,
        _ => FrameSizes::default(),
    }
}

/// Keeps the sizes that are `seen`, for `pitviper build` and the next start.
pub fn remember(config: &Config, seen: FrameSizes) {
    let earlier = recall(config);
    let sizes = PerCamera::from_fn(|camera| seen[camera].or(earlier[camera]));
    if sizes != earlier {
        // If this fails, the next start waits for the cameras.
        let _ = store::seal(&file(config), &Record { version: VERSION, sizes }, &[]);
    }
}

/// For each camera: the size that is `seen`, else the rig file's, else the last that was seen, else the calibration's.
/// A folder of pictures that differ in size has none.
pub fn expected(config: &Config, seen: FrameSizes) -> FrameSizes {
    let remembered = recall(config);
    PerCamera::from_fn(|camera| {
        let settings = config.camera(camera)?;
        if matches!(&settings.resolved, Source::Pictures(folder) if has_mixed_sizes(folder)) {
            return None;
        }
        let calibrated = config.calibration.as_ref().map(|calibration| match camera {
            Camera::Visible => calibration.visible_size,
            Camera::Infrared => calibration.infrared_size,
        });
        seen[camera].or(settings.upright_size()).or(remembered[camera]).or(calibrated)
    })
}
