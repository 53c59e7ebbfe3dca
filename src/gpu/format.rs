//! Where the elements of an engine's tensor lie in memory.
//!
//! Tensor cores read and write maps with the channels last. An engine that may do so at its ends too needs no layers
//! that only copy, and the kernels then follow its order.

use crate::domain::{Tensor, TensorInfo};
use crate::netspec::{Columns, OutputLayout};

/// The order of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// As its shape says.
    Linear,
    /// A 1xCxHxW map, pixel by pixel, with each pixel's channels padded to a multiple of this.
    ChannelsLast(usize),
}

/// An input or output, as the engine itself describes it.
#[derive(Clone, Debug)]
pub struct EngineTensor {
    pub info: TensorInfo,
    /// If the channels are last.
    packed: Option<Packed>,
}

#[derive(Clone, Copy, Debug)]
struct Packed {
    pixels: usize,
    /// The elements from one pixel to the next.
    pixel_step: usize,
}

impl Packed {
    /// Where the element is that the shape puts at `index`. It translates a step between elements just as well.
    fn place(self, index: usize) -> usize {
        index / self.pixels + index % self.pixels * self.pixel_step
    }
}

impl EngineTensor {
    /// `None` if a tensor of that shape cannot have the format.
    pub fn new(info: TensorInfo, format: Format) -> Option<Self> {
        let packed = match (format, &info.shape[..]) {
            (Format::Linear, _) => None,
            (Format::ChannelsLast(multiple), &[1, channels, height, width]) if height * width > 0 => {
                Some(Packed { pixels: height * width, pixel_step: channels.next_multiple_of(multiple) })
            }
            (Format::ChannelsLast(_), _) => return None,
        };
        Some(Self { info, packed })
    }

    /// The elements from one pixel to the next, if the channels are last.
    pub fn pixel_step(&self) -> Option<usize> {
        self.packed.map(|packed| packed.pixel_step)
    }

    /// With the padding.
    pub fn bytes(&self) -> usize {
        self.stored_elements() * self.info.data_type.bytes()
    }

    fn stored_elements(&self) -> usize {
        self.packed.map_or(self.info.elements(), |packed| packed.pixels * packed.pixel_step)
    }

    fn place(&self, index: usize) -> usize {
        self.packed.map_or(index, |packed| packed.place(index))
    }

    /// `values` are in the shape's order. What they do not fill is zero.
    pub fn encode(&self, values: impl Iterator<Item = f32>) -> Vec<u8> {
        let mut stored = vec![0.0; self.stored_elements()];
        for (index, value) in values.take(self.info.elements()).enumerate() {
            stored[self.place(index)] = value;
        }
        self.info.data_type.encode(&stored)
    }

    /// The values in the shape's order.
    pub fn decode(&self, bytes: &[u8]) -> Tensor {
        let stored = self.info.data_type.decode(bytes);
        (0..self.info.elements()).map(|index| stored[self.place(index)]).collect()
    }

    /// The same columns, by where they are stored. They must pass [`Self::can_translate`].
    pub fn translate(&self, columns: Columns) -> Columns {
        let place = |index: u32| self.place(index as usize) as u32;
        let Columns { tensor, first, outer, inner, column } = columns;
        Columns { tensor, first: place(first), outer: place(outer), inner: place(inner), column: place(column) }
    }

    /// Whether the steps of those columns never run off the last pixel of one channel into the next channel.
    pub fn can_translate(&self, columns: Columns, layout: &OutputLayout) -> bool {
        let Some(Packed { pixels, .. }) = self.packed else { return true };
        let in_pixels = |step: u32, count: u32| step as usize % pixels * count as usize;
        let last_row = layout.rows.saturating_sub(1);
        let last_pixel = in_pixels(columns.first, 1)
            + in_pixels(columns.outer, last_row / layout.inner_rows.max(1))
            + in_pixels(columns.inner, last_row.min(layout.inner_rows.saturating_sub(1)));
        last_pixel < pixels && in_pixels(columns.column, 1) == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::DataType;

    /// Two anchors of five channels each, on three by two cells.
    fn map(format: Format) -> EngineTensor {
        let info = TensorInfo { name: "map".into(), data_type: DataType::Fp32, shape: vec![1, 10, 2, 3] };
        EngineTensor::new(info, format).unwrap()
    }

    #[test]
    fn a_packed_map_has_each_pixels_channels_together_and_reads_back_whole() {
        let values: Vec<f32> = (1..=60).map(|value| value as f32).collect();
        let packed = map(Format::ChannelsLast(8));
        let bytes = packed.encode(values.iter().copied());
        assert_eq!(bytes.len(), 6 * 16 * 4);
        assert_eq!(DataType::Fp32.decode(&bytes)[8..18], [49.0, 55.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 2.0, 8.0]);
        assert_eq!(packed.decode(&bytes), values);
    }

    #[test]
    fn translated_columns_reach_the_same_values() {
        let packed = map(Format::ChannelsLast(8));
        let stored = DataType::Fp32.decode(&packed.encode((0..60).map(|index| index as f32)));
        let layout = OutputLayout { rows: 12, inner_rows: 6, ..OutputLayout::default() };
        let columns = Columns { tensor: 0, first: 6, outer: 30, inner: 1, column: 6 };
        assert!(packed.can_translate(columns, &layout));
        let index = |at: Columns, row: u32, column: u32| {
            at.first + row / 6 * at.outer + row % 6 * at.inner + column * at.column
        };
        for row in 0..12 {
            for column in 0..4 {
                let value = stored[index(packed.translate(columns), row, column) as usize];
                assert_eq!(value, index(columns, row, column) as f32);
            }
        }
        assert!(!packed.can_translate(Columns { first: 1, ..columns }, &layout));
        assert!(!packed.can_translate(Columns { column: 1, ..columns }, &layout));
        assert!(map(Format::Linear).can_translate(Columns { column: 1, ..columns }, &layout));
    }
}
