//! Keeps NVIDIA's libraries away from an X display.
//!
//! They need none. With a `DISPLAY` that ssh forwards, or that is another user's, they fail to start EGL.
#![allow(unsafe_code)]

/// This must be called while the process has only one thread.
pub fn forget_display() {
    // SAFETY: the process has no other thread that could read the environment.
    unsafe { std::env::remove_var("DISPLAY") };
}
