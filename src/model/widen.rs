//! Turns an FP16 graph into an FP32 one. tract computes FP16 in software, hundreds of times slower, and the reference
//! must not share the engine's rounding.

use half::f16;
use tract_onnx::pb::{GraphProto, type_proto};

use super::graph::{Graph, for_each_tensor};
use crate::domain::DataType;

const FLOAT: i32 = 1;
const FLOAT16: i32 = 10;

impl Graph {
    /// Whether most of the weights are FP16.
    pub fn is_fp16(&self) -> bool {
        let constants =
            self.nodes().iter().flat_map(|node| &node.attribute).filter_map(|attribute| attribute.t.as_ref());
        let (mut narrow, mut wide) = (0i64, 0i64);
        for tensor in self.proto.initializer.iter().chain(constants) {
            let elements = tensor.dims.iter().fold(1i64, |all, &side| all.saturating_mul(side));
            match tensor.data_type {
                FLOAT16 => narrow += elements,
                FLOAT => wide += elements,
                _ => {}
            }
        }
        narrow > wide
    }

    pub fn widened(mut self) -> Self {
        let _ = for_each_tensor(&mut self.proto, &mut |tensor| {
            if tensor.data_type == FLOAT16 {
                let mut values = DataType::Fp16.decode(&tensor.raw_data);
                values.extend(tensor.int32_data.drain(..).map(|bits| f16::from_bits(bits as u16).to_f32()));
                (tensor.raw_data, tensor.data_type) = (DataType::Fp32.encode(&values), FLOAT);
            }
            Ok(())
        });
        widen_types(&mut self.proto);
        self
    }
}

fn widen_types(graph: &mut GraphProto) {
    let values = graph.input.iter_mut().chain(&mut graph.output).chain(&mut graph.value_info);
    for type_proto::Value::TensorType(tensor) in values.filter_map(|value| value.r#type.as_mut()?.value.as_mut()) {
        if tensor.elem_type == FLOAT16 {
            tensor.elem_type = FLOAT;
        }
    }
    for attribute in graph.node.iter_mut().flat_map(|node| &mut node.attribute) {
        if matches!(&*attribute.name, "to" | "dtype") && attribute.i == i64::from(FLOAT16) {
            attribute.i = FLOAT.into();
        }
        attribute.g.iter_mut().chain(&mut attribute.graphs).for_each(widen_types);
    }
}
