//! Pixels in the camera's own format.

use std::sync::Arc;

use super::Size;
use crate::error::{Result, failure};

/// The numbers are shared with the CUDA kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PixelFormat {
    Nv12 = 1,
    Yuyv = 2,
    Uyvy = 3,
    I420 = 4,
    Bgrx = 5,
    Rgb = 6,
    Gray8 = 7,
    /// Little-endian.
    Gray16 = 8,
}

impl PixelFormat {
    #[cfg(test)]
    pub const ALL: [Self; 8] =
        [Self::Nv12, Self::Yuyv, Self::Uyvy, Self::I420, Self::Bgrx, Self::Rgb, Self::Gray8, Self::Gray16];

    /// The bytes in a row and the number of rows, for each plane.
    pub fn extents(self, size: Size) -> impl Iterator<Item = (usize, usize)> {
        let (width, height) = (size.width as usize, size.height as usize);
        let (pairs, half) = (width.div_ceil(2), height.div_ceil(2));
        let none = (0, 0);
        match self {
            Self::Nv12 => [(width, height), (pairs * 2, half), none],
            Self::I420 => [(width, height), (pairs, half), (pairs, half)],
            Self::Yuyv | Self::Uyvy => [(pairs * 4, height), none, none],
            Self::Bgrx => [(width * 4, height), none, none],
            Self::Rgb => [(width * 3, height), none, none],
            Self::Gray8 => [(width, height), none, none],
            Self::Gray16 => [(width * 2, height), none, none],
        }
        .into_iter()
        .filter(|&(bytes, _)| bytes > 0)
    }

    pub fn is_yuv(self) -> bool {
        matches!(self, Self::Nv12 | Self::Yuyv | Self::Uyvy | Self::I420)
    }
}

/// How YUV values become RGB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Colour {
    /// The shares of red and blue in luma.
    pub kr: f32,
    pub kb: f32,
    pub full_range: bool,
}

impl Colour {
    pub const BT601: Self = Self { kr: 0.299, kb: 0.114, full_range: false };
    #[cfg(test)]
    pub const BT709: Self = Self { kr: 0.2126, kb: 0.0722, full_range: false };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Plane {
    pub offset: usize,
    pub stride: usize,
}

/// A picture whose rows are known to lie inside its buffer. Clones share the buffer.
#[derive(Clone)]
pub struct Image {
    format: PixelFormat,
    size: Size,
    planes: [Plane; 3],
    pub colour: Colour,
    data: Arc<dyn AsRef<[u8]> + Send + Sync>,
}

impl Image {
    pub fn new(
        format: PixelFormat,
        size: Size,
        planes: [Plane; 3],
        data: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self { format, size, planes, colour: Colour::BT601, data: Arc::new(data) }.checked()
    }

    /// A picture whose rows and planes follow each other without padding.
    pub fn packed(format: PixelFormat, size: Size, data: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        let mut planes = [Plane::default(); 3];
        let mut offset = 0usize;
        for (plane, (stride, rows)) in planes.iter_mut().zip(format.extents(size)) {
            *plane = Plane { offset, stride };
            offset = offset.saturating_add(stride.saturating_mul(rows));
        }
        Self::new(format, size, planes, data)
    }

    fn checked(self) -> Result<Self> {
        let (size, length) = (self.size, self.bytes().len());
        if !size.is_valid() {
            return Err(failure!("a {size} picture is outside the limit of 1 to {} pixels a side", Size::MAX_SIDE));
        }
        for (plane, (bytes, rows)) in self.planes.iter().zip(self.format.extents(size)) {
            let end = plane.stride.saturating_mul(rows - 1).saturating_add(plane.offset).saturating_add(bytes);
            if plane.stride < bytes || end > length {
                return Err(failure!(
                    "a {size} {:?} frame with stride {} does not fit its buffer of {length} bytes; the frame was cut \
                     short, or the source announces the wrong size",
                    self.format,
                    plane.stride
                ));
            }
        }
        Ok(self)
    }

    pub fn format(&self) -> PixelFormat {
        self.format
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn planes(&self) -> &[Plane; 3] {
        &self.planes
    }

    pub fn bytes(&self) -> &[u8] {
        (*self.data).as_ref()
    }

    /// The buffer from the start of a row onwards.
    pub fn row(&self, plane: usize, y: usize) -> &[u8] {
        &self.bytes()[self.planes[plane].offset + y * self.planes[plane].stride..]
    }

    /// Some rows of the same buffer, read as `format`. In a planar format `first` must be even.
    pub fn rows(&self, first: u32, count: u32, format: PixelFormat) -> Result<Self> {
        let mut part = Self { format, size: Size::new(self.size.width, count), ..self.clone() };
        for (index, plane) in part.planes.iter_mut().enumerate() {
            plane.offset += plane.stride * (first as usize >> usize::from(index > 0));
        }
        part.checked()
    }

    /// Brings these rows of the first plane into the cache. A loop that does nothing else has many reads under way at
    /// once, where one that works on each pixel waits for them in turn.
    pub fn warm(&self, rows: impl Iterator<Item = usize>) {
        const CACHE_LINE: usize = 64;
        let (bytes, _) = self.format.extents(self.size).next().unwrap_or_default();
        let touch = |all, y| self.row(0, y)[..bytes].chunks(CACHE_LINE).fold(all, |all, line| all ^ line[0]);
        std::hint::black_box(rows.fold(0, touch));
    }

    /// Calls `visit` with the brightness, in the sensor's own units, of every `step`th pixel of row `y` in `columns`.
    pub fn levels(&self, y: usize, columns: std::ops::Range<usize>, step: usize, mut visit: impl FnMut(u16)) {
        let (row, columns) = (self.row(0, y), columns.step_by(step));
        let luma = |r: u8, g: u8, b: u8| (77 * u16::from(r) + 150 * u16::from(g) + 29 * u16::from(b) + 128) >> 8;
        match self.format {
            PixelFormat::Nv12 | PixelFormat::I420 | PixelFormat::Gray8 => columns.for_each(|x| visit(row[x].into())),
            PixelFormat::Yuyv => columns.for_each(|x| visit(row[2 * x].into())),
            PixelFormat::Uyvy => columns.for_each(|x| visit(row[2 * x + 1].into())),
            PixelFormat::Bgrx => columns.for_each(|x| visit(luma(row[4 * x + 2], row[4 * x + 1], row[4 * x]))),
            PixelFormat::Rgb => columns.for_each(|x| visit(luma(row[3 * x], row[3 * x + 1], row[3 * x + 2]))),
            PixelFormat::Gray16 => columns.for_each(|x| visit(u16::from_le_bytes([row[2 * x], row[2 * x + 1]]))),
        }
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?}", self.size, self.format)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_one_byte_short_is_refused_in_every_format() {
        for format in PixelFormat::ALL {
            let size = Size::new(641, 359);
            let length: usize = format.extents(size).map(|(bytes, rows)| bytes * rows).sum();
            assert!(Image::packed(format, size, vec![0; length]).is_ok());
            assert!(Image::packed(format, size, vec![0; length - 1]).unwrap_err().message.contains("cut short"));
        }
    }

    #[test]
    fn empty_and_oversized_pictures_are_refused() {
        for size in [Size::new(0, 10), Size::new(10, 0), Size::new(8193, 1), Size::new(u32::MAX, u32::MAX)] {
            assert!(Image::packed(PixelFormat::Rgb, size, vec![0; 30000]).unwrap_err().message.contains("limit"));
        }
    }
}
