//! Picture files. The `image` crate reads them: GStreamer has no reader for 16-bit TIFF, nor for a folder of mixed sizes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use image::{DynamicImage, ImageDecoder, ImageReader};

use super::source::{Picture, Pull, Source};
use super::{Conditioned, Conditioner};
use crate::config::{self, CameraConfig};
use crate::domain::{Camera, Frame, Image, PixelFormat, Size, Timestamp};
use crate::error::{Result, bad_input, failure};

pub const MAX_PICTURE_BYTES: u64 = 512 << 20;
const MAX_FILES: usize = 1_000_000;

pub fn decode(bytes: &[u8]) -> Result<Image, image::ImageError> {
    let mut reader = ImageReader::new(std::io::Cursor::new(bytes)).with_guessed_format()?;
    let mut limits = image::Limits::default();
    (limits.max_image_width, limits.max_image_height) = (Some(Size::MAX_SIDE), Some(Size::MAX_SIDE));
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    let size = Size::new(picture.width(), picture.height());
    let (format, pixels) = match picture {
        DynamicImage::ImageLuma8(_) | DynamicImage::ImageLumaA8(_) => {
            (PixelFormat::Gray8, picture.into_luma8().into_raw())
        }
        DynamicImage::ImageLuma16(_) | DynamicImage::ImageLumaA16(_) => {
            (PixelFormat::Gray16, picture.into_luma16().iter().flat_map(|level| level.to_le_bytes()).collect())
        }
        _ => (PixelFormat::Rgb, picture.into_rgb8().into_raw()),
    };
    Ok(Image::packed(format, size, pixels).map_err(std::io::Error::other)?)
}

fn read(path: &Path) -> Result<Image> {
    let image = crate::store::read(path, MAX_PICTURE_BYTES).map_err(Into::into).and_then(|bytes| decode(&bytes));
    let fix = || if path.exists() { "Replace or remove it" } else { "Check the path" };
    image.map_err(|error| failure!("cannot read the picture {}: {error}. {}", path.display(), fix()))
}

/// One picture, as `camera` with default settings would give it.
pub fn still(path: &Path, camera: Camera) -> Result<Frame> {
    still_of(read(path)?, camera)?.ok_or_else(|| failure!("{} holds no picture", path.display()))
}

pub(super) fn still_of(image: Image, camera: Camera) -> Result<Option<Frame>> {
    let conditioned = Conditioner::for_stills(camera, &CameraConfig::default()).condition(image, Timestamp::now())?;
    Ok(if let Conditioned::Frame(frame) = conditioned { Some(frame) } else { None })
}

/// Orders names as people number them: `2` before `10`.
pub fn natural_key(name: &str) -> Vec<(usize, String)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(String::from_utf8_lossy);
    let run = |run: std::borrow::Cow<str>| match run.trim_start_matches('0') {
        digits if run.starts_with(|c: char| c.is_ascii_digit()) => (digits.len(), digits.to_owned()),
        _ => (usize::MAX, run.to_string()),
    };
    runs.map(run).chain([(0, name.to_owned())]).collect()
}

/// The pictures in a folder, in the natural order of their stems. Hidden files are left out.
pub fn list_pictures(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let entries =
        std::fs::read_dir(path).map_err(|error| bad_input!("cannot read the folder {}: {error}", path.display()))?;
    let visible = entries.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut files: Vec<PathBuf> =
        visible.map(|entry| entry.path()).filter(|file| config::Source::is_picture(file)).take(MAX_FILES + 1).collect();
    if !(1..=MAX_FILES).contains(&files.len()) {
        let kinds = config::Source::PICTURE_TYPES.join(", ");
        return Err(bad_input!(
            "the folder {} must hold 1 to {MAX_FILES} pictures ({kinds}), and it has {}",
            path.display(),
            files.len()
        ));
    }
    files.sort_by_cached_key(|file| {
        (natural_key(&file.file_stem().unwrap_or_default().to_string_lossy()), file.clone())
    });
    Ok(files)
}

pub struct Folder {
    /// Each file with its place on the time line, in frames.
    files: std::vec::IntoIter<(u32, PathBuf)>,
    interval: Duration,
}

impl Folder {
    pub fn open(path: &Path, fps: Option<f64>) -> Result<Self> {
        Ok(Self::of((0..).zip(list_pictures(path)?).collect(), fps))
    }

    pub fn of(files: Vec<(u32, PathBuf)>, fps: Option<f64>) -> Self {
        Self { files: files.into_iter(), interval: Duration::from_secs_f64(1.0 / fps.unwrap_or(1.0)) }
    }
}

impl Source for Folder {
    fn pull(&mut self) -> Result<Pull> {
        let Some((place, path)) = self.files.next() else { return Ok(Pull::End) };
        Ok(Pull::Picture(Picture {
            image: read(&path)?,
            stamp: Some(Timestamp::from_nanos(0) + self.interval * place),
            interval: Some(self.interval),
            file: path.file_name().map(|name| name.to_string_lossy().into()),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_value() {
        let mut names = ["frame10", "frame2", "frame02b", "a", "frame1"];
        names.sort_by_key(|name| natural_key(name));
        assert_eq!(names, ["a", "frame1", "frame2", "frame02b", "frame10"]);
    }
}
