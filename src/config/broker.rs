//! The address of an MQTT broker.

use std::fmt;

use url::{Host, ParseError, Url};

use super::validation::is_host_name;

const PLAIN_PORT: u16 = 1883;
const TLS_PORT: u16 = 8883;

const NOT_MQTT: &str = "write mqtt://host:1883, or mqtts://host:8883 for TLS";
const HAS_LOGIN: &str = "a login does not belong in the address; use `username` and `password_file`";
const HAS_PATH: &str = "the address has a path; remove it, and set topics with `topic_prefix`";
const HAS_QUERY: &str = "the address has a part after ? or #; remove it";
const BAD_HOST: &str = "the host is not valid; write a name, an IPv4 address, or an IPv6 address in [ ]";
const BAD_PORT: &str = "the port is not valid; write a number from 1 to 65535";

/// What `outputs.mqtt.url` says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Broker {
    pub tls: bool,
    /// A name or an IP address. An IPv6 address is without its brackets.
    pub host: String,
    /// From 1 to 65535.
    pub port: u16,
}

impl Broker {
    /// The error gives the cause and the fix. It never repeats the address, which may hold a password.
    pub(super) fn parse(address: &str) -> Result<Self, &'static str> {
        // This comes before parsing, because a / or # in a password would be reported as a bad port.
        if address.contains('@') {
            return Err(HAS_LOGIN);
        }
        // The rig file allows a plus sign before the port, which a URL does not.
        let address = address.replace(":+", ":");
        let url = Url::parse(&address).map_err(|error| explain(error, &address))?;

        let tls = match url.scheme() {
            "mqtt" if url.has_authority() => false,
            "mqtts" if url.has_authority() => true,
            _ => return Err(NOT_MQTT),
        };
        if !matches!(url.path(), "" | "/") {
            return Err(HAS_PATH);
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(HAS_QUERY);
        }
        // For a scheme that is not one of the web's, `Url` gives an IPv4 address as a domain, just as it was written.
        let host = match url.host() {
            Some(Host::Domain(name)) if is_host_name(name) => name.to_owned(),
            Some(Host::Ipv6(ip)) => ip.to_string(),
            _ => return Err(BAD_HOST),
        };
        // `Url` takes a colon with nothing after it for no port, but it more likely means that the port was forgotten.
        let port_is_empty = address.trim_end_matches('/').ends_with(':');
        if port_is_empty || url.port() == Some(0) {
            return Err(BAD_PORT);
        }
        let default_port = if tls { TLS_PORT } else { PLAIN_PORT };
        Ok(Self { tls, host, port: url.port().unwrap_or(default_port) })
    }
}

fn explain(error: ParseError, address: &str) -> &'static str {
    // One colon follows the scheme and one precedes the port. More of them mean an IPv6 address.
    let is_ipv6_without_brackets = address.matches(':').count() > 2 && !address.contains('[');
    match error {
        ParseError::RelativeUrlWithoutBase => NOT_MQTT,
        ParseError::InvalidPort if !is_ipv6_without_brackets => BAD_PORT,
        _ => BAD_HOST,
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tls, host, port } = self;
        let scheme = if *tls { "mqtts" } else { "mqtt" };
        let is_ipv6 = host.contains(':');
        if is_ipv6 {
            return write!(formatter, "{scheme}://[{host}]:{port}");
        }
        write!(formatter, "{scheme}://{host}:{port}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_address_keeps_its_meaning() {
        for (address, meaning) in [
            ("mqtt://broker.example", "mqtt://broker.example:1883"),
            ("MQTTS://Broker.Example/", "mqtts://Broker.Example:8883"),
            ("mqtt://my_broker.:65535/", "mqtt://my_broker.:65535"),
            ("mqtt://-broker.7:80", "mqtt://-broker.7:80"),
            ("mqtt://xn--a:001884", "mqtt://xn--a:1884"),
            ("mqtt://broker:+1884", "mqtt://broker:1884"),
            ("mqtt://192.0.2.1", "mqtt://192.0.2.1:1883"),
            ("mqtt://192.0.2.010", "mqtt://192.0.2.010:1883"),
            ("mqtt://[::1]", "mqtt://[::1]:1883"),
            ("mqtts://[2001:DB8:0::1]:1/", "mqtts://[2001:db8::1]:1"),
            ("mqtt://[2001:db8:3:4:5:6:7::]", "mqtt://[2001:db8:3:4:5:6:7:0]:1883"),
            ("mqtt://[::ffff:192.0.2.1]", "mqtt://[::ffff:192.0.2.1]:1883"),
        ] {
            let broker = Broker::parse(address).unwrap_or_else(|why| panic!("{address}: {why}"));
            assert_eq!(broker.to_string(), meaning);
        }
    }

    #[test]
    fn each_mistake_gives_its_fix() {
        for (address, message) in [
            ("", NOT_MQTT),
            ("broker:1883", NOT_MQTT),
            ("192.0.2.1:1883", NOT_MQTT),
            ("tcp://broker", NOT_MQTT),
            ("mqtt:broker", NOT_MQTT),
            ("mqtt:/broker", NOT_MQTT),
            ("mqtt://me:a/b@broker", HAS_LOGIN),
            ("mqtt://broker/topic", HAS_PATH),
            ("mqtt://broker?qos=1", HAS_QUERY),
            ("mqtt://", BAD_HOST),
            ("mqtt://:1883", BAD_HOST),
            ("mqtt://my broker", BAD_HOST),
            ("mqtt://bröker", BAD_HOST),
            ("mqtt://::1", BAD_HOST),
            ("mqtt://2001:db8::1", BAD_HOST),
            ("mqtt://[broker]", BAD_HOST),
            ("mqtt://broker:", BAD_PORT),
            ("mqtt://broker:0", BAD_PORT),
            ("mqtt://broker:65536", BAD_PORT),
            ("mqtt://[::1]:port", BAD_PORT),
        ] {
            assert_eq!(Broker::parse(address), Err(message), "{address}");
        }
    }
}
