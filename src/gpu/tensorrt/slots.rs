//! Virtual table slots for each major version, counted from the declarations in NVIDIA's `NvInferImpl.h` and
//! `NvOnnxParser.h`. The two destructor slots come first in every table but the parser's.

/// The layouts that differ. TensorRT-RTX 1.7 has the layout of 11.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    V8 = 0,
    V10 = 1,
    V11 = 2,
}

/// A method's slot in 8.5 and 8.6, in 10.x and in 11.x.
#[derive(Clone, Copy)]
pub struct Slot([usize; 3]);

impl Slot {
    pub fn of(self, abi: Abi) -> usize {
        let slot = self.0[abi as usize];
        assert_ne!(slot, REMOVED, "a method that {abi:?} lacks was called");
        slot
    }
}

const REMOVED: usize = usize::MAX;

pub const DELETE: Slot = Slot([1, 1, 1]);

pub const BUILDER_CREATE_CONFIG: Slot = Slot([9, 7, 5]);
pub const BUILDER_CREATE_NETWORK: Slot = Slot([11, 8, 6]);
pub const BUILDER_BUILD_SERIALIZED: Slot = Slot([17, 14, 11]);

pub const CONFIG_SET_FLAG: Slot = Slot([15, 11, 9]);
pub const CONFIG_SET_TACTIC_SOURCES: Slot = Slot([42, 38, 27]);
pub const CONFIG_CREATE_TIMING_CACHE: Slot = Slot([44, 40, 29]);
pub const CONFIG_SET_TIMING_CACHE: Slot = Slot([45, 41, 30]);
pub const CONFIG_SET_MEMORY_POOL_LIMIT: Slot = Slot([47, 43, 32]);

pub const TIMING_CACHE_SERIALIZE: Slot = Slot([2, 2, 2]);
pub const HOST_MEMORY_DATA: Slot = Slot([2, 2, 2]);
pub const HOST_MEMORY_SIZE: Slot = Slot([3, 3, 3]);

pub const NETWORK_LAYER_COUNT: Slot = Slot([17, 12, 12]);
pub const NETWORK_LAYER: Slot = Slot([18, 13, 13]);

pub const LAYER_INPUT_COUNT: Slot = Slot([5, 5, 5]);
pub const LAYER_INPUT: Slot = Slot([6, 6, 6]);
pub const LAYER_OUTPUT_COUNT: Slot = Slot([7, 7, 7]);
pub const LAYER_OUTPUT: Slot = Slot([8, 8, 8]);
pub const LAYER_SET_PRECISION: Slot = Slot([10, 10, REMOVED]);
pub const LAYER_SET_OUTPUT_TYPE: Slot = Slot([14, 14, REMOVED]);

pub const TENSOR_NAME: Slot = Slot([3, 3, 3]);
pub const TENSOR_TYPE: Slot = Slot([7, 7, 6]);

pub const RUNTIME_DESERIALIZE: Slot = Slot([2, 3, 3]);

pub const ENGINE_CREATE_CONTEXT: Slot = Slot([11, 5, 5]);
pub const ENGINE_TENSOR_SHAPE: Slot = Slot([34, 19, 15]);
pub const ENGINE_TENSOR_TYPE: Slot = Slot([35, 20, 16]);
pub const ENGINE_TENSOR_LOCATION: Slot = Slot([36, 21, 17]);
pub const ENGINE_TENSOR_COUNT: Slot = Slot([45, 30, 26]);
pub const ENGINE_TENSOR_NAME: Slot = Slot([46, 31, 27]);

pub const CONTEXT_SET_TENSOR_ADDRESS: Slot = Slot([32, 24, 23]);
pub const CONTEXT_ENQUEUE_V3: Slot = Slot([44, 37, 36]);

pub const PARSER_PARSE: Slot = Slot([0, 0, 0]);
pub const PARSER_ERROR_COUNT: Slot = Slot([6, 5, 3]);
pub const PARSER_ERROR: Slot = Slot([7, 6, 4]);
pub const PARSER_DELETE: Slot = Slot([10, 9, 7]);
pub const PARSER_ERROR_TEXT: Slot = Slot([1, 1, 1]);
pub const PARSER_ERROR_NODE: Slot = Slot([5, 5, 5]);

/// Values of `BuilderFlag`, which also move between versions.
pub const FLAG_FP16: Slot = Slot([0, 0, REMOVED]);
pub const FLAG_OBEY_PRECISION: Slot = Slot([10, 9, REMOVED]);
