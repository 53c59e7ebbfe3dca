//! Keeps a connection to the broker, and tells the courier what happens on it.
//!
//! Each connection gets a new client and a clean session. `rumqttc` forgets unacknowledged messages when the broker
//! has forgotten the session, so sending them again is the backlog's job.

use std::collections::HashMap;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use rumqttc::{
    AsyncClient, ConnectReturnCode, ConnectionError, Event, LastWill, MqttOptions, Outgoing, Packet, QoS, StateError,
    TlsConfiguration, Transport,
};
use tokio::sync::oneshot;

use super::Input;
use super::settings::Connection;

/// The most messages that are sent and not yet acknowledged.
pub const WINDOW: usize = 64;
pub const MAX_PAYLOAD: usize = 1 << 20;
const RETRY: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];

pub enum News {
    Up(AsyncClient),
    /// Of the connection's publications, counted from 0.
    Acknowledged(u64),
    /// The broker holds something on this topic.
    Holds(String),
    /// The cause, and its fix.
    Down(String),
}

/// The link's thread ends when this is dropped.
pub struct Link {
    _running: oneshot::Sender<()>,
}

impl Link {
    pub fn start(number: u64, settings: Connection, will: String, inputs: SyncSender<Input>) -> std::io::Result<Self> {
        let (running, dropped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(4).build()?;
        crate::sync::spawn("mqtt-link", move || {
            let tell = |news| _ = inputs.send(Input::News(number, news));
            runtime.block_on(async {
                tokio::select! {
                    _ = dropped => {}
                    () = keep(&settings, &will, &tell) => {}
                }
            });
            // A name look-up may still hang.
            runtime.shutdown_background();
        })
        .map_err(std::io::Error::other)?;
        Ok(Self { _running: running })
    }
}

async fn keep(settings: &Connection, will: &str, tell: &impl Fn(News)) {
    let mut pause = RETRY[0];
    loop {
        let began = Instant::now();
        let error = converse(settings, will, tell).await;
        tell(News::Down(explain(&error)));
        pause = if began.elapsed() > 4 * settings.keep_alive { RETRY[0] } else { (pause * 2).min(RETRY[1]) };
        // A fleet must not come back all at once.
        tokio::time::sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
    }
}

fn options(settings: &Connection, will: &str) -> MqttOptions {
    let mut options = MqttOptions::new(&settings.client_id, &settings.broker.host, settings.broker.port);
    options
        .set_keep_alive(settings.keep_alive)
        .set_inflight(4 * WINDOW as u16)
        .set_max_packet_size(MAX_PAYLOAD, MAX_PAYLOAD + 4096)
        .set_last_will(LastWill::new(settings.topic("status"), will, QoS::AtLeastOnce, true));
    if let Some((user, password)) = &settings.login {
        options.set_credentials(user, password);
    }
    if let Some(tls) = &settings.tls {
        options.set_transport(Transport::Tls(TlsConfiguration::Rustls(tls.config.clone())));
    }
    options
}

/// One connection, from its attempt to the error that ends it.
async fn converse(settings: &Connection, will: &str, tell: &impl Fn(News)) -> ConnectionError {
    let (client, mut events) = AsyncClient::new(options(settings, will), 2 * WINDOW);
    events.network_options.set_connection_timeout(settings.keep_alive.as_secs());
    events.network_options.set_tcp_nodelay(true);
    let (mut sent, mut numbers) = (0, HashMap::new());
    loop {
        match events.poll().await {
            Ok(Event::Incoming(Packet::ConnAck(_))) => tell(News::Up(client.clone())),
            Ok(Event::Outgoing(Outgoing::Publish(id))) => {
                numbers.insert(id, sent);
                sent += 1;
            }
            Ok(Event::Incoming(Packet::PubAck(ack))) => {
                numbers.remove(&ack.pkid).into_iter().for_each(|number| tell(News::Acknowledged(number)));
            }
            Ok(Event::Incoming(Packet::Publish(held))) if held.retain => tell(News::Holds(held.topic)),
            Ok(_) => {}
            Err(error) => {
                // Acknowledgements that came in one read with the end of the connection still count.
                for event in &events.state.events {
                    if let Event::Incoming(Packet::PubAck(ack)) = event {
                        numbers.remove(&ack.pkid).into_iter().for_each(|number| tell(News::Acknowledged(number)));
                    }
                }
                return error;
            }
        }
    }
}

fn explain(error: &ConnectionError) -> String {
    use ConnectReturnCode::{BadClientId, BadUserNamePassword, NotAuthorized};
    let text = error.to_string();
    let cause = text.rsplit("I/O: ").next().and_then(|cause| cause.rsplit("IO: ").next()).unwrap_or(&text);
    match error {
        ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized) => {
            "it refused the login; check `username`, `password_file` and the broker's access list".into()
        }
        ConnectionError::ConnectionRefused(BadClientId) => "it refused the client's name; set `client_id`".into(),
        ConnectionError::NetworkTimeout
        | ConnectionError::FlushTimeout
        | ConnectionError::MqttState(StateError::AwaitPingResp) => {
            "it does not answer; check the network and the broker".into()
        }
        // The text holds the time now, which would make each attempt a new problem.
        _ if ["certificate expired", "not valid yet"].iter().any(|words| cause.contains(words)) => {
            "its certificate is not valid at this date; check this machine's clock, or renew the certificate".into()
        }
        _ if cause.contains("invalid peer certificate") => format!(
            "its certificate is refused ({cause}); check `ca_file`, and that the certificate has the host of `url` \
             as a subjectAltName"
        ),
        _ if cause.contains("fatal alert") => {
            format!("it refused the TLS connection ({cause}); check `cert_file` and `key_file`")
        }
        ConnectionError::Io(_) => format!("{cause}; check `url`, and that the broker runs"),
        _ => format!(
            "the connection ended ({cause}); if this goes on, check that the port suits mqtt:// or mqtts://, that \
             the broker accepts `cert_file`, and that no other rig has this name"
        ),
    }
}
