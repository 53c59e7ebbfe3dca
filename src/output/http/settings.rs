//! What the HTTP output needs of the rig file, with its token read.

use std::net::SocketAddr;

use super::guard::Guard;
use crate::config::{Config, HttpConfig};
use crate::error::Result;

/// The output's key in the rig file, and its label in metrics and the log.
pub const NAME: &str = "http";

/// The settings of the HTTP output.
pub struct HttpSettings {
    pub server: ServerSettings,
    /// The routes read the cameras and the zones from it. A change disturbs no client.
    pub config: Config,
}

/// A change of any of these ends the clients' connections.
#[derive(Clone, PartialEq)]
pub struct ServerSettings {
    pub address: SocketAddr,
    /// If the port is busy, any other is taken.
    pub any_port: bool,
    /// Connections at once. Half of them may be message streams.
    pub max_clients: usize,
    pub guard: Guard,
}

impl HttpSettings {
    pub fn read(config: &Config, http: &HttpConfig) -> Result<Self> {
        let server = ServerSettings {
            address: http.address,
            any_port: http.any_port,
            max_clients: http.max_clients.into(),
            guard: Guard::read(http)?,
        };
        Ok(Self { server, config: config.clone() })
    }
}
