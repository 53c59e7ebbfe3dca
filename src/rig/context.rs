//! What a running rig's threads share.

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::inbox::Inbox;
use crate::error::{Error, Result};
use crate::health::Evidence;
use crate::output::Dispatcher;
use crate::telemetry::Monitor;

/// What a rig needs from the process that it runs in.
pub struct RigServices {
    pub monitor: Arc<Monitor>,
    pub dispatcher: Arc<Dispatcher>,
    /// Called when the rig cannot go on: its recordings have ended, or it has failed.
    pub on_end: Box<dyn Fn(Result<()>) + Send + Sync>,
    /// Called again and again while a camera is out of this process's reach.
    pub on_restart_needed: Box<dyn Fn(Error) + Send + Sync>,
}

/// Shared by the camera threads, the inference thread and the main loop.
pub struct Context {
    pub services: RigServices,
    pub inbox: Inbox,
    /// Counts the inference thread's turns, for the watchdog.
    pub turns: AtomicU64,
    /// Whether the latest message had a detection.
    pub sees_objects: AtomicBool,
    /// The inference thread's part of the evidence. No other lock is taken under it.
    pub achieved: Mutex<Evidence>,
    /// That of the settings which the cameras were last given. No other lock is taken under it.
    pub view_key: Mutex<String>,
}

impl Context {
    pub fn new(services: RigServices) -> Self {
        let monitor = services.monitor.clone();
        Self {
            services,
            inbox: Inbox::new(move |camera, cause| monitor.count_drop(camera, cause)),
            turns: AtomicU64::new(0),
            sees_objects: AtomicBool::new(false),
            achieved: Mutex::default(),
            view_key: Mutex::default(),
        }
    }
}
