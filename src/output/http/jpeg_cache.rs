//! Bounds the cost of encoding frames. They are encoded off the server's thread, one at a time, and for at most half
//! of the time, however many clients ask.
//!
//! Locks: one asynchronous mutex, which is held through a pause and an encoding. The lock of the latest frames is
//! taken inside it.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use tokio::sync::Mutex;

use super::latest::{LatestFrames, Preview};
use crate::domain::{Camera, PerCamera, Timestamp};

/// Clients that ask within this time of an encoding get its result.
const FRESH_FOR: Duration = Duration::from_millis(100);
const WAIT_FOR_FRAME: Duration = Duration::from_secs(3);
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
    bytes: Bytes,
}

impl Entries {
    fn entry(&mut self, kind: ImageKind) -> &mut Option<Encoded> {
        match kind {
            ImageKind::View => &mut self.view,
            ImageKind::Snapshot(camera) => &mut self.snapshots[camera],
        }
    }

    fn fill(&mut self, kind: ImageKind, encode: impl FnOnce() -> Vec<u8>) -> Bytes {
        let began = Timestamp::now();
        let bytes = Bytes::from(encode());
        let finished = Timestamp::now();
        self.pause_until = Some(finished + finished.since(began));
        *self.entry(kind) = Some(Encoded { finished, bytes: bytes.clone() });
        bytes
    }
}

impl JpegCache {
    /// A fresh image, or else what `encode` makes of the latest frames. `None` if no suitable frame comes in time.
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
            {
                return Some(encoded.bytes.clone());
            }
            if let Some(until) = entries.pause_until {
                tokio::time::sleep(until.since(Timestamp::now())).await;
            }
            if let Some(preview) = latest.request(Timestamp::now())
                && kind.can_be_made_from(&preview)
            {
                // The lock goes with the work, so a client that hangs up cannot start a second encoding beside it.
                let work = move || entries.fill(kind, || encode(preview));
                return tokio::task::spawn_blocking(work).await.ok();
            }
            drop(entries);
            if asked.elapsed() > WAIT_FOR_FRAME {
                return None;
            }
            tokio::time::sleep(CHECK_FOR_FRAME_EVERY).await;
        }
    }
}
