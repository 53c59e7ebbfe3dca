//! A bounded queue in front of an output that runs on a thread of its own.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::time::{Duration, Instant};

use crate::domain::Message;
use crate::error::Result;
use crate::telemetry::Monitor;

/// About half a minute of messages. When it is full, new ones are dropped and counted.
const CAPACITY: usize = 1024;

/// A message on its way out.
pub struct Parcel {
    pub message: Message,
    pub handed_over: Instant,
    json: std::sync::OnceLock<String>,
}

impl Parcel {
    pub fn new(message: Message) -> Arc<Self> {
        Arc::new(Self { message, handed_over: Instant::now(), json: std::sync::OnceLock::new() })
    }

    /// Made once, by the first output that needs it.
    pub fn json(&self) -> &str {
        self.json.get_or_init(|| serde_json::to_string(&self.message).unwrap_or_default())
    }
}

/// Takes messages without ever blocking.
pub trait Inlet: Send + Sync {
    /// `false` if the message had to be dropped.
    fn offer(&self, parcel: &Arc<Parcel>) -> bool;
}

impl Inlet for SyncSender<Arc<Parcel>> {
    fn offer(&self, parcel: &Arc<Parcel>) -> bool {
        !matches!(self.try_send(parcel.clone()), Err(TrySendError::Full(_)))
    }
}

/// An output's thread. It ends when its inlet is dropped and its queue is empty.
pub struct Worker(Receiver<()>);

impl Worker {
    pub fn start(
        name: &'static str,
        monitor: Arc<Monitor>,
        work: impl FnOnce(&mut dyn Iterator<Item = Arc<Parcel>>) + Send + 'static,
    ) -> Result<(Box<dyn Inlet>, Self)> {
        let ((inlet, parcels), (done, finished)) = (sync_channel::<Arc<Parcel>>(CAPACITY), sync_channel(0));
        crate::sync::spawn(name, move || {
            // An output asks for the next message when it is done with the last.
            let mut last = None::<Instant>;
            work(&mut std::iter::from_fn(|| {
                last.take().into_iter().for_each(|since| monitor.metrics.delivered(name, since.elapsed()));
                parcels.recv().ok().inspect(|parcel| last = Some(parcel.handed_over))
            }));
            drop(done);
        })?;
        Ok((Box::new(inlet), Self(finished)))
    }

    /// Waits for the queue to empty, but not for a reader that has stalled.
    pub fn finish(self) {
        let _ = self.0.recv_timeout(Duration::from_secs(3));
    }
}
