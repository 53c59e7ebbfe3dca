//! Bounds the cost of encoding frames. They are encoded off the server's thread, one at a time, and for at most half
//! of the time, however many clients ask.
//!
//! Locks: one asynchronous mutex, which is held through a pause and an encoding. The lock of the latest frames is
//! taken inside it.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use tokio::sync::Mutex;

use super::latest::{Latest, LatestFrames, Preview};
use crate::domain::{Camera, PerCamera, Timestamp};

/// Clients that ask within this time of an encoding get its result.
const FRESH_FOR: Duration = Duration::from_millis(100);
/// How long a request waits for a camera that is missing from the other's live frames.
const WAIT_FOR_CAMERA: Duration = Duration::from_secs(3);
/// The longest wait for a frame, however slow the rig is.
const MAX_WAIT: Duration = Duration::from_secs(7);
const CHECK_FOR_FRAME_EVERY: Duration = Duration::from_millis(20);

/// What a client can ask for.
#[derive(Clone, Copy)]
pub enum ImageKind {
    /// All the frames of a report, for the live page.
    View,
    Snapshot(Camera),
}

impl ImageKind {
    fn can_be_made_from(self, preview: &Preview) -> bool {
        match self {
            Self::View => preview.frames.set.present().next().is_some(),
            Self::Snapshot(camera) => preview.frames.set[camera].is_some(),
        }
    }
}

/// The last image of each kind.
#[derive(Default)]
pub struct JpegCache {
    entries: Arc<Mutex<Entries>>,
}

#[derive(Default)]
struct Entries {
    view: Option<Encoded>,
    snapshots: PerCamera<Option<Encoded>>,
    /// No encoding starts before this time. The pause after each is as long as it took.
    pause_until: Option<Timestamp>,
}

struct Encoded {
    finished: Timestamp,
    /// When its frames go stale.
    live_until: Timestamp,
    bytes: Bytes,
}

impl Entries {
    fn entry(&mut self, kind: ImageKind) -> &mut Option<Encoded> {
        match kind {
            ImageKind::View => &mut self.view,
            ImageKind::Snapshot(camera) => &mut self.snapshots[camera],
        }
    }

    fn fill(&mut self, kind: ImageKind, live_until: Timestamp, encode: impl FnOnce() -> Vec<u8>) -> Bytes {
        let began = Timestamp::now();
        let bytes = Bytes::from(encode());
        let finished = Timestamp::now();
        self.pause_until = Some(finished + finished.since(began));
        *self.entry(kind) = Some(Encoded { finished, live_until, bytes: bytes.clone() });
        bytes
    }
}

impl JpegCache {
    /// A fresh image, or else what `encode` makes of the latest frames. `None` if no live frame comes in time.
    pub async fn get_or_encode(
        &self,
        kind: ImageKind,
        latest: &LatestFrames,
        encode: impl FnOnce(Preview) -> Vec<u8> + Send + 'static,
    ) -> Option<Bytes> {
        let asked = Timestamp::now();
        loop {
            let mut entries = self.entries.clone().lock_owned().await;
            if let Some(encoded) = entries.entry(kind)
                && encoded.finished + FRESH_FOR > asked
                && Timestamp::now() < encoded.live_until
            {
                return Some(encoded.bytes.clone());
            }
            if let Some(until) = entries.pause_until {
                tokio::time::sleep(until.since(Timestamp::now())).await;
            }
            let patience = match latest.request(Timestamp::now()) {
                Latest::Live { preview, until } if kind.can_be_made_from(&preview) => {
                    // The lock goes with the work, so a client that hangs up cannot start a second encoding beside it.
                    let work = move || entries.fill(kind, until, || encode(preview));
                    return tokio::task::spawn_blocking(work).await.ok();
                }
                Latest::Live { .. } => WAIT_FOR_CAMERA,
                Latest::Awaited { within } => within.min(MAX_WAIT),
                Latest::Stale => return None,
            };
            drop(entries);
            if asked.elapsed() > patience {
                return None;
            }
            tokio::time::sleep(CHECK_FOR_FRAME_EVERY).await;
        }
    }
}
