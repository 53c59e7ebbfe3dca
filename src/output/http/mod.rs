//! The HTTP server: metrics, health, status, the message stream, snapshots and the live page.

mod guard;
mod listener;
mod pictures;
mod routes;

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, broadcast};
use tokio::task::JoinHandle;

use super::Dispatcher;
use super::queue::{Inlet, Parcel};
use crate::config::{Config, HttpConfig};
use crate::error::{Result, failure};
use crate::sync::lock;
use crate::telemetry::{Event, Monitor};

const NAME: &str = "http";
/// A stream that is this many messages behind loses the oldest.
const STREAM_CAPACITY: usize = 256;
const DRAIN: Duration = Duration::from_millis(500);

/// A change of any of these ends the clients' connections.
#[derive(Clone, PartialEq)]
pub struct Settings {
    address: SocketAddr,
    any_port: bool,
    max_clients: usize,
    guard: guard::Guard,
}

impl Settings {
    pub fn read(http: &HttpConfig) -> Result<Self> {
        let (address, any_port, max_clients) = (http.address, http.any_port, http.max_clients.into());
        Ok(Self { address, any_port, max_clients, guard: guard::Guard::read(http)? })
    }
}

/// What the routes can reach.
struct Site {
    dispatcher: Arc<Dispatcher>,
    monitor: Arc<Monitor>,
    config: Mutex<Config>,
    messages: broadcast::Sender<Arc<Parcel>>,
    streams: Arc<Semaphore>,
    studio: pictures::Studio,
}

impl Inlet for broadcast::Sender<Arc<Parcel>> {
    /// With no stream open, nothing is kept. Each stream counts its own losses.
    fn offer(&self, parcel: &Arc<Parcel>) -> bool {
        let _ = self.send(parcel.clone());
        true
    }
}

pub struct Http {
    pub settings: Settings,
    socket: TcpListener,
    site: Arc<Site>,
    task: JoinHandle<()>,
}

fn bind(settings: &Settings) -> Result<TcpListener> {
    let address = settings.address;
    let bound = TcpListener::bind(address)
        .or_else(|error| if settings.any_port { TcpListener::bind((address.ip(), 0)) } else { Err(error) });
    bound.map_err(|error| {
        let fix = match error.kind() {
            std::io::ErrorKind::AddrInUse => "stop the program that has the port, or choose another",
            std::io::ErrorKind::PermissionDenied => "choose a port above 1023",
            _ => "choose one of this machine's addresses, or 0.0.0.0 for all",
        };
        failure!("`outputs.http.listen`: cannot listen on {address}: {error}; {fix}")
    })
}

impl Http {
    /// Takes the place of `before`, on the same socket if the address is the same.
    pub async fn start(
        settings: Settings,
        before: Option<Self>,
        config: &Config,
        dispatcher: Arc<Dispatcher>,
        monitor: Arc<Monitor>,
    ) -> Result<(Box<dyn Inlet>, Self)> {
        let mut kept = None;
        if let Some(before) = before {
            let same = before.settings.address == settings.address;
            kept = Some(before.stop().await).filter(|_| same);
        }
        let socket = kept.map_or_else(|| bind(&settings), Ok)?;
        let listen = || {
            socket.set_nonblocking(true)?;
            std::io::Result::Ok((tokio::net::TcpListener::from_std(socket.try_clone()?)?, socket.local_addr()?))
        };
        let (listener, address) = listen().map_err(|error| failure!("cannot serve HTTP: {error}"))?;
        let url = format!("http://{address}/");
        Event::Output.entry().field("OUTPUT", NAME).info(format_args!("the live page is at {url}"));
        monitor.set_http(Some(url));
        let site = Arc::new(Site {
            dispatcher,
            monitor,
            config: Mutex::new(config.clone()),
            messages: broadcast::Sender::new(STREAM_CAPACITY),
            streams: Arc::new(Semaphore::new(settings.max_clients / 2)),
            studio: pictures::Studio::default(),
        });
        let router = routes::router(site.clone(), settings.guard.clone());
        let task = tokio::spawn(listener::serve(listener, router, settings.max_clients));
        Ok((Box::new(site.messages.clone()), Self { settings, socket, site, task }))
    }

    /// The page draws the new zones from now on.
    pub fn show(&self, config: &Config) {
        *lock(&self.site.config) = config.clone();
    }

    /// Gives the open streams a moment to take the last messages.
    pub async fn drain(&self) {
        let began = Instant::now();
        while self.site.messages.receiver_count() > 0 && began.elapsed() < DRAIN {
            tokio::time::sleep(DRAIN / 50).await;
            if self.site.messages.is_empty() {
                return;
            }
        }
    }

    /// Ends every connection.
    pub async fn stop(self) -> TcpListener {
        self.task.abort();
        let _ = self.task.await;
        self.site.monitor.set_http(None);
        self.socket
    }
}
