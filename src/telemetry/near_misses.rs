//! The near misses that are not yet on the disk. They wait here for the next alarm, so that a quiet rig writes nothing.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::domain::{Message, TimedNearMiss};
use crate::sync::lock;

/// Past this many, the oldest are only in the journal.
const MAX_UNSAVED: usize = 2000;

/// Oldest first.
#[derive(Default)]
pub struct NearMisses {
    unsaved: Mutex<VecDeque<TimedNearMiss>>,
}

impl NearMisses {
    pub fn add(&self, message: &Message) {
        for near_miss in &message.near_misses {
            let mut unsaved = lock(&self.unsaved);
            if unsaved.len() == MAX_UNSAVED {
                unsaved.pop_front();
            }
            unsaved.push_back(TimedNearMiss { time: message.time.clone(), near_miss: near_miss.clone() });
        }
    }

    pub fn unsaved(&self) -> Vec<TimedNearMiss> {
        lock(&self.unsaved).iter().cloned().collect()
    }

    /// This one and all before it have been stored.
    pub fn forget_through(&self, newest: &TimedNearMiss) {
        let mut unsaved = lock(&self.unsaved);
        if let Some(position) = unsaved.iter().rposition(|near_miss| near_miss == newest) {
            unsaved.drain(..=position);
        }
    }
}
