//! The `ILogger` that TensorRT calls. It keeps the errors, so that a failed call can be explained.

use std::ffi::{c_char, c_void};
use std::sync::Mutex;

use super::object::text;
use super::slots::Abi;
use crate::sync::lock;

const MAX_ERRORS: usize = 16;
const MAX_LENGTH: usize = 2000;

type Listener = Box<dyn Fn(i32, &str) + Send>;

static ERRORS: Mutex<Vec<String>> = Mutex::new(Vec::new());
static LISTENER: Mutex<Option<Listener>> = Mutex::new(None);

pub const WARNING: i32 = 2;

#[repr(C)]
struct InterfaceInfo {
    kind: *const c_char,
    major: i32,
    minor: i32,
}

type Log = unsafe extern "C" fn(*mut c_void, i32, *const c_char);
type Destructor = extern "C" fn(*mut c_void);

#[repr(C)]
struct PlainTable(Log, Destructor, Destructor);

#[repr(C)]
struct VersionedTable(
    extern "C" fn(*mut c_void) -> i32,
    extern "C" fn(*mut c_void) -> InterfaceInfo,
    Destructor,
    Destructor,
    Log,
);

/// An object with no fields is just a pointer to its table.
static PLAIN: &PlainTable = &PlainTable(log, keep, keep);
static VERSIONED: &VersionedTable = &VersionedTable(language, interface, keep, keep, log);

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
    let message = unsafe { text(message) };
    let message = message[..message.floor_char_boundary(MAX_LENGTH)].trim();
    // A panic must not unwind into C++.
    let _ = std::panic::catch_unwind(|| {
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
    });
}

extern "C" fn keep(_: *mut c_void) {}

/// `APILanguage::kCPP`.
extern "C" fn language(_: *mut c_void) -> i32 {
    0
}

extern "C" fn interface(_: *mut c_void) -> InterfaceInfo {
    InterfaceInfo { kind: c"ILogger".as_ptr(), major: 1, minor: 0 }
}
