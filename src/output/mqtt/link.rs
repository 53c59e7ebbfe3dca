//! Keeps a connection to the broker, and tells the publisher what happens on it.
//!
//! Each connection gets a new client and a clean session. `rumqttc` forgets unacknowledged messages when the broker
//! has forgotten the session, so sending them again is the backlog's job.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use rumqttc::{
    AsyncClient, ConnectionError, Event, LastWill, MqttOptions, Outgoing, Packet, QoS, TlsConfiguration, Transport,
};

use super::explain::explain;
use super::settings::ConnectionSettings;
use crate::domain::Timestamp;
use crate::error::{Result, failure};
use crate::output::async_task;
use crate::output::queue::Waker;
use crate::output::vitals::Failure;
use crate::sync::Task;

/// The most messages that are sent and not yet acknowledged.
pub const WINDOW: usize = 64;
/// In bytes.
pub const MAX_PAYLOAD: usize = 1 << 20;
/// The most news that waits for the publisher. Past it, the link waits.
pub const MAX_NEWS: usize = 8192;
/// No command is longer, in bytes.
const MAX_COMMAND: usize = 32;
/// Room in a packet for its topic and header, in bytes.
const MAX_HEADER: usize = 4096;
/// The client's own limits are above the window, so that only the window holds a publication back.
const CLIENT_CAPACITY: usize = 2 * WINDOW;
const CLIENT_MAX_IN_FLIGHT: u16 = 4 * WINDOW as u16;
const MIN_RETRY_PAUSE: Duration = Duration::from_millis(250);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(2);
/// After a connection that lasted this many keep-alive periods, the pause starts again from its minimum.
const STABLE_AFTER_KEEP_ALIVES: u32 = 4;

/// What happened on the connection.
pub enum LinkNews {
    Connected(AsyncClient),
    /// Of the connection's publications, counted from 0.
    Acknowledged(u64),
    /// The broker retains something on this topic.
    FoundRetained(String),
    /// Someone has just published this on the topic for commands.
    Command(Vec<u8>),
    Disconnected(Failure),
}

/// The handle of the link's thread. Dropping it stops the thread, and discards its unread news.
pub struct Link {
    news: Receiver<LinkNews>,
    _task: Task,
}

impl Link {
    /// `will` is the status that the broker publishes if the connection breaks. `waker` is used with all news.
    pub fn start(settings: ConnectionSettings, will: String, waker: Waker) -> Result<Self> {
        let (sender, news) = sync_channel(MAX_NEWS);
        let thread = LinkThread { settings, will, news: sender, waker };
        let runtime = async_task::new_runtime().map_err(|error| failure!("{error}"))?;
        let task = async_task::spawn("mqtt-link", runtime, thread.keep_connected())?;
        Ok(Self { news, _task: task })
    }

    pub fn next_news(&self, patience: Duration) -> Option<LinkNews> {
        self.news.recv_timeout(patience).ok()
    }
}

/// What the link's thread owns.
struct LinkThread {
    settings: ConnectionSettings,
    will: String,
    news: SyncSender<LinkNews>,
    waker: Waker,
}

impl LinkThread {
    async fn keep_connected(self) {
        let mut pause = MIN_RETRY_PAUSE;
        loop {
            let began = Timestamp::now();
            let error = self.run_connection().await;
            self.tell(LinkNews::Disconnected(explain(&error)));
            let was_stable = began.elapsed() > STABLE_AFTER_KEEP_ALIVES * self.settings.keep_alive;
            pause = if was_stable { MIN_RETRY_PAUSE } else { (pause * 2).min(MAX_RETRY_PAUSE) };
            // A fleet must not come back all at once.
            let jitter = 0.5 + fastrand::f32() / 2.0;
            tokio::time::sleep(pause.mul_f32(jitter)).await;
        }
    }

    /// One connection, from its attempt to the error that ends it.
    async fn run_connection(&self) -> ConnectionError {
        let (client, mut events) = AsyncClient::new(self.options(), CLIENT_CAPACITY);
        events.network_options.set_connection_timeout(self.settings.keep_alive.as_secs());
        events.network_options.set_tcp_nodelay(true);
        let mut sent = 0;
        let mut numbers_by_packet_id = HashMap::new();
        let error = loop {
            match events.poll().await {
                Ok(Event::Incoming(Packet::ConnAck(_))) => self.tell(LinkNews::Connected(client.clone())),
                Ok(Event::Outgoing(Outgoing::Publish(packet_id))) => {
                    numbers_by_packet_id.insert(packet_id, sent);
                    sent += 1;
                }
                Ok(Event::Incoming(Packet::PubAck(ack))) => self.acknowledge(&mut numbers_by_packet_id, ack.pkid),
                // A retained command is an old one, and would undo every later change at each connection.
                Ok(Event::Incoming(Packet::Publish(publish))) if publish.topic == self.settings.command_topic() => {
                    if !publish.retain {
                        self.tell(LinkNews::Command(publish.payload.iter().take(MAX_COMMAND).copied().collect()));
                    }
                }
                Ok(Event::Incoming(Packet::Publish(publish))) if publish.retain => {
                    self.tell(LinkNews::FoundRetained(publish.topic));
                }
                Ok(_) => {}
                Err(error) => break error,
            }
        };
        // Acknowledgements that came in one read with the end of the connection still count.
        for event in &events.state.events {
            if let Event::Incoming(Packet::PubAck(ack)) = event {
                self.acknowledge(&mut numbers_by_packet_id, ack.pkid);
            }
        }
        error
    }

    fn acknowledge(&self, numbers_by_packet_id: &mut HashMap<u16, u64>, packet_id: u16) {
        if let Some(number) = numbers_by_packet_id.remove(&packet_id) {
            self.tell(LinkNews::Acknowledged(number));
        }
    }

    fn tell(&self, news: LinkNews) {
        // This fails only once the publisher has dropped the link.
        let _ = self.news.send(news);
        self.waker.wake();
    }

    fn options(&self) -> MqttOptions {
        let settings = &self.settings;
        let will = LastWill::new(settings.status_topic(), self.will.as_str(), QoS::AtLeastOnce, settings.retain);
        let mut options = MqttOptions::new(&settings.client_id, &settings.broker.host, settings.broker.port);
        options
            .set_keep_alive(settings.keep_alive)
            .set_inflight(CLIENT_MAX_IN_FLIGHT)
            .set_max_packet_size(MAX_PAYLOAD, MAX_PAYLOAD + MAX_HEADER)
            .set_last_will(will);
        if let Some(login) = &settings.login {
            options.set_credentials(&login.username, &login.password);
        }
        if let Some(tls) = &settings.tls {
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(tls.config.clone())));
        }
        options
    }
}
