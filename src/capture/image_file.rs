//! Reads image files with the `image` crate. GStreamer has no reader for 16-bit TIFF, nor for a folder of mixed sizes.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Once;

use image::metadata::Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader};
use rustix::io::Errno;

use super::conditioner::still_frame;
use super::tiff_samples::decode_measurements;
use crate::domain::{Camera, Frame, Image, PixelFormat, Size};
use crate::error::{Error, Result, bad_input, failure};

/// The largest image file that is read: 512 MiB.
pub const MAX_PICTURE_BYTES: u64 = 512 << 20;
/// A JPEG's metadata is searched for FLIR's segment only this far.
const MAX_JPEG_SEGMENTS: usize = 64;

/// Decodes a file's bytes, upright, to 8-bit grey, 16-bit grey or RGB.
pub fn decode_image(bytes: &[u8]) -> Result<Image, ImageError> {
    let mut reader = ImageReader::new(io::Cursor::new(bytes)).with_guessed_format()?;
    if reader.format() == Some(ImageFormat::Tiff)
        && let Some(decoded) = decode_measurements(bytes).map_err(io::Error::other)?
    {
        return Ok(to_image(decoded).map_err(io::Error::other)?);
    }
    let mut limits = image::Limits::default();
    limits.max_image_width = Some(Size::MAX_SIDE);
    limits.max_image_height = Some(Size::MAX_SIDE);
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut decoded = DynamicImage::from_decoder(decoder)?;
    decoded.apply_orientation(orientation);
    Ok(to_image(decoded).map_err(io::Error::other)?)
}

/// The upright size of the picture in a file, from its header alone.
pub fn picture_size(path: &Path) -> Result<Size, ImageError> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let is_turned = matches!(decoder.orientation()?, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH);
    Ok(if is_turned { Size::new(height, width) } else { Size::new(width, height) })
}

fn to_image(decoded: DynamicImage) -> Result<Image> {
    let size = Size::new(decoded.width(), decoded.height());
    match decoded {
        DynamicImage::ImageLuma8(_) | DynamicImage::ImageLumaA8(_) => {
            Image::packed(PixelFormat::Gray8, size, decoded.into_luma8().into_raw())
        }
        DynamicImage::ImageLuma16(_) | DynamicImage::ImageLumaA16(_) => gray16(size, &decoded.into_luma16(), 1),
        DynamicImage::ImageRgb16(samples) if is_grey(&samples, 3) => gray16(size, &samples, 3),
        DynamicImage::ImageRgba16(samples) if is_grey(&samples, 4) => gray16(size, &samples, 4),
        _ => Image::packed(PixelFormat::Rgb, size, decoded.into_rgb8().into_raw()),
    }
}

/// Whether red, green and blue are equal everywhere, as when a thermal image was saved in colour.
fn is_grey(samples: &[u16], channels: usize) -> bool {
    samples.chunks_exact(channels).all(|pixel| pixel[0] == pixel[1] && pixel[0] == pixel[2])
}

/// The first of the channels.
fn gray16(size: Size, samples: &[u16], channels: usize) -> Result<Image> {
    let bytes: Vec<u8> = samples.iter().step_by(channels).flat_map(|level| level.to_le_bytes()).collect();
    Image::packed(PixelFormat::Gray16, size, bytes)
}

pub fn read_image(path: &Path) -> Result<Image> {
    let bytes = crate::store::read(path, MAX_PICTURE_BYTES).map_err(|error| explain_unread(path, &error))?;
    let image = decode_image(&bytes)
        .map_err(|error| bad_input!("cannot read the picture {}: {error}. Replace or remove it", path.display()))?;
    if is_flir_jpeg(&bytes) {
        static SAID: Once = Once::new();
        SAID.call_once(|| {
            log::warn!(
                "{} is a FLIR radiometric JPEG, of which only the preview is read, without temperatures; export such \
                 files as 16-bit or floating-point TIFF",
                path.display()
            );
        });
    }
    Ok(image)
}

/// Blames the machine only for what a restart may mend.
fn explain_unread(path: &Path, error: &io::Error) -> Error {
    let cause = format!("cannot read the picture {}: {error}", path.display());
    let is_bad_path = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        || matches!(Errno::from_io_error(error), Some(Errno::LOOP | Errno::NAMETOOLONG));
    if is_bad_path {
        bad_input!("{cause}. Check the path")
    } else if error.kind() == ErrorKind::PermissionDenied {
        bad_input!("{cause}. Let this user read it")
    } else if error.raw_os_error().is_some() || error.kind() == ErrorKind::OutOfMemory {
        failure!("{cause}. Check the disk and the free memory")
    } else {
        bad_input!("{cause}. Replace or remove it")
    }
}

/// Whether a JPEG has the APP1 segment in which FLIR's cameras keep their raw data.
fn is_flir_jpeg(bytes: &[u8]) -> bool {
    const APP1: u8 = 0xE1;
    const START_OF_SCAN: u8 = 0xDA;
    let Some(mut rest) = bytes.strip_prefix(b"\xFF\xD8") else { return false };
    for _ in 0..MAX_JPEG_SEGMENTS {
        let [0xFF, marker, high, low, content @ ..] = rest else { return false };
        if *marker == START_OF_SCAN {
            return false;
        }
        if *marker == APP1 && content.starts_with(b"FLIR\0") {
            return true;
        }
        // A segment's length counts its own two bytes.
        let length = usize::from(u16::from_be_bytes([*high, *low])).saturating_sub(2);
        rest = content.get(length..).unwrap_or_default();
    }
    false
}

/// One image file, as `camera` with default settings would give it.
pub fn still(path: &Path, camera: Camera) -> Result<Frame> {
    let image = read_image(path)?;
    still_frame(image, camera)?.ok_or_else(|| bad_input!("{} holds no picture", path.display()))
}
