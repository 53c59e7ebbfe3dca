//! Parsing ONNX and building engines. Only a worker process does this: the builder takes gigabytes and can crash.

use std::collections::HashSet;
use std::ffi::{c_char, c_void};

use super::library::symbol;
use super::object::{Object, Owned, call, text};
use super::slots::{self, Abi, Slot};
use super::{Library, logger};
use crate::error::{Result, bad_input, failure};

/// On TensorRT 8: its own convolution kernels, without cuBLAS and cuDNN, which would cost the daemon their memory.
const OWN_TACTICS: u32 = 0b11000;

pub struct BuildOptions<'a> {
    pub fp16: bool,
    /// Layers that read or write these ONNX tensors stay in FP32.
    pub keep_fp32: &'a [String],
    pub workspace_bytes: usize,
    pub timing_cache: &'a [u8],
}

pub struct Built {
    pub plan: Vec<u8>,
    pub timing_cache: Vec<u8>,
    /// How many layers were held in FP32.
    pub pinned_layers: usize,
}

pub struct Builder {
    object: Owned,
    library: &'static Library,
}

/// A parsed model. The parser owns its weights.
pub struct Network<'a> {
    _parser: Owned,
    object: Owned,
    builder: &'a Builder,
}

impl Builder {
    /// `listener` is given TensorRT's other messages, each with whether it is a warning.
    pub fn new(library: &'static Library, listener: impl Fn(bool, &str) + Send + 'static) -> Result<Self> {
        logger::listen(Box::new(move |severity, message| listener(severity == logger::WARNING, message)));
        // SAFETY: the factory returns a new builder or null.
        let object = unsafe { Owned::new(library.create("createInferBuilder_INTERNAL")?, library.abi) };
        let object =
            object.ok_or_else(|| failure!("{} made no builder: {}", library.version, logger::explanation()))?;
        Ok(Self { object, library })
    }

    /// `node_name` turns a node's index into words for an error.
    pub fn parse<'a>(&'a self, onnx: &'a [u8], node_name: impl Fn(usize) -> Option<String>) -> Result<Network<'a>> {
        type Create = unsafe extern "C" fn(*mut c_void, *mut c_void, i32) -> *mut c_void;
        let (abi, library) = (self.library.abi, self.library.parser()?);
        // Bit 0 is "explicit batch" in 8 and "strongly typed" in 11; 10 wants neither.
        let flags = u32::from(abi != Abi::V10);
        let no_parser = || failure!("TensorRT's ONNX parser did not start: {}", logger::explanation());
        // SAFETY: the signatures are the headers'; each object is used while it is alive; error indices are below
        // their count; `onnx` outlives the network by its lifetime.
        unsafe {
            let object = Owned::new(call!(self.object, BUILDER_CREATE_NETWORK, (flags => u32) -> *mut c_void), abi)
                .ok_or_else(no_parser)?;
            let version = symbol::<unsafe extern "C" fn() -> i32>(library, "getNvOnnxParserVersion")?();
            let create = symbol::<Create>(library, "createNvOnnxParser_INTERNAL")?;
            let parser =
                Owned::parser(create(object.pointer, logger::pointer(abi), version), abi).ok_or_else(no_parser)?;
            logger::take_errors();
            if call!(parser, PARSER_PARSE,
                (onnx.as_ptr() => *const u8, onnx.len() => usize, std::ptr::null() => *const c_char) -> bool)
            {
                return Ok(Network { _parser: parser, object, builder: self });
            }
            let mut reported = Vec::new();
            for index in 0..call!(parser, PARSER_ERROR_COUNT, () -> i32).min(8) {
                if let Some(error) = Object::direct(call!(parser, PARSER_ERROR, (index => i32) -> *mut c_void), abi) {
                    let node = usize::try_from(call!(error, PARSER_ERROR_NODE, () -> i32)).ok().and_then(&node_name);
                    let why = text(call!(error, PARSER_ERROR_TEXT, () -> *const c_char));
                    reported.push(node.map_or_else(|| why.clone(), |node| format!("{node}: {why}")));
                }
            }
            let errors = real_errors_first(logger::take_errors(), reported);
            Err(bad_input!("{} could not parse the model:\n  {}", self.library.version, errors.join("\n  ")))
        }
    }
}

/// The parser often reports only that a node is invalid, after the core library has logged why.
fn real_errors_first(logged: Vec<String>, reported: Vec<String>) -> Vec<String> {
    let from_core = |line: &String| line.contains("Error Code") && !reported.iter().any(|why| why.contains(line));
    let mut errors: Vec<String> = logged.iter().filter(|line| from_core(line)).take(2).cloned().collect();
    errors.extend(reported);
    if errors.is_empty() { logged } else { errors }
}

impl Network<'_> {
    pub fn build(&self, options: &BuildOptions) -> Result<Built> {
        let (builder, library) = (&self.builder.object, self.builder.library);
        let abi = library.abi;
        // SAFETY: the signatures are the headers'. Methods that 11 lacks are called only on earlier versions. The
        // timing cache is declared before the config that refers to it, so it is deleted after.
        unsafe {
            let cache;
            let config = Owned::new(call!(builder, BUILDER_CREATE_CONFIG, () -> *mut c_void), abi)
                .ok_or_else(|| failure!("TensorRT made no builder configuration: {}", logger::explanation()))?;
            let set_flag = |flag: Slot| call!(config, CONFIG_SET_FLAG, (flag.of(abi) as i32 => i32));
            call!(config, CONFIG_SET_MEMORY_POOL_LIMIT, (0 => i32, options.workspace_bytes => usize));
            if abi == Abi::V8 {
                call!(config, CONFIG_SET_TACTIC_SOURCES, (OWN_TACTICS => u32) -> bool);
            }
            let mut pinned_layers = 0;
            if options.fp16 && library.version.has_fp16_switch() {
                set_flag(slots::FLAG_FP16);
                if !options.keep_fp32.is_empty() {
                    set_flag(slots::FLAG_OBEY_PRECISION);
                    pinned_layers = self.pin(options.keep_fp32);
                }
            }
            let attach = |bytes: &[u8]| {
                let made = call!(config, CONFIG_CREATE_TIMING_CACHE,
                    (bytes.as_ptr() => *const u8, bytes.len() => usize) -> *mut c_void);
                Owned::new(made, abi).filter(|cache| {
                    call!(config, CONFIG_SET_TIMING_CACHE, (cache.pointer => *mut c_void, false => bool) -> bool)
                })
            };
            // A cache from another GPU or version is refused, and an empty one takes its place.
            cache = attach(options.timing_cache).or_else(|| attach(&[]));
            logger::take_errors();
            let plan = call!(builder, BUILDER_BUILD_SERIALIZED,
                (self.object.pointer => *mut c_void, config.pointer => *mut c_void) -> *mut c_void);
            let plan = take_bytes(plan, abi)
                .ok_or_else(|| failure!("{} could not build the engine: {}", library.version, logger::explanation()))?;
            let timing_cache = cache
                .as_ref()
                .and_then(|cache| take_bytes(call!(cache, TIMING_CACHE_SERIALIZE, () -> *mut c_void), abi));
            logger::take_errors();
            Ok(Built { plan, timing_cache: timing_cache.unwrap_or_default(), pinned_layers })
        }
    }

    /// Holds in FP32 every layer that touches a named tensor, with the unnamed helpers and constants that the parser
    /// made for the same node.
    fn pin(&self, names: &[String]) -> usize {
        let layers = self.layers();
        let mut hot: HashSet<&str> = names.iter().map(String::as_str).collect();
        let touches = |layer: &Layer, hot: &HashSet<&str>| layer.tensors().any(|tensor| hot.contains(&*tensor.name));
        loop {
            let touching: Vec<&Layer> = layers.iter().filter(|layer| touches(layer, &hot)).collect();
            let helpers = touching.iter().flat_map(|layer| layer.tensors()).filter(|tensor| tensor.is_helper());
            let before = hot.len();
            hot.extend(helpers.map(|tensor| &*tensor.name));
            if hot.len() == before {
                break;
            }
        }
        let floats = |layer: &&Layer| layer.outputs.first().is_some_and(|tensor| tensor.is_float);
        let pinned: Vec<&Layer> = layers.iter().filter(floats).filter(|layer| touches(layer, &hot)).collect();
        for layer in &pinned {
            // SAFETY: the layer belongs to this live network, the signatures are the header's, and 0 is FP32.
            unsafe {
                call!(layer.object, LAYER_SET_PRECISION, (0 => i32));
                for (index, _) in (0..).zip(&layer.outputs).filter(|(_, tensor)| tensor.is_float) {
                    call!(layer.object, LAYER_SET_OUTPUT_TYPE, (index => i32, 0 => i32));
                }
            }
        }
        pinned.len()
    }

    fn layers(&self) -> Vec<Layer> {
        let abi = self.builder.library.abi;
        // SAFETY: the signatures are the header's, every index is below its count, and absent tensors are skipped.
        unsafe {
            let port = |pointer| {
                let tensor = Object::public(pointer, abi)?;
                let name = text(call!(tensor, TENSOR_NAME, () -> *const c_char));
                Some(Port { name, is_float: call!(tensor, TENSOR_TYPE, () -> i32) <= 1 })
            };
            (0..call!(self.object, NETWORK_LAYER_COUNT, () -> i32))
                .filter_map(|index| {
                    Object::public(call!(self.object, NETWORK_LAYER, (index => i32) -> *mut c_void), abi)
                })
                .map(|object| Layer {
                    inputs: (0..call!(object, LAYER_INPUT_COUNT, () -> i32))
                        .filter_map(|index| port(call!(object, LAYER_INPUT, (index => i32) -> *mut c_void)))
                        .collect(),
                    outputs: (0..call!(object, LAYER_OUTPUT_COUNT, () -> i32))
                        .filter_map(|index| port(call!(object, LAYER_OUTPUT, (index => i32) -> *mut c_void)))
                        .collect(),
                    object,
                })
                .collect()
        }
    }
}

struct Port {
    name: String,
    is_float: bool,
}

impl Port {
    /// Whether the parser made this tensor, which then has no ONNX name.
    fn is_helper(&self) -> bool {
        self.is_float && (self.name.starts_with("(Unnamed") || self.name.starts_with("ONNXTRT_"))
    }
}

struct Layer {
    object: Object,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

impl Layer {
    fn tensors(&self) -> impl Iterator<Item = &Port> {
        self.inputs.iter().chain(&self.outputs)
    }
}

/// Copies and frees an `IHostMemory`.
///
/// # Safety
/// `pointer` must be null or such an object, owned by the caller.
unsafe fn take_bytes(pointer: *mut c_void, abi: Abi) -> Option<Vec<u8>> {
    // SAFETY: the signatures are the header's, and the object holds `size` bytes at `data` until it is deleted.
    unsafe {
        let memory = Owned::new(pointer, abi)?;
        let (data, size) =
            (call!(memory, HOST_MEMORY_DATA, () -> *const u8), call!(memory, HOST_MEMORY_SIZE, () -> usize));
        (!data.is_null()).then(|| std::slice::from_raw_parts(data, size).to_vec())
    }
}
