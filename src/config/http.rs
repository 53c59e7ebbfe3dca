//! `outputs.http`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SecretFile;
use super::yaml::{Checked, Problem, in_range, is_host_name};

const ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8700);
const MAX_HOSTS: usize = 32;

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
    #[serde(skip, default = "address")]
    pub address: SocketAddr,
    /// If the port is busy, take any other.
    #[serde(skip)]
    pub any_port: bool,
}

fn address() -> SocketAddr {
    ADDRESS
}

impl Default for HttpConfig {
    fn default() -> Self {
        Self {
            listen: ADDRESS.to_string(),
            token_file: None,
            allow_anonymous: false,
            hosts: Vec::new(),
            max_clients: 64,
            address: ADDRESS,
            any_port: false,
        }
    }
}

impl HttpConfig {
    pub(super) fn complete(&mut self, folder: &Path) -> Checked {
        self.address = self.listen.replace("localhost:", "127.0.0.1:").parse().map_err(|_| {
            Problem::at("listen", "write an IP address and a port, such as 127.0.0.1:8700, 0.0.0.0:8700 or [::]:8700")
        })?;
        if !self.address.ip().is_loopback() && self.token_file.is_none() && !self.allow_anonymous {
            return Err(Problem::at(
                "listen",
                "anyone on the network could watch the cameras; add `token_file`, or `allow_anonymous: true`",
            ));
        }
        if self.token_file.is_some() && self.allow_anonymous {
            return Err(Problem::at("allow_anonymous", "this contradicts `token_file`; remove one"));
        }
        if self.hosts.len() > MAX_HOSTS || !self.hosts.iter().all(|host| is_host_name(host)) {
            return Err(Problem::at(
                "hosts",
                format!("write at most {MAX_HOSTS} names such as gate.example.org, without ports or wildcards"),
            ));
        }
        self.token_file.iter_mut().for_each(|file| file.complete(folder));
        in_range("max_clients", self.max_clients, 8..=512)
    }
}
