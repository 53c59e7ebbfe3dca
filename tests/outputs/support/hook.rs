//! A webhook's server on a loopback port, which keeps what it takes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

/// Gives the status for a request's head, in lower case, and its body.
type Answerer = Box<dyn Fn(&str, &Value) -> u16 + Send>;

/// The server. It answers 200 until it is told otherwise.
pub struct Hook {
    answerer: Arc<Mutex<Answerer>>,
    taken: Arc<Mutex<Vec<Value>>>,
}

impl Hook {
    /// `identity` is the stem of a certificate's `.pem` and `.key` files, for TLS.
    pub fn start(port: u16, identity: Option<&Path>) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        let tls = identity.map(tls_config);
        let hook = Self { answerer: Arc::new(Mutex::new(Box::new(|_, _| 200))), taken: Arc::default() };
        let server = Self { answerer: hook.answerer.clone(), taken: hook.taken.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                // A client that refuses the certificate hangs up.
                let _ = match &tls {
                    Some(tls) => server.serve(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), client)),
                    None => server.serve(client),
                };
            }
        });
        hook
    }

    pub fn answer(&self, answerer: impl Fn(&str, &Value) -> u16 + Send + 'static) {
        *self.answerer.lock().unwrap() = Box::new(answerer);
    }

    /// The bodies that got 200.
    pub fn taken(&self) -> Vec<Value> {
        self.taken.lock().unwrap().clone()
    }

    fn serve(&self, client: impl Read + Write) -> std::io::Result<()> {
        let mut client = BufReader::new(client);
        let mut head = String::new();
        while client.read_line(&mut head)? > "\r\n".len() {}
        let head = head.to_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        client.read_exact(&mut body)?;
        let body = serde_json::from_slice(&body)?;
        let status = self.answerer.lock().unwrap()(&head, &body);
        if status == 200 {
            self.taken.lock().unwrap().push(body);
        }
        write!(client.get_mut(), "HTTP/1.1 {status} Answer\r\nContent-Length: 0\r\n\r\n")?;
        client.get_mut().flush()
    }
}

#[allow(deprecated, reason = "ring is the provider that this crate builds")]
fn tls_config(identity: &Path) -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_file(identity.with_extension("pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(identity.with_extension("key")).unwrap();
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(builder.with_single_cert(vec![certificate], key).unwrap())
}
