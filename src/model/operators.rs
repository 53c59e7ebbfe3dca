//! Which ONNX operators each TensorRT release can import.

use std::fmt;

/// A TensorRT version. A later release compares as greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TensorRtRelease {
    pub major: i32,
    pub minor: i32,
}

impl TensorRtRelease {
    /// The last release whose operators [`first_release`] knows.
    pub const LAST_LISTED: Self = Self::new(10, 1);

    pub const fn new(major: i32, minor: i32) -> Self {
        Self { major, minor }
    }

    /// The newest opset that is not refused outright.
    pub fn newest_opset(self) -> i64 {
        if self.major < 10 {
            17
        } else if self <= Self::new(10, 1) {
            20
        } else {
            // Releases from 10.2 on raised the limit by steps, so it is left to their own parser to refuse a model.
            25
        }
    }
}

impl fmt::Display for TensorRtRelease {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

/// The standard operators that the parser of TensorRT 8.5 imports.
const IN_8_5: &str = "\
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast Ceil Celu Clip \
    Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace DequantizeLinear Div Dropout \
    Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather GatherElements GatherND Gemm GlobalAveragePool \
    GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample HardSigmoid HardSwish Identity If ImageScaler \
    InstanceNormalization IsNaN LRN LSTM LeakyRelu Less LessOrEqual Log LogSoftmax Loop LpNormalization LpPool MatMul \
    Max MaxPool Mean MeanVarianceNormalization Min Mod Mul Neg NonMaxSuppression NonZero Not OneHot Or PRelu Pad \
    ParametricSoftplus Pow QuantizeLinear RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range \
    Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum \
    ReduceSumSquare Relu Reshape Resize ReverseSequence RoiAlign Round ScaledTanh Scan Scatter ScatterElements \
    ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt \
    Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose Trilu Unsqueeze Upsample Where Xor";

/// The first release that imports `operator`, or `None` if none up to [`TensorRtRelease::LAST_LISTED`] does.
pub fn first_release(operator: &str) -> Option<TensorRtRelease> {
    match operator {
        "GroupNormalization" | "IsInf" | "LayerNormalization" => Some(TensorRtRelease::new(8, 6)),
        "CastLike" | "Gelu" | "Hardmax" | "Mish" => Some(TensorRtRelease::new(10, 0)),
        "DeformConv" => Some(TensorRtRelease::new(10, 1)),
        _ if IN_8_5.split_whitespace().any(|known| known == operator) => Some(TensorRtRelease::new(8, 5)),
        _ => None,
    }
}
