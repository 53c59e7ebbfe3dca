//! Hands each report to every output's queue, and reports the outputs that do not deliver.
//!
//! Locks: a queue's lock may be taken while the list of queues is locked, and never the other way round. Nothing waits
//! for an output's thread while the list is locked.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::picture::Darkroom;
use super::queue::{Offer, Queue};
use super::report::{Report, ReportFrames};
use super::vitals::symptom_name;
use crate::domain::{AlarmState, BestView, Message, Timestamp};
use crate::sync::lock;
use crate::telemetry::{Event, Monitor};

/// The side of the outputs that the rig's threads see.
pub struct Dispatcher {
    /// By the output's name.
    queues: Mutex<BTreeMap<&'static str, Arc<Queue>>>,
    monitor: Arc<Monitor>,
    darkroom: Darkroom,
}

impl Dispatcher {
    pub(super) fn new(monitor: Arc<Monitor>) -> Self {
        Self { queues: Mutex::default(), monitor, darkroom: Darkroom::default() }
    }

    /// Offers a report to every output, without waiting for any. `message` is absent while no model serves.
    /// `best_views` has the alarms whose picture these frames are to be.
    pub fn publish(&self, message: Option<Message>, frames: ReportFrames, best_views: Vec<BestView>) {
        let mut report = Report::new(message, frames, Timestamp::now());
        if !best_views.is_empty()
            && let Some(shot) = report.shot()
        {
            let mut alarms = report.message.iter().flat_map(|message| &message.alarms);
            let is_of_a_start = alarms.any(|alarm| alarm.state == AlarmState::Start);
            report.picture = self.darkroom.accept(shot, best_views, is_of_a_start).map(Arc::new);
        }
        for (name, queue) in lock(&self.queues).iter() {
            if queue.offer(&report) == Offer::Dropped {
                self.monitor.output_dropped(name, 1);
            }
        }
    }

    /// Raises or clears the symptom of each output that is on. A stalled output cannot do that for itself.
    pub(super) fn review(&self, now: Timestamp) {
        let mut news = Vec::new();
        for (&name, queue) in lock(&self.queues).iter() {
            let Some(symptom) = queue.vitals().symptom(name, now) else {
                self.monitor.symptoms.clear(&symptom_name(name));
                continue;
            };
            if self.monitor.symptoms.raise(symptom.clone()) {
                news.push((name, symptom));
            }
        }
        for (name, symptom) in news {
            Event::Output.entry().field("OUTPUT", name).warn(symptom);
        }
    }

    /// Lets go of every frame, because they hold the buffers of a camera that is down. It may wait a moment for an
    /// output that has some, so it is not for the inference thread.
    pub fn release_frames(&self) {
        let queues: Vec<Arc<Queue>> = lock(&self.queues).values().cloned().collect();
        for queue in queues {
            queue.release_frames();
        }
    }

    pub(super) fn connect(&self, name: &'static str, queue: Arc<Queue>) {
        lock(&self.queues).insert(name, queue);
    }

    /// Once this returns, nothing more is added to that output's queue, and it has no symptom.
    pub(super) fn disconnect(&self, name: &str) {
        lock(&self.queues).remove(name);
        self.monitor.symptoms.clear(&symptom_name(name));
    }
}
