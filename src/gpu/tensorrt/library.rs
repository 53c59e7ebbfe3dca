//! Finding TensorRT's shared libraries and their version.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use libloading::os::unix::{Library as SharedLibrary, RTLD_GLOBAL, RTLD_LAZY};
use serde::{Deserialize, Serialize};

use super::slots::Abi;
use super::{logger, packages};
use crate::error::{Error, Result, failure};

const INSTALL: &str = "On a Jetson, install it with `sudo apt install nvidia-tensorrt`; elsewhere, put its folder in \
                       LD_LIBRARY_PATH or set `model.backend: cpu`";

/// The names of the core library, in the order in which they are tried.
const SUPPORTED_NAMES: [&str; 4] = ["libnvinfer.so.11", "libnvinfer.so.10", "libnvinfer.so.8", "libtensorrt_rtx.so.1"];
/// These are tried last, and only so that an unsupported version is refused by name.
const OTHER_NAMES: [&str; 4] = ["libnvinfer.so.12", "libnvinfer.so.9", "libnvinfer.so.7", "libnvinfer.so"];

/// The version of the installed TensorRT. Its text is part of every engine's cache key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub major: i32,
    pub minor: i32,
    pub patch: i32,
    /// TensorRT-RTX, which counts its versions from 1.
    pub rtx: bool,
}

impl Version {
    /// From `getInferLibVersion`, whose major digit moved up one place in TensorRT 10.
    fn decode(number: i32, rtx: bool) -> Self {
        let unit = if number < 10_000 { 1000 } else { 10_000 };
        Self { major: number / unit, minor: number % unit / 100, patch: number % 100, rtx }
    }

    fn abi(self) -> Result<Abi> {
        match (self.rtx, self.major, self.minor) {
            (false, 8, 5..=6) => Ok(Abi::V8),
            (false, 10, _) => Ok(Abi::V10),
            (false, 11, _) | (true, 1, 7) => Ok(Abi::V11),
            (false, ..=8, _) => {
                Err(failure!("{self} is too old: 8.5 is the oldest supported. Flash JetPack 5.1 or later"))
            }
            _ => Err(failure!("{self} is not supported; install TensorRT 8.5, 8.6, 10 or 11")),
        }
    }

    /// The TensorRT release, as major and minor, whose parser and typing rules this one follows.
    pub fn release(self) -> (i32, i32) {
        if self.rtx { (11, 0) } else { (self.major, self.minor) }
    }

    /// Whether the builder chooses the precision. From 11 on, the model's own types do.
    pub fn has_fp16_switch(self) -> bool {
        let (major, _) = self.release();
        major < 11
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let product = if self.rtx { "TensorRT-RTX" } else { "TensorRT" };
        write!(formatter, "{product} {}.{}.{}", self.major, self.minor, self.patch)
    }
}

/// The core library. It is never unloaded, because its objects' tables point into it.
pub struct Library {
    core: SharedLibrary,
    /// What `getInferLibVersion` gave, which the factory functions want back.
    version_number: i32,
    pub version: Version,
    pub(super) abi: Abi,
}

/// Loads a library. The error is the dynamic loader's own message.
fn open(name: &str) -> Result<SharedLibrary, String> {
    // SAFETY: the initialisers of NVIDIA's libraries have no preconditions.
    let opened = unsafe { SharedLibrary::open(Some(name), RTLD_LAZY | RTLD_GLOBAL) };
    opened.map_err(|error| match std::error::Error::source(&error) {
        Some(cause) => cause.to_string(),
        None => error.to_string(),
    })
}

/// The error for a library that `what` names, from the dynamic loader's message.
fn does_not_load(what: &str, why: &str) -> Error {
    let fix = packages::fix_for(why).unwrap_or_else(|| INSTALL.into());
    failure!("{what} does not load: {why}. {fix}")
}

/// # Safety
/// `T` must be the symbol's function type, and the library must never be unloaded.
pub(super) unsafe fn symbol<T: Copy>(library: &SharedLibrary, name: &str) -> Result<T> {
    // SAFETY: passed on to the caller.
    match unsafe { library.get::<T>(name) } {
        Ok(symbol) => Ok(*symbol),
        Err(_) => Err(failure!("the installed TensorRT has no `{name}`; reinstall it")),
    }
}

impl Library {
    /// Loads TensorRT on the first call. Later calls give the same library, or the same error.
    pub fn get() -> Result<&'static Self> {
        static LIBRARY: OnceLock<Result<Library>> = OnceLock::new();
        LIBRARY.get_or_init(Self::find).as_ref().map_err(Clone::clone)
    }

    fn find() -> Result<Self> {
        let mut load_error = None;
        for name in SUPPORTED_NAMES.into_iter().chain(OTHER_NAMES) {
            match open(name) {
                Ok(core) => return Self::identify(core, name),
                Err(why) if packages::missing_library(&why) == Some(name) => {}
                Err(why) => {
                    load_error.get_or_insert(does_not_load(&format!("TensorRT ({name}) is installed but"), &why));
                }
            }
        }
        Err(load_error.unwrap_or_else(|| failure!("TensorRT (libnvinfer.so.8, .10 or .11) was not found. {INSTALL}")))
    }

    /// Asks a library that was loaded as `name` for its version, and refuses one that is not supported.
    fn identify(core: SharedLibrary, name: &str) -> Result<Self> {
        // SAFETY: this is the function's type in every version, and it has no preconditions.
        let version_number = unsafe {
            let get_version = symbol::<unsafe extern "C" fn() -> i32>(&core, "getInferLibVersion")?;
            get_version()
        };
        let version = Version::decode(version_number, name.contains("rtx"));
        let abi = version.abi()?;
        Ok(Self { core, version_number, version, abi })
    }

    /// Calls `createInferBuilder_INTERNAL` or `createInferRuntime_INTERNAL`.
    pub(super) fn create(&self, factory: &str) -> Result<*mut c_void> {
        type Factory = unsafe extern "C" fn(*mut c_void, i32) -> *mut c_void;
        // SAFETY: both factories have this type, and the logger is static.
        unsafe {
            let create = symbol::<Factory>(&self.core, factory)?;
            Ok(create(logger::pointer(self.abi), self.version_number))
        }
    }

    /// Only a build needs the parser, so its absence would otherwise show late.
    pub fn check_parser(&self) -> Result<()> {
        self.parser().map(drop)
    }

    pub(super) fn parser(&self) -> Result<&'static SharedLibrary> {
        static PARSER: OnceLock<Result<SharedLibrary, String>> = OnceLock::new();
        let major = self.version.major;
        let name = if self.version.rtx { "libtensorrt_onnxparser_rtx" } else { "libnvonnxparser" };
        let parser = PARSER.get_or_init(|| open(&format!("{name}.so.{major}")));
        parser.as_ref().map_err(|why| does_not_load("TensorRT's ONNX parser", why))
    }

    /// Registers NVIDIA's plugins. They bring cuDNN and cuBLAS with them, which take hundreds of megabytes, so the
    /// daemon does this only for an engine that does not load without them.
    pub(super) fn register_plugins(&self) -> Result<()> {
        type Init = unsafe extern "C" fn(*mut c_void, *const c_char) -> bool;
        static PLUGINS: OnceLock<Result<SharedLibrary, String>> = OnceLock::new();
        let plugins = PLUGINS.get_or_init(|| open(&format!("libnvinfer_plugin.so.{}", self.version.major)));
        let plugins = plugins.as_ref().map_err(|why| does_not_load("TensorRT's plugin library", why))?;
        // SAFETY: this is the function's type, the library is static, and so are both arguments.
        let is_registered = unsafe {
            let init = symbol::<Init>(plugins, "initLibNvInferPlugins")?;
            init(logger::pointer(self.abi), c"".as_ptr())
        };
        if !is_registered {
            return Err(failure!("TensorRT's plugins did not register: {}", logger::explanation()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_numbers_choose_the_table_or_are_refused_by_name() {
        let abi = |number| Version::decode(number, false).abi().map_err(|error| error.message);
        assert_eq!(abi(8502), Ok(Abi::V8));
        assert_eq!(abi(8602), Ok(Abi::V8));
        assert_eq!(abi(101_602), Ok(Abi::V10));
        assert_eq!(abi(110_401), Ok(Abi::V11));
        assert!(abi(8201).unwrap_err().starts_with("TensorRT 8.2.1 is too old"));
        assert!(abi(120_000).unwrap_err().starts_with("TensorRT 12.0.0 is not supported"));

        let rtx_abi = |number| Version::decode(number, true).abi().map_err(|error| error.message);
        assert_eq!(rtx_abi(10_701), Ok(Abi::V11));
        assert!(rtx_abi(10_200).unwrap_err().starts_with("TensorRT-RTX 1.2.0 is not supported"));
    }
}
