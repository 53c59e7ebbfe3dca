//! Reads image files with the `image` crate. GStreamer has no reader for 16-bit TIFF, nor for a folder of mixed sizes.

use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageError, ImageReader};

use super::conditioner::still_frame;
use crate::domain::{Camera, Frame, Image, PixelFormat, Size};
use crate::error::{Result, failure};

/// The largest image file that is read: 512 MiB.
pub const MAX_PICTURE_BYTES: u64 = 512 << 20;

/// Decodes a file's bytes, upright, to 8-bit grey, 16-bit grey or RGB.
pub fn decode_image(bytes: &[u8]) -> Result<Image, ImageError> {
    let mut reader = ImageReader::new(std::io::Cursor::new(bytes)).with_guessed_format()?;
    let mut limits = image::Limits::default();
    limits.max_image_width = Some(Size::MAX_SIDE);
    limits.max_image_height = Some(Size::MAX_SIDE);
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut decoded = DynamicImage::from_decoder(decoder)?;
    decoded.apply_orientation(orientation);
    Ok(to_image(decoded).map_err(std::io::Error::other)?)
}

fn to_image(decoded: DynamicImage) -> Result<Image> {
    let size = Size::new(decoded.width(), decoded.height());
    match decoded {
        DynamicImage::ImageLuma8(_) | DynamicImage::ImageLumaA8(_) => {
            Image::packed(PixelFormat::Gray8, size, decoded.into_luma8().into_raw())
        }
        DynamicImage::ImageLuma16(_) | DynamicImage::ImageLumaA16(_) => {
            let bytes: Vec<u8> = decoded.into_luma16().iter().flat_map(|level| level.to_le_bytes()).collect();
            Image::packed(PixelFormat::Gray16, size, bytes)
        }
        _ => Image::packed(PixelFormat::Rgb, size, decoded.into_rgb8().into_raw()),
    }
}

pub fn read_image(path: &Path) -> Result<Image> {
    let explain = |error: ImageError| {
        let fix = if path.exists() { "Replace or remove it" } else { "Check the path" };
        failure!("cannot read the picture {}: {error}. {fix}", path.display())
    };
    let bytes = crate::store::read(path, MAX_PICTURE_BYTES).map_err(|error| explain(error.into()))?;
    decode_image(&bytes).map_err(explain)
}

/// One image file, as `camera` with default settings would give it.
pub fn still(path: &Path, camera: Camera) -> Result<Frame> {
    let image = read_image(path)?;
    still_frame(image, camera)?.ok_or_else(|| failure!("{} holds no picture", path.display()))
}
