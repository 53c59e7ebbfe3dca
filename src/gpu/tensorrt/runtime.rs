//! Loading and running a built engine. Nothing here touches the builder or the parser.
//!
//! Locks: an engine's mutex is held only while a context is made from it. Running a context takes no lock.

use std::ffi::{CString, c_char, c_void};
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{CUdeviceptr, CUstream};

use super::formats::{LINEAR, format_of};
use super::library::Library;
use super::logger;
use super::object::{CppObject, OwnedObject, call, string_from_c};
use super::slots::Abi;
use crate::domain::{DataType, TensorInfo, shape_text};
use crate::error::{Result, bad_input, failure};
use crate::gpu::Gpu;
use crate::gpu::cuda::Stream;
use crate::gpu::format::EngineTensor;
use crate::sync::lock;

/// `TensorLocation::kDEVICE`.
const ON_DEVICE: i32 = 0;
/// `ExecutionContextAllocationStrategy::kSTATIC`.
const DEFAULT_ALLOCATION: i32 = 0;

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

/// The engine is declared first, because it must be deleted before its runtime.
struct EngineObjects {
    engine: OwnedObject,
    _runtime: OwnedObject,
}

/// An engine with its weights on the GPU. It is run through a [`Context`].
pub struct Engine {
    objects: Mutex<EngineObjects>,
    gpu: &'static Gpu,
    abi: Abi,
    pub(in crate::gpu) tensors: Vec<EngineTensor>,
}

impl Engine {
    /// `serialised` must come from this machine's builder: TensorRT trusts its content.
    pub fn load(library: &Library, gpu: &'static Gpu, serialised: &[u8]) -> Result<Arc<Self>> {
        gpu.bind()?;
        let abi = library.abi;
        // SAFETY: the factory returns a new runtime or null.
        let runtime = unsafe { OwnedObject::new(library.create("createInferRuntime_INTERNAL")?, abi) }
            .ok_or_else(|| failure!("TensorRT did not start: {}", logger::explanation()))?;
        // SAFETY: the signature is the header's. TensorRT 8 takes a third argument, which must be null; later versions
        // take none, and an extra argument in a register is harmless.
        let deserialise = || unsafe {
            let data = serialised.as_ptr();
            let engine = call!(runtime, RUNTIME_DESERIALIZE,
                (data => *const u8, serialised.len() => usize, std::ptr::null() => *const c_void) -> *mut c_void);
            OwnedObject::new(engine, abi)
        };
        let mut engine = deserialise();
        if engine.is_none() && library.register_plugins().is_ok() {
            engine = deserialise();
        }
        let engine = engine.ok_or_else(|| failure!("TensorRT refused the engine: {}", logger::explanation()))?;
        // The errors of a first attempt must not be taken for the cause of a later failure.
        logger::take_errors();
        let mut tensors = Vec::new();
        // SAFETY: the engine is alive, and every index is below its count.
        unsafe {
            for index in 0..call!(engine, ENGINE_TENSOR_COUNT, () -> i32) {
                tensors.push(describe(&engine, index, abi)?);
            }
        }
        let objects = Mutex::new(EngineObjects { engine, _runtime: runtime });
        Ok(Arc::new(Self { objects, gpu, abi, tensors }))
    }

    pub(in crate::gpu) fn context(self: &Arc<Self>) -> Result<Context> {
        self.gpu.bind()?;
        let objects = lock(&self.objects);
        // SAFETY: the signature is the header's. The argument is the default allocation strategy, which TensorRT 8
        // does not take and so never reads.
        let object = unsafe {
            let context = call!(objects.engine, ENGINE_CREATE_CONTEXT, (DEFAULT_ALLOCATION => i32) -> *mut c_void);
            OwnedObject::new(context, self.abi)
        };
        let object =
            object.ok_or_else(|| failure!("TensorRT could not set up the engine: {}", logger::explanation()))?;
        Ok(Context { object, engine: self.clone() })
    }
}

/// # Safety
/// `engine` must be a live engine with more than `index` tensors.
unsafe fn describe(engine: &CppObject, index: i32, abi: Abi) -> Result<EngineTensor> {
    // SAFETY: the signatures are the header's, and the name is the engine's own string.
    unsafe {
        let name = call!(engine, ENGINE_TENSOR_NAME, (index => i32) -> *const c_char);
        let sides = match abi {
            Abi::V8 => call!(engine, ENGINE_TENSOR_SHAPE, (name => *const c_char) -> Dims<i32>).sides(),
            _ => call!(engine, ENGINE_TENSOR_SHAPE, (name => *const c_char) -> Dims<i64>).sides(),
        };
        let type_code = call!(engine, ENGINE_TENSOR_TYPE, (name => *const c_char) -> i32);
        let owned_name = string_from_c(name);
        let location = call!(engine, ENGINE_TENSOR_LOCATION, (name => *const c_char) -> i32);
        let info = tensor_info(owned_name, type_code, location, &sides)?;
        // Only on TensorRT 8 is the builder offered any other format than the linear one.
        let number =
            if abi == Abi::V8 { call!(engine, ENGINE_TENSOR_FORMAT, (name => *const c_char) -> i32) } else { LINEAR };
        let unknown = failure!("the engine's {info} has TensorRT format {number}, which was not asked for");
        format_of(number, &info.shape).and_then(|format| EngineTensor::new(info, format)).ok_or(unknown)
    }
}

/// Refuses a tensor that cannot be given a fixed buffer on the GPU. `type_code` is an `nvinfer1::DataType`.
fn tensor_info(name: String, type_code: i32, location: i32, sides: &[i64]) -> Result<TensorInfo> {
    let data_type = match type_code {
        0 => DataType::Fp32,
        1 => DataType::Fp16,
        3 => DataType::Int32,
        4 => DataType::Bool,
        5 => DataType::Uint8,
        8 => DataType::Int64,
        _ => return Err(bad_input!("the engine's `{name}` has TensorRT type {type_code}; export it as FP32 or FP16")),
    };
    // A side that depends on data is negative, and a tensor that sets a size lives on the host.
    let shape: Result<Vec<usize>, _> = sides.iter().map(|&side| usize::try_from(side)).collect();
    match shape {
        Ok(shape) if location == ON_DEVICE => Ok(TensorInfo { name, data_type, shape }),
        _ => Err(bad_input!(
            "the engine's `{name}` ({}) has or sets a size that depends on data; export with fixed shapes and without \
             post-processing",
            shape_text(sides)
        )),
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // TensorRT frees device memory in the current context. If that fails, the context is dead and holds none.
        let _ = self.gpu.bind();
    }
}

/// An execution context: the activations for one run at a time. It keeps its engine alive.
pub struct Context {
    object: OwnedObject,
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
        if !set {
            return Err(failure!("TensorRT could not bind `{name}`: {}", logger::explanation()));
        }
        Ok(())
    }

    /// # Safety
    /// Every tensor must have an address, and this context must be used on no other stream.
    pub(in crate::gpu) unsafe fn enqueue(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the signature is the header's, and the caller vouches for the rest.
        let started = unsafe { call!(self.object, CONTEXT_ENQUEUE_V3, (stream.raw => CUstream) -> bool) };
        if !started {
            return Err(failure!("TensorRT could not run the engine: {}", logger::explanation()));
        }
        Ok(())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // As for the engine, TensorRT frees device memory in the current CUDA context.
        let _ = self.engine.gpu.bind();
    }
}
