//! The `ILogger` that TensorRT calls. It keeps the errors, so that a failed call can be explained.
//!
//! Locks: `ERRORS` and `LISTENER` are never held together. TensorRT may log from any thread, and the listener runs
//! with `LISTENER` held, so it must not call TensorRT or [`listen`].

use std::ffi::{c_char, c_void};
use std::sync::Mutex;

use super::object::string_from_c;
use super::slots::Abi;
use crate::sync::lock;

/// Later errors are dropped until these have been taken.
const MAX_ERRORS: usize = 16;
const MAX_MESSAGE_BYTES: usize = 2000;

/// Is given each message with its severity.
type Listener = Box<dyn Fn(i32, &str) + Send>;

static ERRORS: Mutex<Vec<String>> = Mutex::new(Vec::new());
static LISTENER: Mutex<Option<Listener>> = Mutex::new(None);

/// `ILogger::Severity::kWARNING`. Lower numbers are errors, and higher ones information.
pub const WARNING: i32 = 2;

/// `nvinfer1::InterfaceInfo`.
#[repr(C)]
struct InterfaceInfo {
    kind: *const c_char,
    major: i32,
    minor: i32,
}

type Log = unsafe extern "C" fn(*mut c_void, i32, *const c_char);
type Destructor = extern "C" fn(*mut c_void);

/// The virtual table of `ILogger` in TensorRT 8 and 10.
#[repr(C)]
struct PlainTable {
    log: Log,
    destructor: Destructor,
    deleting_destructor: Destructor,
}

/// The virtual table of `ILogger` in TensorRT 11, where it is a versioned interface.
#[repr(C)]
struct VersionedTable {
    api_language: extern "C" fn(*mut c_void) -> i32,
    interface_info: extern "C" fn(*mut c_void) -> InterfaceInfo,
    destructor: Destructor,
    deleting_destructor: Destructor,
    log: Log,
}

// A C++ object with no fields is just a pointer to its table, so each of these references is a whole logger.
static PLAIN: &PlainTable = &PlainTable { log, destructor: destroy_nothing, deleting_destructor: destroy_nothing };
static VERSIONED: &VersionedTable = &VersionedTable {
    api_language,
    interface_info,
    destructor: destroy_nothing,
    deleting_destructor: destroy_nothing,
    log,
};

/// The `ILogger*` to give to TensorRT. It is valid until the process ends.
pub fn pointer(abi: Abi) -> *mut c_void {
    match abi {
        Abi::V8 | Abi::V10 => (&raw const PLAIN).cast_mut().cast(),
        Abi::V11 => (&raw const VERSIONED).cast_mut().cast(),
    }
}

/// Sends every message that is not an error to `listener`, in place of the log.
pub fn listen(listener: Listener) {
    *lock(&LISTENER) = Some(listener);
}

/// The errors since the last call, oldest first: later ones are usually consequences.
pub fn take_errors() -> Vec<String> {
    std::mem::take(&mut lock(&ERRORS))
}

/// The errors since the last call, as one text.
pub fn explanation() -> String {
    let errors = take_errors();
    if errors.is_empty() { "TensorRT gave no reason".into() } else { errors.join("; then: ") }
}

unsafe extern "C" fn log(_: *mut c_void, severity: i32, message: *const c_char) {
    // SAFETY: TensorRT passes a C string.
    let message = unsafe { string_from_c(message) };
    let message = message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].trim();
    // A panic must not unwind into C++.
    let _ = std::panic::catch_unwind(|| dispatch(severity, message));
}

fn dispatch(severity: i32, message: &str) {
    if severity < WARNING {
        let mut errors = lock(&ERRORS);
        if errors.len() < MAX_ERRORS {
            errors.push(message.into());
        }
    } else if let Some(listener) = &*lock(&LISTENER) {
        listener(severity, message);
    } else if severity == WARNING {
        log::debug!("TensorRT: {message}");
    }
}

/// The loggers are static, so there is nothing to destroy.
extern "C" fn destroy_nothing(_: *mut c_void) {}

/// `APILanguage::kCPP`.
extern "C" fn api_language(_: *mut c_void) -> i32 {
    0
}

extern "C" fn interface_info(_: *mut c_void) -> InterfaceInfo {
    InterfaceInfo { kind: c"ILogger".as_ptr(), major: 1, minor: 0 }
}
