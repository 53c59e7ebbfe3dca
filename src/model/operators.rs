//! Facts about ONNX operators: which ones TensorRT's parser knows, and what type each gives.

use std::collections::HashMap;

use super::Graph;

pub const UINT8: i32 = 2;
pub const INT32: i32 = 6;
pub const INT64: i32 = 7;
const BOOL: i32 = 9;

/// The standard operators that the parser of TensorRT 8.5 imports.
const IN_8_5: &str = "Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast \
    Ceil Celu Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace DequantizeLinear Div \
    Dropout Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather GatherElements GatherND Gemm \
    GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample HardSigmoid HardSwish Identity If \
    ImageScaler InstanceNormalization IsNaN LRN LSTM LeakyRelu Less LessOrEqual Log LogSoftmax Loop LpNormalization \
    LpPool MatMul Max MaxPool Mean MeanVarianceNormalization Min Mod Mul Neg NonMaxSuppression NonZero Not OneHot Or \
    PRelu Pad ParametricSoftplus Pow QuantizeLinear RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike \
    Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum \
    ReduceSumSquare Relu Reshape Resize ReverseSequence RoiAlign Round ScaledTanh Scan Scatter ScatterElements ScatterND \
    Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum \
    Tan Tanh ThresholdedRelu Tile TopK Transpose Trilu Unsqueeze Upsample Where Xor";

/// The first TensorRT release that imports `operator`, as far as releases up to 10.1 tell.
pub fn first_release(operator: &str) -> Option<(i32, i32)> {
    match operator {
        "GroupNormalization" | "IsInf" | "LayerNormalization" => Some((8, 6)),
        "CastLike" | "Gelu" | "Hardmax" | "Mish" => Some((10, 0)),
        "DeformConv" => Some((10, 1)),
        _ => IN_8_5.split_whitespace().any(|known| known == operator).then_some((8, 5)),
    }
}

/// The ONNX type of each tensor, where simple rules tell it.
pub fn types(graph: &Graph) -> HashMap<&str, i32> {
    let mut types: HashMap<&str, i32> = graph.proto.initializer.iter().map(|t| (&*t.name, t.data_type)).collect();
    for input in graph.inputs() {
        let name = graph.proto.input.iter().find(|value| value.name == input.name);
        types.extend(name.map(|value| (&*value.name, input.onnx_type)));
    }
    for node in graph.nodes() {
        let input = |index: usize| types.get(node.input.get(index)?.as_str()).copied();
        let stored = node.attribute.iter().find_map(|attribute| Some(attribute.t.as_ref()?.data_type));
        let kind = match &*node.op_type {
            "Cast" => node.attribute.iter().find(|attribute| attribute.name == "to").map(|to| to.i as i32),
            "Constant" | "ConstantOfShape" => stored,
            "Shape" | "Size" | "ArgMax" | "ArgMin" | "NonZero" | "NonMaxSuppression" => Some(INT64),
            "Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" | "IsNaN" | "IsInf" => Some(BOOL),
            "Where" | "CastLike" | "DequantizeLinear" => input(1),
            "OneHot" | "QuantizeLinear" => input(2),
            _ => input(0),
        };
        for (index, output) in node.output.iter().enumerate() {
            let indices = index == 1 && matches!(&*node.op_type, "TopK" | "MaxPool");
            types.extend(if indices { Some(INT64) } else { kind }.map(|kind| (output.as_str(), kind)));
        }
    }
    types
}
