//! Pixels in the camera's own format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Size;
use crate::error::{Result, failure};

/// How pixels are laid out in memory. The numbers are shared with the CUDA kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
        let width = size.width as usize;
        let height = size.height as usize;
        let half_width = width.div_ceil(2);
        let half_height = height.div_ceil(2);
        let none = (0, 0);
        let planes = match self {
            Self::Nv12 => [(width, height), (half_width * 2, half_height), none],
            Self::I420 => [(width, height), (half_width, half_height), (half_width, half_height)],
            Self::Yuyv | Self::Uyvy => [(half_width * 4, height), none, none],
            Self::Bgrx => [(width * 4, height), none, none],
            Self::Rgb => [(width * 3, height), none, none],
            Self::Gray8 => [(width, height), none, none],
            Self::Gray16 => [(width * 2, height), none, none],
        };
        planes.into_iter().filter(|&(bytes, _)| bytes > 0)
    }

    pub fn is_yuv(self) -> bool {
        matches!(self, Self::Nv12 | Self::Yuyv | Self::Uyvy | Self::I420)
    }
}

/// How YUV values become RGB.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Colour {
    /// The share of red in luma.
    pub kr: f32,
    /// The share of blue in luma.
    pub kb: f32,
    /// Whether luma runs from 0 to 255, and not from 16 to 235.
    pub full_range: bool,
}

impl Colour {
    pub const BT601: Self = Self { kr: 0.299, kb: 0.114, full_range: false };
    #[cfg(test)]
    pub const BT709: Self = Self { kr: 0.2126, kb: 0.0722, full_range: false };
}

/// Where one plane lies in an image's buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plane {
    /// In bytes, from the start of the buffer to the first row.
    pub offset: usize,
    /// In bytes, from the start of one row to the start of the next.
    pub stride: usize,
}

/// An image whose rows are known to lie inside its buffer. Clones share the buffer.
#[derive(Clone)]
pub struct Image {
    format: PixelFormat,
    size: Size,
    planes: [Plane; 3],
    pub colour: Colour,
    data: Arc<dyn AsRef<[u8]> + Send + Sync>,
}

impl Image {
    /// Fails if the size is outside the limits, or a row lies outside `data`. Unused planes are ignored.
    pub fn new(
        format: PixelFormat,
        size: Size,
        planes: [Plane; 3],
        data: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self { format, size, planes, colour: Colour::BT601, data: Arc::new(data) }.checked()
    }

    /// An image whose rows and planes follow each other without padding.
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
        let size = self.size;
        let length = self.bytes().len();
        if !size.is_valid() {
            return Err(failure!("a {size} picture is outside the limit of 1 to {} pixels a side", Size::MAX_SIDE));
        }
        for (plane, (bytes, rows)) in self.planes.iter().zip(self.format.extents(size)) {
            let last_row = plane.stride.saturating_mul(rows - 1).saturating_add(plane.offset);
            let end = last_row.saturating_add(bytes);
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

    /// The same image in memory of its own, which lets go of the camera's buffer.
    pub fn copied(&self) -> Self {
        Self { data: Arc::new(self.bytes().to_vec()), ..self.clone() }
    }

    /// The buffer from the start of a row onwards.
    pub fn row(&self, plane: usize, y: usize) -> &[u8] {
        let Plane { offset, stride } = self.planes[plane];
        &self.bytes()[offset + y * stride..]
    }

    /// Some rows of the same buffer, read as `format`. In a planar format `first` must be even.
    pub fn rows(&self, first: u32, count: u32, format: PixelFormat) -> Result<Self> {
        let mut part = Self { format, size: Size::new(self.size.width, count), ..self.clone() };
        for (index, plane) in part.planes.iter_mut().enumerate() {
            // The planes after the first hold chroma, at half the height.
            let first_row = if index == 0 { first } else { first / 2 };
            plane.offset += plane.stride * first_row as usize;
        }
        part.checked()
    }

    /// The part between the left, top, right and bottom edges. It shares the buffer, unless it begins in the middle
    /// of a YUYV or UYVY pair. After an odd left or top edge brightness is exact, and colour is within one pixel.
    pub fn cropped(&self, edges: [u32; 4]) -> Result<Self> {
        let [left, top, right, bottom] = edges;
        if left >= right || top >= bottom || right > self.size.width || bottom > self.size.height {
            return Err(failure!("{edges:?} is no part of a {} picture", self.size));
        }
        let mut part = Self { size: Size::new(right - left, bottom - top), ..self.clone() };
        let left = left as usize;
        let top = top as usize;
        let skipped_bytes = match self.format {
            PixelFormat::Nv12 => [left, left / 2 * 2, 0],
            PixelFormat::I420 => [left, left / 2, left / 2],
            PixelFormat::Yuyv | PixelFormat::Uyvy => [left / 2 * 4, 0, 0],
            PixelFormat::Bgrx => [left * 4, 0, 0],
            PixelFormat::Rgb => [left * 3, 0, 0],
            PixelFormat::Gray8 => [left, 0, 0],
            PixelFormat::Gray16 => [left * 2, 0, 0],
        };
        let skipped_rows = [top, top / 2, top / 2];
        for (index, plane) in part.planes.iter_mut().enumerate() {
            plane.offset += skipped_rows[index] * plane.stride + skipped_bytes[index];
        }
        match self.format {
            PixelFormat::Yuyv if left % 2 == 1 => part.without_first_luma(0),
            PixelFormat::Uyvy if left % 2 == 1 => part.without_first_luma(1),
            _ => part.checked(),
        }
    }

    /// A copy of packed pairs in which each pixel has the luma of the next, which must be in the buffer. `luma_byte`
    /// says which of a pixel's two bytes that is.
    fn without_first_luma(&self, luma_byte: usize) -> Result<Self> {
        let (row_bytes, rows) = self.format.extents(self.size).next().unwrap_or_default();
        let mut bytes = vec![0; row_bytes * rows];
        for (y, copy) in bytes.chunks_mut(row_bytes).enumerate() {
            let row = self.row(0, y);
            copy.copy_from_slice(&row[..row_bytes]);
            for x in 0..self.size.width as usize {
                copy[2 * x + luma_byte] = row[2 * (x + 1) + luma_byte];
            }
        }
        Ok(Self { colour: self.colour, ..Self::packed(self.format, self.size, bytes)? })
    }

    /// Brings these rows of the first plane into the cache. A loop that does nothing else has many reads under way at
    /// once, where one that works on each pixel waits for them in turn.
    pub fn warm(&self, rows: impl Iterator<Item = usize>) {
        const CACHE_LINE: usize = 64;
        let (bytes, _) = self.format.extents(self.size).next().unwrap_or_default();
        let mut checksum = 0;
        for y in rows {
            for line in self.row(0, y)[..bytes].chunks(CACHE_LINE) {
                checksum ^= line[0];
            }
        }
        // Without a use for the bytes, the compiler would leave out the reads.
        std::hint::black_box(checksum);
    }

    /// Calls `visit` with the brightness, in the sensor's own units, of every `step`th pixel of row `y` in `columns`.
    pub fn levels(&self, y: usize, columns: std::ops::Range<usize>, step: usize, visit: impl FnMut(u16)) {
        let row = self.row(0, y);
        let columns = columns.step_by(step);
        // Each format gets a loop of its own, so that the format is not tested at every pixel.
        match self.format {
            PixelFormat::Nv12 | PixelFormat::I420 | PixelFormat::Gray8 => visit_all(columns, visit, |x| row[x].into()),
            PixelFormat::Yuyv => visit_all(columns, visit, |x| row[2 * x].into()),
            PixelFormat::Uyvy => visit_all(columns, visit, |x| row[2 * x + 1].into()),
            PixelFormat::Bgrx => visit_all(columns, visit, |x| luma(row[4 * x + 2], row[4 * x + 1], row[4 * x])),
            PixelFormat::Rgb => visit_all(columns, visit, |x| luma(row[3 * x], row[3 * x + 1], row[3 * x + 2])),
            PixelFormat::Gray16 => visit_all(columns, visit, |x| u16::from_le_bytes([row[2 * x], row[2 * x + 1]])),
        }
    }
}

fn visit_all(columns: impl Iterator<Item = usize>, mut visit: impl FnMut(u16), level_at: impl Fn(usize) -> u16) {
    for x in columns {
        visit(level_at(x));
    }
}

/// With the weights of BT.601 in 256ths, rounded to the nearest level.
fn luma(red: u8, green: u8, blue: u8) -> u16 {
    (77 * u16::from(red) + 150 * u16::from(green) + 29 * u16::from(blue) + 128) >> 8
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
    fn every_crop_of_every_format_has_the_right_pixels_and_copies_only_a_split_pair() {
        let levels = |image: &Image, y: u32, columns: std::ops::Range<u32>| {
            let mut levels = Vec::new();
            image.levels(y as usize, columns.start as usize..columns.end as usize, 1, |level| levels.push(level));
            levels
        };
        for format in PixelFormat::ALL {
            for side in [5, 6] {
                let size = Size::new(side, side);
                let length: usize = format.extents(size).map(|(bytes, rows)| bytes * rows).sum();
                let image = Image::packed(format, size, Vec::from_iter(0..length as u8)).unwrap();
                for number in 0..7u32.pow(4) {
                    let edges = [0, 1, 2, 3].map(|digit| number / 7u32.pow(digit) % 7);
                    let [left, top, right, bottom] = edges;
                    if left >= right || top >= bottom || right > side || bottom > side {
                        assert!(image.cropped(edges).is_err());
                        continue;
                    }
                    let part = image.cropped(edges).unwrap();
                    for y in top..bottom {
                        assert_eq!(levels(&part, y - top, 0..right - left), levels(&image, y, left..right));
                    }
                    let splits_pair = left % 2 == 1 && matches!(format, PixelFormat::Yuyv | PixelFormat::Uyvy);
                    assert_eq!(std::ptr::eq(part.bytes(), image.bytes()), !splits_pair);
                }
            }
        }
    }

    #[test]
    fn empty_and_oversized_images_are_refused() {
        for size in [Size::new(0, 10), Size::new(10, 0), Size::new(8193, 1), Size::new(u32::MAX, u32::MAX)] {
            assert!(Image::packed(PixelFormat::Rgb, size, vec![0; 30000]).unwrap_err().message.contains("limit"));
        }
    }
}
