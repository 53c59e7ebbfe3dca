//! A folder of image files as a video source, in the order in which people number files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::image_file::{picture_size, read_image};
use super::source::{CapturedImage, Pull, VideoSource};
use crate::config::Source;
use crate::domain::Timestamp;
use crate::error::{Error, Result, bad_input};

const MAX_FILES: usize = 1_000_000;
/// The sizes of at most this many of a folder's pictures are compared.
const MAX_MEASURED: usize = 2000;
/// The rate of a folder that has no `fps`.
const DEFAULT_FPS: f64 = 1.0;

/// A file and its place on the time line.
pub struct FolderEntry {
    /// In frame intervals from the start. Positions may be left out.
    pub position: u32,
    pub path: PathBuf,
}

/// Gives image files one by one, stamped as if they were the frames of a video.
pub struct ImageFolder {
    entries: std::vec::IntoIter<FolderEntry>,
    interval: Duration,
}

impl ImageFolder {
    pub fn open(path: &Path, fps: Option<f64>) -> Result<Self> {
        let files = list_pictures(path)?;
        let entries = (0..).zip(files).map(|(position, path)| FolderEntry { position, path }).collect();
        Ok(Self::from_entries(entries, fps))
    }

    pub fn from_entries(entries: Vec<FolderEntry>, fps: Option<f64>) -> Self {
        let interval = Duration::from_secs_f64(1.0 / fps.unwrap_or(DEFAULT_FPS));
        Self { entries: entries.into_iter(), interval }
    }
}

impl VideoSource for ImageFolder {
    fn pull(&mut self) -> Result<Pull> {
        let Some(entry) = self.entries.next() else { return Ok(Pull::End) };
        Ok(Pull::Image(CapturedImage {
            image: read_image(&entry.path)?,
            stamp: Some(Timestamp::from_nanos(0) + self.interval * entry.position),
            interval: Some(self.interval),
            file: entry.path.file_name().map(|name| name.to_string_lossy().into()),
        }))
    }
}

/// The image files in a folder, in the natural order of their stems. Hidden files are left out. The path of one file
/// stands for a folder that holds only it.
pub fn list_pictures(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let folder = path.display();
    let unreadable = |error| Error::unreadable(format!("the folder {folder}"), &error, "Check its permissions");
    let entries = std::fs::read_dir(path).map_err(unreadable)?;
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry.map_err(unreadable)?;
        let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
        let file = entry.path();
        if !is_hidden && Source::is_picture(&file) {
            files.push(file);
        }
        if files.len() > MAX_FILES {
            break;
        }
    }
    let count = files.len();
    if !(1..=MAX_FILES).contains(&count) {
        let kinds = Source::PICTURE_TYPES.join(", ");
        return Err(bad_input!(
            "the folder {folder} must hold 1 to {MAX_FILES} pictures ({kinds}), and it has {count}"
        ));
    }
    files.sort_by_cached_key(|file| (StemKey::of(file), file.clone()));
    Ok(files)
}

/// Whether a folder's pictures differ in size. Those whose headers cannot be read are left out.
pub fn has_mixed_sizes(folder: &Path) -> bool {
    let files = list_pictures(folder).unwrap_or_default();
    let step = files.len().div_ceil(MAX_MEASURED).max(1);
    let mut sizes = files.iter().step_by(step).filter(|file| file.is_file()).filter_map(|file| picture_size(file).ok());
    sizes.next().is_some_and(|first| sizes.any(|size| size != first))
}

/// Orders file stems as people number them: `2` before `10`. Two keys are equal only if their stems are.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct StemKey {
    /// The stem's runs of digits and of other characters, then the whole stem, which tells `02` from `2`.
    parts: Vec<StemPart>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StemPart {
    /// A number's count of digits without leading zeros, so that a longer number sorts later. Text sorts after any
    /// number, and the end of a stem before.
    rank: usize,
    text: String,
}

impl StemKey {
    pub fn of(file: &Path) -> Self {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let mut parts = Vec::new();
        for run in stem.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit()) {
            let text = String::from_utf8_lossy(run);
            if run[0].is_ascii_digit() {
                let digits = text.trim_start_matches('0');
                parts.push(StemPart { rank: digits.len(), text: digits.to_owned() });
            } else {
                parts.push(StemPart { rank: usize::MAX, text: text.into_owned() });
            }
        }
        parts.push(StemPart { rank: 0, text: stem.into_owned() });
        Self { parts }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_value() {
        let mut names = ["frame10", "frame2", "frame02b", "a", "frame1"];
        names.sort_by_key(|name| StemKey::of(Path::new(name)));
        assert_eq!(names, ["a", "frame1", "frame2", "frame02b", "frame10"]);
    }
}
