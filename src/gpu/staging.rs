//! Packs pictures for upload. Only the rows that the kernel will read are copied: reducing 1080 rows to 360 reads a
//! third of them, and on a Jetson every byte copied is CPU time.

use super::params::{Header, Sources, View};
use super::rows::{ALIGNMENT, Rows};
use crate::domain::{PixelFormat, Size};

/// A row whose bilinear weight is under this is left out, and its neighbour is read in its place.
const NEGLIGIBLE: f32 = 1.0 / 1024.0;
/// Threads share the copying in pieces of about this many bytes.
const PIECE: usize = 64 << 10;

/// What the layout of one picture depends on.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    format: PixelFormat,
    size: Size,
    grey: bool,
    to_source: [f32; 9],
}

fn shapes(sources: &Sources) -> [Option<Shape>; 2] {
    sources.map(|source| {
        let source = source?;
        let (format, size) = (source.image.format(), source.image.size());
        Some(Shape { format, size, grey: source.view.grey != 0, to_source: source.view.to_source })
    })
}

struct PackedPlane {
    offset: usize,
    stride: usize,
    row_bytes: usize,
    /// The source rows, in the order they are packed.
    rows: Vec<u16>,
}

#[derive(Default)]
struct PackedPicture {
    planes: Vec<PackedPlane>,
    /// Where the luma and the chroma table start among the row tables.
    tables: [u32; 2],
}

/// Where everything goes in the upload buffer: the header, the row tables, then the pixels.
pub struct Layout {
    shapes: [Option<Shape>; 2],
    pictures: [PackedPicture; 2],
    /// For each source row, the packed row to read.
    row_tables: Vec<u16>,
    pub pixels_start: usize,
    pub length: usize,
}

impl Layout {
    pub fn new(sources: &Sources, tensor_height: u32) -> Self {
        let shapes = shapes(sources);
        let (mut row_tables, mut offset) = (Vec::new(), 0);
        let pictures = shapes.map(|shape| {
            let Some(shape) = shape else { return PackedPicture::default() };
            let luma = rows_read(&shape, tensor_height);
            let mut chroma: Vec<u16> = luma.iter().map(|row| row / 2).collect();
            chroma.dedup();
            let mut picture = PackedPicture::default();
            let planes = shape.format.extents(shape.size).take(if shape.grey { 1 } else { 3 });
            for (index, (row_bytes, height)) in planes.enumerate() {
                let rows = if index == 0 { luma.clone() } else { chroma.clone() };
                if let Some(start) = picture.tables.get_mut(index) {
                    *start = row_tables.len() as u32;
                    row_tables.extend((0..height as u16).map(|row| nearest(&rows, row)));
                }
                let stride = row_bytes.next_multiple_of(ALIGNMENT);
                let bytes = stride * rows.len();
                picture.planes.push(PackedPlane { offset, stride, row_bytes, rows });
                offset += bytes;
            }
            picture
        });
        let pixels_start = (size_of::<Header>() + 2 * row_tables.len()).next_multiple_of(256);
        Self { shapes, pictures, row_tables, pixels_start, length: pixels_start + offset }
    }

    pub fn suits(&self, sources: &Sources) -> bool {
        self.shapes == shapes(sources)
    }

    /// Writes a run's header, and returns the pieces of its pixels to copy. The layout must suit `sources`.
    pub fn pack<'a>(
        &'a self,
        sources: &'a Sources,
        min_score: f32,
        buffer: &'a mut [u8],
    ) -> impl Iterator<Item = Rows<'a>> + Send {
        let (head, mut pixels) = buffer.split_at_mut(self.pixels_start);
        let mut header = Header { min_score, ..Header::default() };
        for ((source, picture), view) in sources.iter().zip(&self.pictures).zip(&mut header.views) {
            let Some(source) = source else { continue };
            let (format, Size { width, height }) = (source.image.format() as u32, source.image.size());
            let [luma_rows, chroma_rows] = picture.tables;
            *view = View { format, width, height, luma_rows, chroma_rows, ..source.view };
            for (index, plane) in picture.planes.iter().enumerate() {
                (view.plane[index], view.stride[index]) = (plane.offset as u32, plane.stride as u32);
            }
        }
        let (start, tables) = head.split_at_mut(size_of::<Header>());
        start.copy_from_slice(bytemuck::bytes_of(&header));
        tables[..2 * self.row_tables.len()].copy_from_slice(bytemuck::cast_slice(&self.row_tables));

        let pictures =
            sources.iter().zip(&self.pictures).filter_map(|(source, picture)| Some((source.as_ref()?.image, picture)));
        let planes =
            pictures.flat_map(|(image, picture)| picture.planes.iter().enumerate().map(move |plane| (image, plane)));
        planes.flat_map(move |(image, (index, plane))| {
            let room = pixels.split_off_mut(..plane.stride * plane.rows.len()).unwrap_or_default();
            let (from, stride, count) =
                (image.row(index, 0), image.planes()[index].stride, PIECE.div_ceil(plane.stride));
            let piece = move |(rows, to)| Rows { from, stride, rows, row_bytes: plane.row_bytes, to };
            plane.rows.chunks(count).zip(room.chunks_mut(count * plane.stride)).map(piece)
        })
    }
}

/// The source rows that bilinear sampling touches, ascending and never empty.
fn rows_read(shape: &Shape, tensor_height: u32) -> Vec<u16> {
    let (m, height) = (&shape.to_source, shape.size.height);
    if m[3] != 0.0 || m[6] != 0.0 || m[7] != 0.0 {
        return (0..height as u16).collect();
    }
    let mut rows = Vec::new();
    for y in 0..tensor_height {
        let source = (m[4] * (y as f32 + 0.5) + m[5]) / m[8];
        if (0.0..height as f32).contains(&source) {
            let source = (source - 0.5).max(0.0);
            rows.extend(
                [source + NEGLIGIBLE, source + 1.0 - NEGLIGIBLE].map(|row| (row as u32).min(height - 1) as u16),
            );
        }
    }
    rows.sort_unstable();
    rows.dedup();
    if rows.is_empty() { vec![0] } else { rows }
}

/// The position in `rows` of the row nearest to `row`.
fn nearest(rows: &[u16], row: u16) -> u16 {
    let after = rows.partition_point(|&other| other < row).min(rows.len() - 1);
    let before = after.saturating_sub(1);
    (if rows[before].abs_diff(row) <= rows[after].abs_diff(row) { before } else { after }) as u16
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Image;
    use crate::gpu::Source;

    fn full_hd() -> Image {
        let rows = (0..1620).flat_map(|row| [(row % 251) as u8; 1920]);
        Image::packed(PixelFormat::Nv12, Size::new(1920, 1080), rows.collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_threefold_reduction_copies_a_third_of_the_luma() {
        let image = full_hd();
        let view = View::new([3.0, 0.0, 0.0, 0.0, 3.0, -420.0, 0.0, 0.0, 1.0]);
        let sources = [Some(Source { image: &image, view }), None];
        let layout = Layout::new(&sources, 640);
        assert_eq!(layout.length - layout.pixels_start, 1920 * (360 + 360));

        let mut buffer = vec![0; layout.length];
        layout.pack(&sources, 0.25, &mut buffer).for_each(Rows::copy);
        for row in (1..1080).step_by(3) {
            let packed = usize::from(layout.row_tables[row]);
            assert_eq!(buffer[layout.pixels_start + packed * 1920], (row % 251) as u8);
            let packed = 360 + usize::from(layout.row_tables[1080 + row / 2]);
            assert_eq!(buffer[layout.pixels_start + packed * 1920 + 1919], ((1080 + row / 2) % 251) as u8);
        }
    }

    #[test]
    fn a_warp_copies_every_row_and_grey_copies_no_chroma() {
        let image = full_hd();
        let view = View { grey: 1, ..View::new([3.0, 0.1, 0.0, -0.1, 3.0, 0.0, 0.0, 0.0, 1.0]) };
        let layout = Layout::new(&[None, Some(Source { image: &image, view })], 640);
        assert_eq!(layout.length - layout.pixels_start, 1920 * 1080);
    }
}
