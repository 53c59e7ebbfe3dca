//! What the routes can reach.
//!
//! Locks: `config` and `events` are held only to read or change them, with no other lock and never across an `await`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use tokio::sync::{Semaphore, broadcast};

use super::jpeg_cache::JpegCache;
use super::latest::LatestFrames;
use super::settings::HttpSettings;
use crate::config::Config;
use crate::domain::{Message, ZoneEvent};
use crate::output::contract::OutputServices;
use crate::output::queue::Waker;
use crate::output::report::Report;
use crate::sync::lock;
use crate::telemetry::Monitor;

/// A stream that is this many messages behind loses the oldest.
pub const STREAM_CAPACITY: usize = 256;
const MAX_EVENTS: usize = 200;

/// A zone event with the time of its message.
#[derive(Serialize)]
pub struct TimedEvent {
    time: String,
    #[serde(flatten)]
    event: ZoneEvent,
}

/// Shared by the output's thread, which fills it, and the server's.
pub struct AppState {
    pub monitor: Arc<Monitor>,
    pub output_names: Vec<&'static str>,
    pub config: Mutex<Config>,
    /// Reports for the open streams. Each has a message, and none has frames.
    pub messages: broadcast::Sender<Report>,
    /// One permit for each stream that may be open.
    pub stream_permits: Arc<Semaphore>,
    pub latest: LatestFrames,
    pub jpegs: JpegCache,
    /// Newest first.
    pub events: Mutex<VecDeque<TimedEvent>>,
    /// Held by whoever reads the stored alarms.
    pub disk_turn: Arc<tokio::sync::Mutex<()>>,
}

impl AppState {
    pub fn new(settings: &HttpSettings, services: &OutputServices, waker: Waker) -> Self {
        Self {
            monitor: services.monitor.clone(),
            output_names: services.output_names.clone(),
            config: Mutex::new(settings.config.clone()),
            messages: broadcast::Sender::new(STREAM_CAPACITY),
            stream_permits: Arc::new(Semaphore::new(settings.server.max_clients / 2)),
            latest: LatestFrames::new(waker),
            jpegs: JpegCache::default(),
            events: Mutex::default(),
            disk_turn: Arc::default(),
        }
    }

    pub fn remember_events(&self, message: &Message) {
        let mut events = lock(&self.events);
        for event in &message.events {
            events.push_front(TimedEvent { time: message.time.clone(), event: event.clone() });
        }
        events.truncate(MAX_EVENTS);
    }
}
