//! One connection's publications that are in flight: sent, and not yet acknowledged.

use std::collections::VecDeque;

use rumqttc::{AsyncClient, QoS};

use super::link::WINDOW;

/// Where a publication came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Backlog,
    /// A topic that the broker is to retain.
    Retained,
}

struct InFlight {
    origin: Origin,
    acknowledged: bool,
}

/// A connection that the broker has accepted.
pub struct Session {
    client: AsyncClient,
    /// Oldest first, and at most [`WINDOW`].
    in_flight: VecDeque<InFlight>,
    /// How many publications came before the first of `in_flight`.
    completed: u64,
}

impl Session {
    pub fn new(client: AsyncClient) -> Self {
        Self { client, in_flight: VecDeque::new(), completed: 0 }
    }

    pub fn has_room(&self) -> bool {
        self.in_flight.len() < WINDOW
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// Whether the broker has taken something on this connection, and a message of the backlog is next.
    pub fn stands_at_backlog_message(&self) -> bool {
        self.completed > 0 && self.in_flight.front().is_some_and(|oldest| oldest.origin == Origin::Backlog)
    }

    pub fn publish(&mut self, origin: Origin, topic: String, payload: Vec<u8>) {
        let retain = origin == Origin::Retained;
        // The client's channel is larger than the window, so this fails only once the connection has ended, and that
        // news is on its way.
        let _ = self.client.try_publish(topic, QoS::AtLeastOnce, retain, payload);
        self.in_flight.push_back(InFlight { origin, acknowledged: false });
    }

    pub fn subscribe(&self, filter: String) {
        let _ = self.client.try_subscribe(filter, QoS::AtMostOnce);
    }

    /// Leaves a retained status, and disconnects in good order so that the broker does not publish the last will.
    pub fn disconnect(&self, status_topic: String, status: String) {
        let retain = true;
        let _ = self.client.try_publish(status_topic, QoS::AtLeastOnce, retain, status);
        let _ = self.client.try_disconnect();
    }

    /// Marks a publication, counted from 0 on this connection. Returns how many messages of the backlog that
    /// completes: they complete in order, though acknowledgements may not come in order.
    pub fn acknowledge(&mut self, number: u64) -> usize {
        if let Some(position) = number.checked_sub(self.completed)
            && let Some(publication) = self.in_flight.get_mut(position as usize)
        {
            publication.acknowledged = true;
        }
        let mut from_backlog = 0;
        while let Some(oldest) = self.in_flight.front()
            && oldest.acknowledged
        {
            if oldest.origin == Origin::Backlog {
                from_backlog += 1;
            }
            self.in_flight.pop_front();
            self.completed += 1;
        }
        from_backlog
    }
}
