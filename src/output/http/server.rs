//! The listening socket, and the thread that serves it.

use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Runtime;

use super::settings::{NAME, ServerSettings};
use super::state::AppState;
use super::{listener, routes};
use crate::domain::Timestamp;
use crate::error::{Result, failure};
use crate::output::async_task;
use crate::sync::Task;
use crate::telemetry::Event;

/// How long the open streams get to take the last messages.
const DRAIN_WITHIN: Duration = Duration::from_millis(500);
const DRAIN_CHECK_EVERY: Duration = Duration::from_millis(10);
/// How long a stop waits for the thread to close its connections.
const STOP_WITHIN: Duration = Duration::from_secs(2);

/// A running HTTP server.
pub struct Server {
    pub settings: ServerSettings,
    pub state: Arc<AppState>,
    /// The thread has a duplicate, so that this one can go on to the next server with its port and waiting clients.
    socket: TcpListener,
    task: Task,
}

pub fn bind(settings: &ServerSettings) -> Result<TcpListener> {
    let address = settings.address;
    let mut bound = TcpListener::bind(address);
    if bound.is_err() && settings.any_port {
        bound = TcpListener::bind((address.ip(), 0));
    }
    bound.map_err(|error| {
        let fix = match error.kind() {
            ErrorKind::AddrInUse => "stop the program that has the port, or choose another",
            ErrorKind::PermissionDenied => "choose a port above 1023",
            _ => "choose one of this machine's addresses, or 0.0.0.0 for all",
        };
        failure!("`outputs.http.listen`: cannot listen on {address}: {error}; {fix}")
    })
}

/// Gives `runtime` a duplicate of the socket.
fn register(socket: &TcpListener, runtime: &Runtime) -> io::Result<tokio::net::TcpListener> {
    let _context = runtime.enter();
    socket.set_nonblocking(true)?;
    tokio::net::TcpListener::from_std(socket.try_clone()?)
}

impl Server {
    pub fn start(socket: TcpListener, settings: ServerSettings, state: AppState) -> Result<Self> {
        let cannot_serve = |error: io::Error| failure!("cannot serve HTTP: {error}");
        let runtime = async_task::new_runtime().map_err(cannot_serve)?;
        let listener = register(&socket, &runtime).map_err(cannot_serve)?;
        let address = socket.local_addr().map_err(cannot_serve)?;

        let state = Arc::new(state);
        let router = routes::router(state.clone(), settings.guard.clone());
        let task = async_task::spawn("http-server", runtime, listener::serve(listener, router, settings.max_clients))?;

        let url = format!("http://{address}/");
        Event::Output.entry().field("OUTPUT", NAME).info(format_args!("the live page is at {url}"));
        state.monitor.set_http(Some(url));
        Ok(Self { settings, state, socket, task })
    }

    /// Gives the open streams a moment to take the last messages.
    pub fn drain(&self) {
        let messages = &self.state.messages;
        let began = Timestamp::now();
        while messages.receiver_count() > 0 && began.elapsed() < DRAIN_WITHIN {
            std::thread::sleep(DRAIN_CHECK_EVERY);
            if messages.is_empty() {
                return;
            }
        }
    }

    /// Ends every connection, and gives back the socket, which still listens.
    pub fn stop(self) -> TcpListener {
        Task::stop_all([&self.task], STOP_WITHIN);
        self.state.monitor.set_http(None);
        self.socket
    }
}
