//! One connection's publications that are in flight: sent, and not yet acknowledged.

use std::collections::VecDeque;
use std::time::Duration;

use rumqttc::{AsyncClient, QoS};

use super::lanes::Lane;
use super::link::WINDOW;
use super::pace::{Permit, ReplayPace};
use crate::domain::Timestamp;

/// Where a publication came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Backlog(Lane),
    /// A topic that the broker is to retain.
    Retained,
}

struct InFlight {
    origin: Origin,
    permit: Permit,
    acknowledged: bool,
}

/// A connection that the broker has accepted.
pub struct Session {
    client: AsyncClient,
    /// Whether the broker may be asked to retain a publication.
    may_retain: bool,
    /// Oldest first, and at most [`WINDOW`].
    in_flight: VecDeque<InFlight>,
    /// How many publications came before the first of `in_flight`.
    completed: u64,
    /// When the first of `in_flight` became the first.
    waiting_since: Timestamp,
}

impl Session {
    pub fn new(client: AsyncClient, may_retain: bool, now: Timestamp) -> Self {
        Self { client, may_retain, in_flight: VecDeque::new(), completed: 0, waiting_since: now }
    }

    /// `None` if the next publication must wait.
    pub fn permit(&self, pace: &mut ReplayPace, now: Timestamp) -> Option<Permit> {
        let is_probing = self.in_flight.front().is_some_and(|oldest| oldest.permit == Permit::Probe);
        if is_probing || self.in_flight.len() >= WINDOW {
            return None;
        }
        pace.permit(self.in_flight.len(), now)
    }

    /// How long the broker has owed the next acknowledgement.
    pub fn waited(&self, now: Timestamp) -> Duration {
        if self.is_idle() { Duration::ZERO } else { now.since(self.waiting_since) }
    }

    /// The terms of the publication at which the broker stopped. `None` if it took none, which no rate explains.
    pub fn stopped_at(&self) -> Option<Permit> {
        self.in_flight.front().filter(|_| self.completed > 0).map(|oldest| oldest.permit)
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// If the broker has taken something on this connection and a message of a backlog is next: that message's lane.
    pub fn stands_in(&self) -> Option<Lane> {
        match self.in_flight.front()?.origin {
            Origin::Backlog(lane) if self.completed > 0 => Some(lane),
            _ => None,
        }
    }

    pub fn publish(&mut self, origin: Origin, permit: Permit, topic: String, payload: Vec<u8>) {
        if self.is_idle() {
            self.waiting_since = Timestamp::now();
        }
        let retain = self.may_retain && origin == Origin::Retained;
        // The client's channel is larger than the window, so this fails only once the connection has ended, and that
        // news is on its way.
        let _ = self.client.try_publish(topic, QoS::AtLeastOnce, retain, payload);
        self.in_flight.push_back(InFlight { origin, permit, acknowledged: false });
    }

    pub fn subscribe(&self, filter: String) {
        let _ = self.client.try_subscribe(filter, QoS::AtMostOnce);
    }

    /// Leaves a retained status, and disconnects in good order so that the broker does not publish the last will.
    pub fn disconnect(&self, status_topic: String, status: String) {
        let _ = self.client.try_publish(status_topic, QoS::AtLeastOnce, self.may_retain, status);
        let _ = self.client.try_disconnect();
    }

    /// Marks a publication, counted from 0 on this connection. Returns the lane of each message that this
    /// completes: they complete in order, though acknowledgements may not come in order.
    pub fn acknowledge(&mut self, number: u64, pace: &mut ReplayPace, now: Timestamp) -> Vec<Lane> {
        if let Some(position) = number.checked_sub(self.completed)
            && let Some(publication) = self.in_flight.get_mut(position as usize)
        {
            publication.acknowledged = true;
        }
        let mut from_backlog = Vec::new();
        while let Some(oldest) = self.in_flight.front()
            && oldest.acknowledged
        {
            if let Origin::Backlog(lane) = oldest.origin {
                from_backlog.push(lane);
            }
            pace.taken(oldest.permit, now);
            self.waiting_since = now;
            self.in_flight.pop_front();
            self.completed += 1;
        }
        from_backlog
    }
}
