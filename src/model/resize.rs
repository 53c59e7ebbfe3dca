//! Gives a graph that was exported at one size another.
//!
//! Convolutions take any size. Only the shapes that an exporter has stored for a Reshape or a Resize stand in the way.

use std::collections::HashSet;

use tract_onnx::pb::TensorProto;

use super::graph::Graph;
use super::onnx::element::INT64;
use crate::domain::Size;

/// How many times a backbone halves its input, at most.
const MAX_HALVINGS: u32 = 7;

impl Graph {
    /// The graph with its stored shapes changed from those for an input of `from` to those for one of `to`.
    pub fn resized(mut self, from: Size, to: Size) -> Self {
        let shapes = self.stored_shapes();
        for tensor in self.proto.initializer.iter_mut().filter(|tensor| shapes.contains(&tensor.name)) {
            resize_shape(tensor, from, to);
        }
        let gives_a_shape = |outputs: &[String]| outputs.iter().any(|output| shapes.contains(output));
        for node in self.proto.node.iter_mut().filter(|node| gives_a_shape(&node.output)) {
            for tensor in node.attribute.iter_mut().filter_map(|attribute| attribute.t.as_mut()) {
                resize_shape(tensor, from, to);
            }
        }
        self
    }

    /// The stored tensors that give the last axes of a Reshape's or a Resize's result.
    fn stored_shapes(&self) -> HashSet<String> {
        let mut shapes = HashSet::new();
        for node in self.nodes() {
            let mut shape = match &*node.op_type {
                "Reshape" => node.input.get(1),
                "Resize" => node.input.get(3),
                _ => None,
            };
            while let Some(earlier) = shape.and_then(|shape| self.producer(shape))
                && matches!(&*earlier.op_type, "Concat" | "Cast" | "Identity")
            {
                shape = earlier.input.last();
            }
            shapes.extend(shape.filter(|shape| self.is_stored(shape)).cloned());
        }
        shapes
    }
}

fn resize_shape(tensor: &mut TensorProto, from: Size, to: Size) {
    if tensor.data_type != INT64 {
        return;
    }
    let raw = std::mem::take(&mut tensor.raw_data);
    let (words, _) = raw.as_chunks();
    tensor.int64_data.extend(words.iter().map(|&word| i64::from_le_bytes(word)));
    resize_axes(&mut tensor.int64_data, from, to);
}

/// A map's cells are its last axes: its height and width, or their product. A channel count that happens to equal one
/// of those comes earlier, and is left alone.
fn resize_axes(shape: &mut [i64], from: Size, to: Size) {
    for halvings in 0..=MAX_HALVINGS {
        let grid = |size: Size| [size.height, size.width].map(|side| i64::from(side.div_ceil(1 << halvings)));
        let [old_height, old_width] = grid(from);
        let [new_height, new_width] = grid(to);
        match shape {
            [.., height, width] if [*height, *width] == [old_height, old_width] => {
                *height = new_height;
                *width = new_width;
                return;
            }
            [.., cells] if *cells == old_height * old_width => {
                *cells = new_height * new_width;
                return;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shapes_cells_change() {
        let resized = |mut shape: Vec<i64>| {
            resize_axes(&mut shape, Size::new(512, 512), Size::new(512, 288));
            shape
        };
        assert_eq!(resized(vec![1, 64, 64, 64]), [1, 64, 36, 64]);
        assert_eq!(resized(vec![1, 2, 256, 256]), [1, 2, 144, 256]);
        assert_eq!(resized(vec![1, 2, 128, 1024]), [1, 2, 128, 576]);
        assert_eq!(resized(vec![1, 256, -1]), [1, 256, -1]);
    }
}
