//! `outputs.http`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::secret::SecretFile;
use super::validation::{Checked, InvalidValue, in_range, is_host_name, parse_listen};

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8700);
const MAX_HOSTS: usize = 32;

/// The HTTP server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HttpConfig {
    /// An IP address and a port. With port 0 the system picks one.
    pub listen: String,
    /// Every request must carry this file's token.
    pub token_file: Option<SecretFile>,
    /// Serve beyond this machine without a token.
    pub allow_anonymous: bool,
    /// Names by which clients may ask, besides IP addresses, `localhost` and the machine's own name.
    pub hosts: Vec<String>,
    /// Connections at once. Half of them may be message streams.
    pub max_clients: u16,
    /// What `listen` says.
    #[serde(skip, default = "default_address")]
    pub address: SocketAddr,
    /// If the port is busy, take any other.
    #[serde(skip)]
    pub any_port: bool,
}

fn default_address() -> SocketAddr {
    DEFAULT_ADDRESS
}

impl Default for HttpConfig {
    fn default() -> Self {
        Self {
            listen: DEFAULT_ADDRESS.to_string(),
            token_file: None,
            allow_anonymous: false,
            hosts: Vec::new(),
            max_clients: 64,
            address: DEFAULT_ADDRESS,
            any_port: false,
        }
    }
}

impl HttpConfig {
    pub(super) fn complete(&mut self, folder: &Path) -> Checked {
        self.address = parse_listen(&self.listen, DEFAULT_ADDRESS.port())?;
        self.check_access()?;
        self.check_hosts()?;
        if let Some(token_file) = &mut self.token_file {
            token_file.complete(folder);
        }
        in_range("max_clients", self.max_clients, 8..=512)
    }

    fn check_access(&self) -> Checked {
        if !self.address.ip().is_loopback() && self.token_file.is_none() && !self.allow_anonymous {
            let message = "anyone on the network could watch the cameras; add `token_file`, or `allow_anonymous: true`";
            return Err(InvalidValue::at("listen", message));
        }
        if self.token_file.is_some() && self.allow_anonymous {
            return Err(InvalidValue::at("allow_anonymous", "this contradicts `token_file`; remove one"));
        }
        Ok(())
    }

    fn check_hosts(&self) -> Checked {
        let all_are_names = self.hosts.iter().all(|host| is_host_name(host));
        if self.hosts.len() > MAX_HOSTS || !all_are_names {
            let fix = format!("write at most {MAX_HOSTS} names such as gate.example.org, without ports or wildcards");
            return Err(InvalidValue::at("hosts", fix));
        }
        Ok(())
    }
}
