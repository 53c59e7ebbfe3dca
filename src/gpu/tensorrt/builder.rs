//! Parsing ONNX and building engines. Only a worker process does this: the builder takes gigabytes and can crash.

use std::ffi::{c_char, c_void};

use super::formats::{self, PlanarInput};
use super::library::{Library, symbol};
use super::object::{CppObject, OwnedObject, call, string_from_c};
use super::slots::{self, Abi, BuilderFlag};
use super::{logger, precision};
use crate::error::{Error, Result, failure};

/// On TensorRT 8: its own convolution kernels, without cuBLAS and cuDNN, which would cost the daemon their memory.
const OWN_TACTICS: u32 = 0b11000;
/// `MemoryPoolType::kWORKSPACE`.
const WORKSPACE_POOL: i32 = 0;
/// How many errors are quoted, at most, from the parser and from the core library's log.
const MAX_PARSER_ERRORS: i32 = 8;
const MAX_CORE_ERRORS: usize = 2;

/// How to build an engine.
pub struct BuildOptions<'a> {
    /// Lets the builder use FP16, where it has such a switch.
    pub fp16: bool,
    /// Layers that read or write these ONNX tensors stay in FP32.
    pub keep_fp32: &'a [String],
    /// For a tailored graph, whose outputs are all maps: its picture inputs. On TensorRT 8 it is FP16 from end to end.
    pub tailored: Option<&'a [PlanarInput]>,
    /// The most scratch memory that a layer may use.
    pub workspace_bytes: usize,
    /// From an earlier build, or empty.
    pub timing_cache: &'a [u8],
}

/// The result of a build.
pub struct BuiltEngine {
    pub serialised: Vec<u8>,
    /// With this build's measurements added. It is empty if TensorRT gave none.
    pub timing_cache: Vec<u8>,
    /// How many layers were held in FP32.
    pub pinned_layers: usize,
}

/// TensorRT's `IBuilder`.
pub struct Builder {
    object: OwnedObject,
    library: &'static Library,
}

/// TensorRT's `INetworkDefinition` of a model, with the parser, which owns its weights.
pub struct ParsedNetwork<'a> {
    _parser: OwnedObject,
    object: OwnedObject,
    builder: &'a Builder,
}

impl Builder {
    /// `listener` is given TensorRT's other messages, each with whether it is a warning.
    pub fn new(library: &'static Library, listener: impl Fn(bool, &str) + Send + 'static) -> Result<Self> {
        logger::listen(Box::new(move |severity, message| listener(severity == logger::WARNING, message)));
        // SAFETY: the factory returns a new builder or null.
        let object = unsafe { OwnedObject::new(library.create("createInferBuilder_INTERNAL")?, library.abi) };
        let object =
            object.ok_or_else(|| failure!("{} made no builder: {}", library.version, logger::explanation()))?;
        Ok(Self { object, library })
    }

    /// `node_name` turns a node's index into words for an error.
    pub fn parse<'a>(
        &'a self,
        onnx: &'a [u8],
        node_name: impl Fn(usize) -> Option<String>,
    ) -> Result<ParsedNetwork<'a>> {
        type Create = unsafe extern "C" fn(*mut c_void, *mut c_void, i32) -> *mut c_void;
        let abi = self.library.abi;
        let library = self.library.parser()?;
        // The parser makes some operators from plugins, and from TensorRT 10 on it does not register them itself.
        let plugins = self.library.register_plugins();
        // Bit 0 is "explicit batch" in 8 and "strongly typed" in 11; 10 wants neither.
        let flags: u32 = match abi {
            Abi::V8 | Abi::V11 => 1,
            Abi::V10 => 0,
        };
        let no_parser = || failure!("TensorRT's ONNX parser did not start: {}", logger::explanation());
        // SAFETY: the signatures are the headers'; each object is used while it is alive; `onnx` outlives the network
        // by its lifetime.
        unsafe {
            let network = call!(self.object, BUILDER_CREATE_NETWORK, (flags => u32) -> *mut c_void);
            let network = OwnedObject::new(network, abi).ok_or_else(no_parser)?;
            let get_version = symbol::<unsafe extern "C" fn() -> i32>(library, "getNvOnnxParserVersion")?;
            let version = get_version();
            let create = symbol::<Create>(library, "createNvOnnxParser_INTERNAL")?;
            let parser = create(network.pointer, logger::pointer(abi), version);
            let parser = OwnedObject::parser(parser, abi).ok_or_else(no_parser)?;
            logger::take_errors();
            let parsed = call!(parser, PARSER_PARSE,
                (onnx.as_ptr() => *const u8, onnx.len() => usize, std::ptr::null() => *const c_char) -> bool);
            if parsed {
                return Ok(ParsedNetwork { _parser: parser, object: network, builder: self });
            }
            let reported = parser_errors(&parser, abi, node_name);
            let errors = real_errors_first(logger::take_errors(), reported);
            let message = format!("{} could not parse the model:\n  {}", self.library.version, errors.join("\n  "));
            // TensorRT-RTX comes with no plugins.
            let needs_plugins = !self.library.version.rtx && message.to_lowercase().contains("plugin");
            match plugins {
                Err(lack) if needs_plugins => Err(failure!("{message}\n{lack}")),
                _ => Err(Error::from_library(message)),
            }
        }
    }
}

/// What the parser says went wrong, each error with the name of its node where it has one.
///
/// # Safety
/// `parser` must be a live parser.
unsafe fn parser_errors(parser: &CppObject, abi: Abi, node_name: impl Fn(usize) -> Option<String>) -> Vec<String> {
    let mut errors = Vec::new();
    // SAFETY: the signatures are the header's, every index is below the count, and the errors belong to the parser.
    unsafe {
        let count = call!(parser, PARSER_ERROR_COUNT, () -> i32);
        for index in 0..count.min(MAX_PARSER_ERRORS) {
            let error = call!(parser, PARSER_ERROR, (index => i32) -> *mut c_void);
            let Some(error) = CppObject::direct(error, abi) else { continue };
            // The index is negative for an error that is about no node.
            let node_index = call!(error, PARSER_ERROR_NODE, () -> i32);
            let node = usize::try_from(node_index).ok().and_then(&node_name);
            let why = string_from_c(call!(error, PARSER_ERROR_TEXT, () -> *const c_char));
            match node {
                Some(node) => errors.push(format!("{node}: {why}")),
                None => errors.push(why),
            }
        }
    }
    errors
}

/// The parser often reports only that a node is invalid, after the core library has logged why.
///
/// Both log through one logger, which is given nothing but text, so the core library's lines are known by their
/// wording. That decides only which lines are quoted.
fn real_errors_first(logged: Vec<String>, reported: Vec<String>) -> Vec<String> {
    let mut errors = Vec::new();
    for line in &logged {
        let is_from_core = line.contains("Error Code");
        let is_reported = reported.iter().any(|why| why.contains(line));
        if is_from_core && !is_reported && errors.len() < MAX_CORE_ERRORS {
            errors.push(line.clone());
        }
    }
    errors.extend(reported);
    if errors.is_empty() { logged } else { errors }
}

impl ParsedNetwork<'_> {
    pub fn build(&self, options: &BuildOptions) -> Result<BuiltEngine> {
        let builder = &self.builder.object;
        let library = self.builder.library;
        let abi = library.abi;
        // SAFETY: the signatures are the headers'. The timing cache is declared before the config that refers to it,
        // so it is deleted after.
        unsafe {
            let cache;
            let config = call!(builder, BUILDER_CREATE_CONFIG, () -> *mut c_void);
            let config = OwnedObject::new(config, abi)
                .ok_or_else(|| failure!("TensorRT made no builder configuration: {}", logger::explanation()))?;
            let pinned_layers = self.configure(&config, options);
            // A cache from another GPU or version is refused, and an empty one takes its place.
            cache = attach_timing_cache(&config, options.timing_cache, abi)
                .or_else(|| attach_timing_cache(&config, &[], abi));

            logger::take_errors();
            let engine = call!(builder, BUILDER_BUILD_SERIALIZED,
                (self.object.pointer => *mut c_void, config.pointer => *mut c_void) -> *mut c_void);
            let serialised = take_bytes(engine, abi)
                .ok_or_else(|| failure!("{} could not build the engine: {}", library.version, logger::explanation()))?;

            let mut timing_cache = Vec::new();
            if let Some(cache) = &cache {
                let memory = call!(cache, TIMING_CACHE_SERIALIZE, () -> *mut c_void);
                timing_cache = take_bytes(memory, abi).unwrap_or_default();
            }
            logger::take_errors();
            Ok(BuiltEngine { serialised, timing_cache, pinned_layers })
        }
    }

    /// Sets the workspace, the tactics and the precision. Returns how many layers were held in FP32.
    ///
    /// # Safety
    /// `config` must be a live builder configuration.
    unsafe fn configure(&self, config: &CppObject, options: &BuildOptions) -> usize {
        let library = self.builder.library;
        let abi = library.abi;
        // SAFETY: the signatures are the headers', and the network is alive. Methods that 11 lacks are called only
        // on earlier versions, which are those with the FP16 switch.
        unsafe {
            let set_flag = |flag: BuilderFlag| call!(config, CONFIG_SET_FLAG, (flag.of(abi) as i32 => i32));
            call!(config, CONFIG_SET_MEMORY_POOL_LIMIT, (WORKSPACE_POOL => i32, options.workspace_bytes => usize));
            if abi == Abi::V8 {
                call!(config, CONFIG_SET_TACTIC_SOURCES, (OWN_TACTICS => u32) -> bool);
            }
            if !options.fp16 || !library.version.has_fp16_switch() {
                return 0;
            }
            set_flag(slots::FLAG_FP16);
            if options.keep_fp32.is_empty() {
                if let (Some(pictures), Abi::V8) = (options.tailored, abi) {
                    set_flag(slots::FLAG_PREFER_PRECISION);
                    precision::prefer_fp16(&self.object, abi);
                    formats::pack_ends(&self.object, pictures, abi);
                }
                return 0;
            }
            set_flag(slots::FLAG_OBEY_PRECISION);
            precision::pin_to_fp32(&self.object, options.keep_fp32, abi)
        }
    }
}

/// Makes a timing cache from `bytes` and gives it to `config`. `None` means that TensorRT refused it.
///
/// # Safety
/// `config` must be a live builder configuration, and the cache must outlive it.
unsafe fn attach_timing_cache(config: &CppObject, bytes: &[u8], abi: Abi) -> Option<OwnedObject> {
    let ignore_mismatch = false;
    // SAFETY: the signatures are the header's, and the first call returns a new cache or null.
    unsafe {
        let cache = call!(config, CONFIG_CREATE_TIMING_CACHE,
            (bytes.as_ptr() => *const u8, bytes.len() => usize) -> *mut c_void);
        let cache = OwnedObject::new(cache, abi)?;
        let accepted = call!(config, CONFIG_SET_TIMING_CACHE,
            (cache.pointer => *mut c_void, ignore_mismatch => bool) -> bool);
        accepted.then_some(cache)
    }
}

/// Copies and frees an `IHostMemory`.
///
/// # Safety
/// `pointer` must be null or such an object, owned by the caller.
unsafe fn take_bytes(pointer: *mut c_void, abi: Abi) -> Option<Vec<u8>> {
    // SAFETY: the signatures are the header's, and the object holds `size` bytes at `data` until it is deleted.
    unsafe {
        let memory = OwnedObject::new(pointer, abi)?;
        let data = call!(memory, HOST_MEMORY_DATA, () -> *const u8);
        let size = call!(memory, HOST_MEMORY_SIZE, () -> usize);
        if data.is_null() {
            return None;
        }
        Some(std::slice::from_raw_parts(data, size).to_vec())
    }
}
