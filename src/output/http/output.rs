//! The HTTP server as an output: passes reports to its clients, and restarts it when its settings change.

use std::net::TcpListener;
use std::time::Duration;

use super::latest::Preview;
use super::server::{self, Server};
use super::settings::{HttpSettings, NAME};
use super::state::{AppState, STREAM_CAPACITY};
use crate::config::Config;
use crate::domain::Timestamp;
use crate::error::Result;
use crate::output::contract::{Delivery, Launcher, Output, OutputServices};
use crate::output::queue::Waker;
use crate::output::report::Report;
use crate::sync::lock;

/// The output that serves HTTP.
pub struct Http {
    services: OutputServices,
    waker: Waker,
    /// Absent after new settings have failed, until the next ones.
    server: Option<Server>,
}

impl Output for Http {
    type Settings = HttpSettings;
    const NAME: &'static str = NAME;
    const CAPACITY: usize = STREAM_CAPACITY;
    const EXCLUSIVE: bool = true;
    const RECONFIGURE_WITHIN: Option<Duration> = Some(Duration::from_secs(10));

    fn read_settings(config: &Config, _: Launcher) -> Result<Option<HttpSettings>> {
        let Some(http) = config.outputs.http() else { return Ok(None) };
        Ok(Some(HttpSettings::read(config, &http)?))
    }

    fn uses_credentials(config: &Config) -> bool {
        let token_file = config.outputs.http().and_then(|http| http.token_file);
        token_file.is_some_and(|file| file.credential().is_some())
    }

    fn open(settings: HttpSettings, services: &OutputServices, waker: Waker) -> Result<Self> {
        let mut http = Self { services: services.clone(), waker, server: None };
        http.reconfigure(settings)?;
        Ok(http)
    }

    fn deliver(&mut self, report: Report) -> Delivery {
        let Some(server) = &self.server else { return Delivery::Pending };
        if let Some(message) = &report.message {
            server.state.remember_events(message);
            // With no stream open, nothing is kept. Each stream records its own latency and losses.
            let _ = server.state.messages.send(report.message_only());
        }
        let preview = report.frames.map(|frames| Preview { frames, message: report.message });
        server.state.latest.take_report(preview, report.handed_over);
        Delivery::Pending
    }

    /// Clients stay connected unless the server's own settings change, and the socket stays unless its address does.
    fn reconfigure(&mut self, settings: HttpSettings) -> Result<()> {
        if let Some(server) = &self.server
            && server.settings == settings.server
        {
            *lock(&server.state.config) = settings.config;
            return Ok(());
        }
        let socket = self.take_socket(&settings)?;
        let state = AppState::new(&settings, &self.services, self.waker.clone());
        self.server = Some(Server::start(socket, settings.server, state)?);
        Ok(())
    }

    fn wants_frames(&self) -> bool {
        self.server.as_ref().is_some_and(|server| server.state.latest.is_wanted(Timestamp::now()))
    }

    fn release_frames(&mut self) {
        if let Some(server) = &self.server {
            server.state.latest.clear();
        }
    }

    fn close(self) {
        if let Some(server) = self.server {
            server.drain();
            server.stop();
        }
    }
}

impl Http {
    /// Stops the running server, and gives its socket if the address is the same, or else a new one.
    fn take_socket(&mut self, settings: &HttpSettings) -> Result<TcpListener> {
        if let Some(server) = self.server.take() {
            let same_address = server.settings.address == settings.server.address;
            let socket = server.stop();
            if same_address {
                return Ok(socket);
            }
        }
        // The old socket is closed by now, so another address may have the same port.
        server::bind(&settings.server)
    }
}
