//! Decoding JPEG on a Jetson: telling NVIDIA's decoder to expect it, and doing without that decoder where it fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use gstreamer::{self as gst, prelude::*};

/// The hardware decoder is given up after this many openings of a camera in which it gave no frame.
const MAX_FAILURES: u32 = 2;

/// Finds out whether the hardware decoder can read one camera's MJPEG. It refuses that of some webcams.
#[derive(Default)]
pub struct JpegTrial {
    /// An opening counts from its start, since the decoder may also hang.
    failures: AtomicU32,
    has_passed: AtomicBool,
}

impl JpegTrial {
    /// Whether this opening is to use the hardware decoder.
    pub fn begin(&self) -> bool {
        if self.has_passed.load(Relaxed) {
            return true;
        }
        let failures = self.failures.load(Relaxed);
        if failures == MAX_FAILURES {
            log::warn!("the hardware decoder gives no frames from a camera's MJPEG, so the CPU decodes it");
        }
        self.failures.store(failures.saturating_add(1), Relaxed);
        failures < MAX_FAILURES
    }

    pub fn pass(&self) {
        self.has_passed.store(true, Relaxed);
    }

    /// The camera itself failed in this opening, which says nothing of the decoder.
    pub fn excuse(&self) {
        self.failures.store(self.failures.load(Relaxed).saturating_sub(1), Relaxed);
    }
}

/// `decodebin` gives JPEG to NVIDIA's decoder, which reads it only with its property `mjpeg` set before it starts.
pub fn announce_jpeg_to_decoders(decodebin: &gst::Bin) {
    let is_jpeg = Arc::new(AtomicBool::new(false));
    let latest_is_jpeg = is_jpeg.clone();
    // This signal tells of each stream before an element is added for it. In between, it also tells of the raw video
    // that each possible decoder would give.
    decodebin.connect("autoplug-continue", false, move |arguments| {
        let caps = arguments.last().and_then(|caps| caps.get::<gst::Caps>().ok());
        let kind = caps.as_ref().and_then(|caps| caps.structure(0));
        if let Some(kind) = kind.filter(|kind| !kind.has_name("video/x-raw")) {
            latest_is_jpeg.store(kind.has_name("image/jpeg"), Relaxed);
        }
        Some(true.to_value())
    });
    decodebin.connect_element_added(move |_, element| {
        if is_jpeg.load(Relaxed) && element.has_property_with_type("mjpeg", bool::static_type()) {
            element.set_property("mjpeg", true);
        }
    });
}
