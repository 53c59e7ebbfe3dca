//! Just enough of an HTTP client to say exactly what is sent.

use std::io::{Read, Write};
use std::net::TcpStream;

/// An HTTP response.
pub struct Answer {
    /// 0 if the connection ended without one.
    pub code: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

pub fn open(address: &str, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(super::PATIENCE)).unwrap();
    // A server that refuses the request may hang up before its end.
    let _ = stream.write_all(request.as_bytes());
    stream
}

/// `head` is the request without its last line ending.
pub fn send(address: &str, head: &str) -> Answer {
    let mut bytes = Vec::new();
    let _ = open(address, &format!("{head}\r\nConnection: close\r\n\r\n")).read_to_end(&mut bytes);
    let blank_line = bytes.windows(4).position(|end| end == b"\r\n\r\n");
    let body = bytes.split_off(blank_line.map_or(0, |start| start + 4));
    let head = String::from_utf8_lossy(&bytes).into_owned();
    let code = head.split(' ').nth(1).map_or(0, |code| code.parse().unwrap());
    Answer { code, head, body }
}

pub fn get(address: &str, path: &str) -> Answer {
    send(address, &format!("GET {path} HTTP/1.1\r\nHost: {address}"))
}
