//! Virtual table slots for each major version, counted from the declarations in NVIDIA's `NvInferImpl.h` and
//! `NvOnnxParser.h`. The two destructor slots come first in every table but the parser's.

/// The layouts that differ. TensorRT-RTX 1.7 has the layout of 11.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    V8,
    V10,
    V11,
}

/// A number that differs between the layouts: in 8.5 and 8.6, in 10.x and in 11.x.
#[derive(Clone, Copy)]
pub struct PerAbi {
    v8: usize,
    v10: usize,
    v11: usize,
}

/// A method's index in the virtual table of its class.
pub type VtableSlot = PerAbi;
/// A value of `nvinfer1::BuilderFlag`.
pub type BuilderFlag = PerAbi;

impl PerAbi {
    const fn new(v8: usize, v10: usize, v11: usize) -> Self {
        Self { v8, v10, v11 }
    }

    /// Panics if `abi` has no such method or flag, because a guess would call some other method.
    pub fn of(self, abi: Abi) -> usize {
        let number = match abi {
            Abi::V8 => self.v8,
            Abi::V10 => self.v10,
            Abi::V11 => self.v11,
        };
        assert_ne!(number, REMOVED, "a method that {abi:?} lacks was called");
        number
    }
}

/// Stands for a method or flag that a version lacks.
const REMOVED: usize = usize::MAX;

pub const DELETE: VtableSlot = PerAbi::new(1, 1, 1);

pub const BUILDER_CREATE_CONFIG: VtableSlot = PerAbi::new(9, 7, 5);
pub const BUILDER_CREATE_NETWORK: VtableSlot = PerAbi::new(11, 8, 6);
pub const BUILDER_BUILD_SERIALIZED: VtableSlot = PerAbi::new(17, 14, 11);

pub const CONFIG_SET_FLAG: VtableSlot = PerAbi::new(15, 11, 9);
pub const CONFIG_SET_TACTIC_SOURCES: VtableSlot = PerAbi::new(42, 38, 27);
pub const CONFIG_CREATE_TIMING_CACHE: VtableSlot = PerAbi::new(44, 40, 29);
pub const CONFIG_SET_TIMING_CACHE: VtableSlot = PerAbi::new(45, 41, 30);
pub const CONFIG_SET_MEMORY_POOL_LIMIT: VtableSlot = PerAbi::new(47, 43, 32);

pub const TIMING_CACHE_SERIALIZE: VtableSlot = PerAbi::new(2, 2, 2);
pub const HOST_MEMORY_DATA: VtableSlot = PerAbi::new(2, 2, 2);
pub const HOST_MEMORY_SIZE: VtableSlot = PerAbi::new(3, 3, 3);

pub const NETWORK_LAYER_COUNT: VtableSlot = PerAbi::new(17, 12, 12);
pub const NETWORK_LAYER: VtableSlot = PerAbi::new(18, 13, 13);
pub const NETWORK_INPUT_COUNT: VtableSlot = PerAbi::new(19, 14, 14);
pub const NETWORK_INPUT: VtableSlot = PerAbi::new(20, 15, 15);
pub const NETWORK_OUTPUT_COUNT: VtableSlot = PerAbi::new(21, 16, 16);
pub const NETWORK_OUTPUT: VtableSlot = PerAbi::new(22, 17, 17);

pub const LAYER_INPUT_COUNT: VtableSlot = PerAbi::new(5, 5, 5);
pub const LAYER_INPUT: VtableSlot = PerAbi::new(6, 6, 6);
pub const LAYER_OUTPUT_COUNT: VtableSlot = PerAbi::new(7, 7, 7);
pub const LAYER_OUTPUT: VtableSlot = PerAbi::new(8, 8, 8);
pub const LAYER_SET_PRECISION: VtableSlot = PerAbi::new(10, 10, REMOVED);
pub const LAYER_SET_OUTPUT_TYPE: VtableSlot = PerAbi::new(14, 14, REMOVED);

pub const TENSOR_NAME: VtableSlot = PerAbi::new(3, 3, 3);
pub const TENSOR_SET_TYPE: VtableSlot = PerAbi::new(6, 6, REMOVED);
pub const TENSOR_TYPE: VtableSlot = PerAbi::new(7, 7, 6);
pub const TENSOR_SET_ALLOWED_FORMATS: VtableSlot = PerAbi::new(19, 19, 13);

pub const RUNTIME_DESERIALIZE: VtableSlot = PerAbi::new(2, 3, 3);

pub const ENGINE_CREATE_CONTEXT: VtableSlot = PerAbi::new(11, 5, 5);
pub const ENGINE_TENSOR_SHAPE: VtableSlot = PerAbi::new(34, 19, 15);
pub const ENGINE_TENSOR_TYPE: VtableSlot = PerAbi::new(35, 20, 16);
pub const ENGINE_TENSOR_LOCATION: VtableSlot = PerAbi::new(36, 21, 17);
pub const ENGINE_TENSOR_FORMAT: VtableSlot = PerAbi::new(41, 26, 22);
pub const ENGINE_TENSOR_COUNT: VtableSlot = PerAbi::new(45, 30, 26);
pub const ENGINE_TENSOR_NAME: VtableSlot = PerAbi::new(46, 31, 27);

pub const CONTEXT_SET_TENSOR_ADDRESS: VtableSlot = PerAbi::new(32, 24, 23);
pub const CONTEXT_ENQUEUE_V3: VtableSlot = PerAbi::new(44, 37, 36);

pub const PARSER_PARSE: VtableSlot = PerAbi::new(0, 0, 0);
pub const PARSER_ERROR_COUNT: VtableSlot = PerAbi::new(6, 5, 3);
pub const PARSER_ERROR: VtableSlot = PerAbi::new(7, 6, 4);
pub const PARSER_DELETE: VtableSlot = PerAbi::new(10, 9, 7);
pub const PARSER_ERROR_TEXT: VtableSlot = PerAbi::new(1, 1, 1);
pub const PARSER_ERROR_NODE: VtableSlot = PerAbi::new(5, 5, 5);

pub const FLAG_FP16: BuilderFlag = PerAbi::new(0, 0, REMOVED);
pub const FLAG_OBEY_PRECISION: BuilderFlag = PerAbi::new(10, 9, REMOVED);
pub const FLAG_PREFER_PRECISION: BuilderFlag = PerAbi::new(11, 10, REMOVED);
