//! Who watches which stream. A viewer who stalls fills only a queue of their own.
//!
//! Locks: the list's mutex is held to change it and to queue packets, which never waits.

use std::sync::Mutex;

use gstreamer_app::AppSrc;

use crate::domain::Timestamp;
use crate::sync::lock;
use crate::video::{Packet, View};

/// With this much waiting for them, a viewer misses the rest up to a later key frame.
const MAX_QUEUED_BYTES: u64 = 1 << 20;

struct Viewer {
    view: View,
    /// The head of the viewer's own pipeline.
    source: AppSrc,
    /// The time of the viewer's first packet.
    start: Option<Timestamp>,
    needs_key_frame: bool,
}

/// The viewers of all streams.
#[derive(Default)]
pub struct Audience {
    viewers: Mutex<Vec<Viewer>>,
}

impl Audience {
    pub fn join(&self, view: View, source: AppSrc) {
        lock(&self.viewers).push(Viewer { view, source, start: None, needs_key_frame: true });
    }

    pub fn leave(&self, source: &AppSrc) {
        lock(&self.viewers).retain(|viewer| viewer.source != *source);
    }

    pub fn count(&self) -> usize {
        lock(&self.viewers).len()
    }

    pub fn watches(&self, view: View) -> bool {
        lock(&self.viewers).iter().any(|viewer| viewer.view == view)
    }

    pub fn show(&self, view: View, packet: &Packet) {
        for viewer in lock(&self.viewers).iter_mut().filter(|viewer| viewer.view == view) {
            let is_behind = viewer.source.current_level_bytes() > MAX_QUEUED_BYTES;
            if is_behind || (viewer.needs_key_frame && !packet.is_key_frame) {
                viewer.needs_key_frame = true;
                continue;
            }
            let buffer = packet.buffer(*viewer.start.get_or_insert(packet.time));
            // A pipeline that has yet to start takes nothing.
            viewer.needs_key_frame = viewer.source.push_buffer(buffer).is_err();
        }
    }
}
