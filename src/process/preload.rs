//! Loads first the libraries that need room in the static block of thread-local storage.
//!
//! glibc keeps a small reserve of it for libraries that are loaded at run time. On aarch64, JetPack 5's glibc also
//! spends that reserve on libraries that could do without, so one that comes late fails with "cannot allocate memory in
//! static TLS block".
#![allow(unsafe_code)]

use libloading::Library;

/// libav's decoders bring the first, and NVIDIA's GStreamer plugins the second.
const LIBRARIES: [&str; 2] = ["libgomp.so.1", "libGLdispatch.so.0"];
const VARIABLE: &str = "LD_PRELOAD";

/// Loads those that are installed, here and in every child process. GStreamer's plugin scanner is one, and has the same
/// trouble.
///
/// This must be called while the process has only one thread.
pub fn preload_libraries() {
    let mut preloaded = std::env::var_os(VARIABLE).unwrap_or_default();
    for name in LIBRARIES {
        // SAFETY: the initialisers of these libraries have no preconditions.
        let Ok(library) = (unsafe { Library::new(name) }) else { continue };
        std::mem::forget(library);
        if preloaded.to_string_lossy().contains(name) {
            continue;
        }
        if !preloaded.is_empty() {
            preloaded.push(":");
        }
        preloaded.push(name);
        // SAFETY: the process has no other thread that could read the environment.
        unsafe { std::env::set_var(VARIABLE, &preloaded) };
    }
}
