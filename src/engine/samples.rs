//! Frames from the rig, kept as PNG files so that engines are tested on what the cameras really see.

use std::io::{self, Cursor};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::domain::{Camera, Frame, FrameSet, PerCamera};
use crate::{capture, imaging, store};

/// How many sets of frames are kept.
const MAX_SAMPLES: usize = 4;
/// The longest side of a kept frame, in pixels.
const SAMPLE_SIDE: u32 = 960;

/// The kept sets of frames. Files that cannot be read are left out.
pub fn load_samples(folder: &Path) -> impl Iterator<Item = PerCamera<Option<Frame>>> {
    (0..MAX_SAMPLES).filter_map(|index| load_sample(folder, index))
}

fn load_sample(folder: &Path, index: usize) -> Option<PerCamera<Option<Frame>>> {
    let frames = PerCamera::from_fn(|camera| capture::still(&sample_path(folder, index, camera), camera).ok());
    let has_a_frame = frames.present().next().is_some();
    has_a_frame.then_some(frames)
}

/// Keeps a set of frames for later tests, in place of the oldest.
pub fn save_sample(folder: &Path, set: &FrameSet) -> io::Result<()> {
    // `None` sorts first, so an unused index is taken before any sample is replaced.
    let index = (0..MAX_SAMPLES).min_by_key(|&index| last_written(folder, index)).unwrap_or(0);
    for camera in Camera::BOTH {
        let path = sample_path(folder, index, camera);
        if let Some(entry) = &set[camera] {
            write_png(&path, &entry.frame)?;
        } else if path.exists() {
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}

fn last_written(folder: &Path, index: usize) -> Option<SystemTime> {
    let modified = |camera| sample_path(folder, index, camera).metadata().ok()?.modified().ok();
    Camera::BOTH.into_iter().filter_map(modified).max()
}

fn write_png(path: &Path, frame: &Frame) -> io::Result<()> {
    let rendered = imaging::render(frame, SAMPLE_SIDE);
    let mut png = Cursor::new(Vec::new());
    rendered.write_to(&mut png, image::ImageFormat::Png).map_err(io::Error::other)?;
    store::write(path, &[png.get_ref()])
}

fn sample_path(folder: &Path, index: usize, camera: Camera) -> PathBuf {
    folder.join(format!("{index}-{camera}.png"))
}
