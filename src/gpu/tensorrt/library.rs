//! Finding TensorRT's shared libraries and their version.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use libloading::os::unix::{Library as Shared, RTLD_GLOBAL, RTLD_LAZY};
use serde::{Deserialize, Serialize};

use super::logger;
use super::slots::Abi;
use crate::error::{Result, failure};

const INSTALL: &str = "On a Jetson, install it with `sudo apt install nvidia-tensorrt`; elsewhere, put its folder in \
                       LD_LIBRARY_PATH or set `model.backend: cpu`";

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

    /// The TensorRT release whose parser and typing rules this one follows.
    pub fn release(self) -> (i32, i32) {
        if self.rtx { (11, 0) } else { (self.major, self.minor) }
    }

    /// Whether the builder chooses the precision. From 11 on, the model's own types do.
    pub fn has_fp16_switch(self) -> bool {
        self.release().0 < 11
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "TensorRT{} {}.{}.{}", if self.rtx { "-RTX" } else { "" }, self.major, self.minor, self.patch)
    }
}

/// The core library. It is never unloaded, because its objects' tables point into it.
pub struct Library {
    core: Shared,
    number: i32,
    pub version: Version,
    pub(super) abi: Abi,
}

fn open(name: &str) -> Result<Shared, String> {
    // SAFETY: the initialisers of NVIDIA's libraries have no preconditions.
    unsafe { Shared::open(Some(name), RTLD_LAZY | RTLD_GLOBAL) }
        .map_err(|error| std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string))
}

/// # Safety
/// `T` must be the symbol's function type, and the library must never be unloaded.
pub(super) unsafe fn symbol<T: Copy>(library: &Shared, name: &str) -> Result<T> {
    // SAFETY: passed on to the caller.
    unsafe { library.get::<T>(name) }
        .map(|symbol| *symbol)
        .map_err(|_| failure!("the installed TensorRT has no `{name}`; reinstall it"))
}

impl Library {
    pub fn get() -> Result<&'static Self> {
        static LIBRARY: OnceLock<Result<Library>> = OnceLock::new();
        LIBRARY.get_or_init(Self::find).as_ref().map_err(Clone::clone)
    }

    fn find() -> Result<Self> {
        // The last names are tried only so that an unsupported version is refused by name.
        let names = ["nvinfer.so.11", "nvinfer.so.10", "nvinfer.so.8", "tensorrt_rtx.so.1"];
        let mut broken = None;
        for name in names.into_iter().chain(["nvinfer.so.12", "nvinfer.so.9", "nvinfer.so.7", "nvinfer.so"]) {
            let name = format!("lib{name}");
            match open(&name) {
                Ok(core) => {
                    // SAFETY: this is the function's type in every version, and it has no preconditions.
                    let number = unsafe { symbol::<unsafe extern "C" fn() -> i32>(&core, "getInferLibVersion")?() };
                    let version = Version::decode(number, name.contains("rtx"));
                    return Ok(Self { abi: version.abi()?, core, number, version });
                }
                Err(why) if !why.starts_with(&format!("{name}: cannot open")) => broken = Some((name, why)),
                Err(_) => {}
            }
        }
        Err(match broken {
            Some((name, why)) => failure!("TensorRT ({name}) is installed but does not load: {why}. {INSTALL}"),
            None => failure!("TensorRT (libnvinfer.so.8, .10 or .11) was not found. {INSTALL}"),
        })
    }

    /// Calls `createInferBuilder_INTERNAL` or `createInferRuntime_INTERNAL`.
    pub(super) fn create(&self, factory: &str) -> Result<*mut c_void> {
        type Factory = unsafe extern "C" fn(*mut c_void, i32) -> *mut c_void;
        // SAFETY: both factories have this type, and the logger is static.
        Ok(unsafe { symbol::<Factory>(&self.core, factory)?(logger::pointer(self.abi), self.number) })
    }

    /// Only a build needs the parser, so its absence would otherwise show late.
    pub fn check_parser(&self) -> Result<()> {
        self.parser().map(drop)
    }

    pub(super) fn parser(&self) -> Result<&'static Shared> {
        static PARSER: OnceLock<Result<Shared, String>> = OnceLock::new();
        let major = self.version.major;
        let name = if self.version.rtx { "libtensorrt_onnxparser_rtx" } else { "libnvonnxparser" };
        PARSER.get_or_init(|| open(&format!("{name}.so.{major}"))).as_ref().map_err(|why| {
            failure!("TensorRT's ONNX parser does not load: {why}. Install it with `sudo apt install libnvonnxparsers{major}`")
        })
    }

    /// Registers NVIDIA's plugins, if they are installed. They bring cuDNN and cuBLAS with them, which take hundreds
    /// of megabytes, so this is done only for an engine that does not load without.
    pub(super) fn register_plugins(&self) -> bool {
        type Init = unsafe extern "C" fn(*mut c_void, *const c_char) -> bool;
        static PLUGINS: OnceLock<Option<Shared>> = OnceLock::new();
        let plugins = PLUGINS.get_or_init(|| open(&format!("libnvinfer_plugin.so.{}", self.version.major)).ok());
        // SAFETY: this is the function's type, the library is static, and so are both arguments.
        plugins.as_ref().is_some_and(|plugins| unsafe {
            symbol::<Init>(plugins, "initLibNvInferPlugins")
                .is_ok_and(|init| init(logger::pointer(self.abi), c"".as_ptr()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_numbers_choose_the_table_or_are_refused_by_name() {
        let abi = |number, rtx| Version::decode(number, rtx).abi().map_err(|error| error.message);
        assert_eq!(abi(8502, false), Ok(Abi::V8));
        assert_eq!(abi(8602, false), Ok(Abi::V8));
        assert_eq!(abi(101_602, false), Ok(Abi::V10));
        assert_eq!(abi(110_401, false), Ok(Abi::V11));
        assert_eq!(abi(10_701, true), Ok(Abi::V11));
        assert!(abi(8201, false).unwrap_err().starts_with("TensorRT 8.2.1 is too old"));
        assert!(abi(120_000, false).unwrap_err().starts_with("TensorRT 12.0.0 is not supported"));
        assert!(abi(10_200, true).unwrap_err().starts_with("TensorRT-RTX 1.2.0 is not supported"));
    }
}
