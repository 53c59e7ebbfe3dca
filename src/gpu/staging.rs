//! Packs images for upload. Only the rows that the kernel will read are copied: reducing 1080 rows to 360 reads a
//! third of them, and on a Jetson every byte copied is CPU time.

use super::params::{Header, ImageParams};
use crate::domain::{PixelFormat, Size};
use crate::netspec::{SampledImage, SampledImages};

/// A row whose bilinear weight is under this is left out, and its neighbour is read in its place.
const NEGLIGIBLE: f32 = 1.0 / 1024.0;
/// Packed rows start at multiples of this, which is a cache line.
const ROW_ALIGNMENT: usize = 64;
/// The pixels start at a multiple of this, as CUDA's own allocations do.
const PIXELS_ALIGNMENT: usize = 256;

/// What the packing of one image depends on.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    format: PixelFormat,
    size: Size,
    grey: bool,
    to_sensor: [[f32; 3]; 3],
}

impl Shape {
    fn of(source: &SampledImage) -> Self {
        Self {
            format: source.image.format(),
            size: source.image.size(),
            grey: source.conversion.is_grey(),
            to_sensor: source.to_sensor,
        }
    }

    fn of_both(images: &SampledImages) -> [Option<Self>; 2] {
        images.each_ref().map(|image| image.as_ref().map(Self::of))
    }

    /// The image's rows that bilinear sampling touches, ascending and never empty.
    fn rows_read(&self, tensor_height: u32) -> Vec<u16> {
        let [_, to_y, to_w] = self.to_sensor;
        let height = self.size.height;
        let turned_or_warped = to_y[0] != 0.0 || to_w[0] != 0.0 || to_w[1] != 0.0;
        if turned_or_warped {
            return (0..height as u16).collect();
        }
        let mut rows = Vec::new();
        for y in 0..tensor_height {
            let position = (to_y[1] * (y as f32 + 0.5) + to_y[2]) / to_w[2];
            if (0.0..height as f32).contains(&position) {
                let position = (position - 0.5).max(0.0);
                for row in [position + NEGLIGIBLE, position + 1.0 - NEGLIGIBLE] {
                    rows.push((row as u32).min(height - 1) as u16);
                }
            }
        }
        rows.sort_unstable();
        rows.dedup();
        if rows.is_empty() { vec![0] } else { rows }
    }
}

struct PackedPlane {
    /// From the start of the pixels.
    offset: usize,
    stride: usize,
    row_bytes: usize,
    /// The image's rows, in the order in which they are packed.
    rows: Vec<u16>,
    /// Where the plane's row table starts among the row tables.
    row_table: u32,
}

/// Where everything goes in the upload buffer: the header, the row tables, then the pixels.
pub struct Packing {
    shapes: [Option<Shape>; 2],
    /// The planes of each image.
    planes: [Vec<PackedPlane>; 2],
    /// For each row of each plane, the packed row to read.
    row_tables: Vec<u16>,
    /// The bytes before the pixels.
    pub pixels_start: usize,
    /// The bytes in all.
    pub length: usize,
}

impl Packing {
    pub fn new(images: &SampledImages, tensor_height: u32) -> Self {
        let shapes = Shape::of_both(images);
        let mut planes = [Vec::new(), Vec::new()];
        let mut row_tables = Vec::new();
        let mut offset = 0;
        for (shape, planes) in shapes.iter().zip(&mut planes) {
            let Some(shape) = shape else { continue };
            let luma_rows = shape.rows_read(tensor_height);
            let mut chroma_rows: Vec<u16> = luma_rows.iter().map(|row| row / 2).collect();
            chroma_rows.dedup();
            let plane_count = if shape.grey { 1 } else { 3 };
            for (index, (row_bytes, height)) in shape.format.extents(shape.size).take(plane_count).enumerate() {
                let rows = if index == 0 { luma_rows.clone() } else { chroma_rows.clone() };
                let row_table = row_tables.len() as u32;
                // The two chroma planes share one table.
                if index < 2 {
                    row_tables.extend((0..height as u16).map(|row| nearest(&rows, row)));
                }
                let stride = row_bytes.next_multiple_of(ROW_ALIGNMENT);
                let bytes = stride * rows.len();
                planes.push(PackedPlane { offset, stride, row_bytes, rows, row_table });
                offset += bytes;
            }
        }
        let pixels_start = (size_of::<Header>() + size_of_val(&row_tables[..])).next_multiple_of(PIXELS_ALIGNMENT);
        Self { shapes, planes, row_tables, pixels_start, length: pixels_start + offset }
    }

    pub fn suits(&self, images: &SampledImages) -> bool {
        self.shapes == Shape::of_both(images)
    }

    /// Writes a run into the first [`Self::length`] bytes of `buffer`. The packing must suit `images`.
    pub fn pack(&self, images: &SampledImages, min_score: f32, buffer: &mut [u8]) {
        let mut header = Header { min_score, ..Header::default() };
        for (position, source) in images.iter().enumerate() {
            let Some(source) = source else { continue };
            let mut params = ImageParams::new(source);
            for (index, plane) in self.planes[position].iter().enumerate() {
                let start = self.pixels_start + plane.offset;
                params.plane[index] = start as u32;
                params.stride[index] = plane.stride as u32;
                match index {
                    0 => params.luma_rows = plane.row_table,
                    1 => params.chroma_rows = plane.row_table,
                    _ => {}
                }
                for (&row, packed) in plane.rows.iter().zip(buffer[start..].chunks_mut(plane.stride)) {
                    let pixels = &source.image.row(index, row.into())[..plane.row_bytes];
                    packed[..plane.row_bytes].copy_from_slice(pixels);
                }
            }
            header.images[position] = params;
        }
        let row_tables: &[u8] = bytemuck::cast_slice(&self.row_tables);
        let (start, rest) = buffer.split_at_mut(size_of::<Header>());
        start.copy_from_slice(bytemuck::bytes_of(&header));
        rest[..row_tables.len()].copy_from_slice(row_tables);
    }
}

/// The position in `rows` of the row nearest to `row`.
fn nearest(rows: &[u16], row: u16) -> u16 {
    let after = rows.partition_point(|&other| other < row).min(rows.len() - 1);
    let before = after.saturating_sub(1);
    let position = if rows[before].abs_diff(row) <= rows[after].abs_diff(row) { before } else { after };
    position as u16
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Image;
    use crate::netspec::Conversion;

    fn full_hd(to_sensor: [[f32; 3]; 3], conversion: Conversion) -> SampledImage {
        let bytes: Vec<u8> = (0..1620).flat_map(|row| [(row % 251) as u8; 1920]).collect();
        let image = Image::packed(PixelFormat::Nv12, Size::new(1920, 1080), bytes).unwrap();
        SampledImage { image, to_sensor, conversion }
    }

    #[test]
    fn a_threefold_reduction_copies_a_third_of_the_luma() {
        let reduction = [[3.0, 0.0, 0.0], [0.0, 3.0, -420.0], [0.0, 0.0, 1.0]];
        let images = [Some(full_hd(reduction, Conversion::None)), None];
        let packing = Packing::new(&images, 640);
        assert_eq!(packing.length - packing.pixels_start, 1920 * (360 + 360));

        let mut buffer = vec![0; packing.length];
        packing.pack(&images, 0.25, &mut buffer);
        for row in (1..1080).step_by(3) {
            let packed = usize::from(packing.row_tables[row]);
            assert_eq!(buffer[packing.pixels_start + packed * 1920], (row % 251) as u8);
            let packed = 360 + usize::from(packing.row_tables[1080 + row / 2]);
            assert_eq!(buffer[packing.pixels_start + packed * 1920 + 1919], ((1080 + row / 2) % 251) as u8);
        }
    }

    #[test]
    fn a_warp_copies_every_row_and_grey_copies_no_chroma() {
        let warp = [[3.0, 0.1, 0.0], [-0.1, 3.0, 0.0], [0.0, 0.0, 1.0]];
        let image = full_hd(warp, Conversion::Grey { gain: 1.0, bias: 0.0 });
        let packing = Packing::new(&[None, Some(image)], 640);
        assert_eq!(packing.length - packing.pixels_start, 1920 * 1080);
    }
}
