//! Loading and running a built engine. Nothing here touches the builder or the parser.

use std::ffi::{CString, c_char, c_void};
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{CUdeviceptr, CUstream};

use super::object::{Object, Owned, call, text};
use super::slots::Abi;
use super::{Library, logger};
use crate::domain::{DataType, TensorInfo, shape_text};
use crate::error::{Result, bad_input, failure};
use crate::gpu::Gpu;
use crate::gpu::cuda::Stream;
use crate::sync::lock;

/// `nvinfer1::Dims`, whose sides are 32 bits wide in TensorRT 8 and 64 from 10 on.
#[repr(C)]
struct Dims<T> {
    rank: i32,
    sides: [T; 8],
}

impl<T: Copy + Into<i64>> Dims<T> {
    fn sides(&self) -> Vec<i64> {
        self.sides.iter().take(self.rank.max(0) as usize).map(|&side| side.into()).collect()
    }
}

pub struct Engine {
    // The engine is declared first, because it must be deleted before its runtime.
    objects: Mutex<(Owned, Owned)>,
    gpu: &'static Gpu,
    abi: Abi,
    /// Inputs and outputs, as the engine itself describes them.
    pub tensors: Vec<TensorInfo>,
}

impl Engine {
    /// `plan` must come from this machine's builder: TensorRT trusts its content.
    pub fn load(library: &Library, gpu: &'static Gpu, plan: &[u8]) -> Result<Arc<Self>> {
        gpu.bind()?;
        let abi = library.abi;
        // SAFETY: the factory returns a new runtime or null.
        let runtime = unsafe { Owned::new(library.create("createInferRuntime_INTERNAL")?, abi) }
            .ok_or_else(|| failure!("TensorRT did not start: {}", logger::explanation()))?;
        // SAFETY: the signature is the header's. TensorRT 8 takes a third argument, which must be null; later versions
        // take none, and an extra argument in a register is harmless.
        let deserialise = || unsafe {
            let engine = call!(runtime, RUNTIME_DESERIALIZE,
                (plan.as_ptr() => *const u8, plan.len() => usize, std::ptr::null() => *const c_void) -> *mut c_void);
            Owned::new(engine, abi)
        };
        let engine = deserialise()
            .or_else(|| library.register_plugins().then(deserialise).flatten())
            .ok_or_else(|| failure!("TensorRT refused the engine: {}", logger::explanation()))?;
        logger::take_errors();
        // SAFETY: the engine is alive, and every index is below its count.
        let tensors = unsafe {
            (0..call!(engine, ENGINE_TENSOR_COUNT, () -> i32)).map(|index| describe(&engine, index, abi)).collect()
        };
        let tensors: Result<_> = tensors;
        Ok(Arc::new(Self { objects: Mutex::new((engine, runtime)), gpu, abi, tensors: tensors? }))
    }

    pub(in crate::gpu) fn context(self: &Arc<Self>) -> Result<Context> {
        self.gpu.bind()?;
        let objects = lock(&self.objects);
        // SAFETY: the signature is the header's. The argument is the default allocation strategy, which TensorRT 8
        // does not take and so never reads.
        let object =
            unsafe { Owned::new(call!(objects.0, ENGINE_CREATE_CONTEXT, (0 => i32) -> *mut c_void), self.abi) }
                .ok_or_else(|| failure!("TensorRT could not set up the engine: {}", logger::explanation()))?;
        Ok(Context { object, engine: self.clone() })
    }
}

/// # Safety
/// `engine` must be a live engine with more than `index` tensors.
unsafe fn describe(engine: &Object, index: i32, abi: Abi) -> Result<TensorInfo> {
    // SAFETY: the signatures are the header's, and the name is the engine's own string.
    let (name, kind, on_host, sides) = unsafe {
        let name = call!(engine, ENGINE_TENSOR_NAME, (index => i32) -> *const c_char);
        let sides = match abi {
            Abi::V8 => call!(engine, ENGINE_TENSOR_SHAPE, (name => *const c_char) -> Dims<i32>).sides(),
            _ => call!(engine, ENGINE_TENSOR_SHAPE, (name => *const c_char) -> Dims<i64>).sides(),
        };
        let kind = call!(engine, ENGINE_TENSOR_TYPE, (name => *const c_char) -> i32);
        (text(name), kind, call!(engine, ENGINE_TENSOR_LOCATION, (name => *const c_char) -> i32) != 0, sides)
    };
    let data_type = match kind {
        0 => DataType::Fp32,
        1 => DataType::Fp16,
        3 => DataType::Int32,
        4 => DataType::Bool,
        5 => DataType::Uint8,
        8 => DataType::Int64,
        _ => return Err(bad_input!("the engine's `{name}` has TensorRT type {kind}; export it as FP32 or FP16")),
    };
    match sides.iter().map(|&side| usize::try_from(side)).collect() {
        Ok(shape) if !on_host => Ok(TensorInfo { name, data_type, shape }),
        _ => Err(bad_input!(
            "the engine's `{name}` ({}) has or sets a size that depends on data; export with fixed shapes and without \
             post-processing",
            shape_text(&sides)
        )),
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // TensorRT frees device memory in the current context. If that fails, the context is dead and holds none.
        let _ = self.gpu.bind();
    }
}

/// One set of activations. It keeps its engine alive.
pub struct Context {
    object: Owned,
    engine: Arc<Engine>,
}

impl Context {
    /// # Safety
    /// `address` must hold the whole tensor for as long as this context runs.
    pub(in crate::gpu) unsafe fn set_address(&mut self, name: &str, address: CUdeviceptr) -> Result<()> {
        let c_name = CString::new(name).unwrap_or_default();
        // SAFETY: the signature is the header's, and the caller vouches for the address.
        let set = unsafe {
            call!(self.object, CONTEXT_SET_TENSOR_ADDRESS, (c_name.as_ptr() => *const c_char, address => u64) -> bool)
        };
        set.then_some(()).ok_or_else(|| failure!("TensorRT could not bind `{name}`: {}", logger::explanation()))
    }

    /// # Safety
    /// Every tensor must have an address, and this context must be used on no other stream.
    pub(in crate::gpu) unsafe fn enqueue(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the signature is the header's, and the caller vouches for the rest.
        let started = unsafe { call!(self.object, CONTEXT_ENQUEUE_V3, (stream.raw => CUstream) -> bool) };
        started.then_some(()).ok_or_else(|| failure!("TensorRT could not run the engine: {}", logger::explanation()))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _ = self.engine.gpu.bind();
    }
}
