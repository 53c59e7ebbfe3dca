//! `outputs.rtsp`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::secret::SecretFile;
use super::validation::{Checked, InvalidValue, parse_listen};

const DEFAULT_PORT: u16 = 8554;
const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), DEFAULT_PORT);
const MAX_USERNAME_BYTES: usize = 64;

/// The RTSP server, whose streams `/visible`, `/infrared` and `/overlay` have the boxes drawn in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RtspConfig {
    /// An IP address and a port. With port 0 the system picks one.
    pub listen: String,
    /// The name that goes with the password.
    pub username: String,
    /// Every viewer must give this file's password. It is needed to serve beyond this machine.
    pub password_file: Option<SecretFile>,
    /// What `listen` says.
    #[serde(skip, default = "default_address")]
    pub address: SocketAddr,
}

fn default_address() -> SocketAddr {
    DEFAULT_ADDRESS
}

impl Default for RtspConfig {
    fn default() -> Self {
        Self {
            listen: DEFAULT_ADDRESS.to_string(),
            username: "pitviper".into(),
            password_file: None,
            address: DEFAULT_ADDRESS,
        }
    }
}

impl RtspConfig {
    pub(super) fn complete(&mut self, folder: &Path) -> Checked {
        self.address = parse_listen(&self.listen, DEFAULT_PORT)?;
        if !self.address.ip().is_loopback() && self.password_file.is_none() {
            let message = "anyone on the network could watch the cameras; add `password_file`";
            return Err(InvalidValue::at("listen", message));
        }
        let is_plain = self.username.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !is_plain || !(1..=MAX_USERNAME_BYTES).contains(&self.username.len()) {
            let fix = format!("write 1 to {MAX_USERNAME_BYTES} of the letters a to z, digits, -, _ and .");
            return Err(InvalidValue::at("username", fix));
        }
        if let Some(password_file) = &mut self.password_file {
            password_file.complete(folder);
        }
        Ok(())
    }
}
