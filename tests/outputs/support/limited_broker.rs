//! A broker that silently discards the publications beyond a rate, and keeps the connection, as AWS IoT Core does.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

const CONNECT: u8 = 1;
const PUBLISH: u8 = 3;
const PING: u8 = 12;

/// Speaks just enough MQTT 3.1.1 to take publications at QoS 1.
pub struct LimitedBroker {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    per_second: usize,
    /// When each publication was taken.
    taken: Vec<Instant>,
    /// Of the messages that were taken, with any repeats.
    seqs: Vec<u64>,
}

impl LimitedBroker {
    pub fn start(per_second: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { per_second, ..State::default() }));
        let broker = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(&client, &state));
            }
        });
        broker
    }

    pub fn set_limit(&self, per_second: usize) {
        self.state.lock().unwrap().per_second = per_second;
    }

    pub fn outputs(&self, more: &str) -> String {
        format!("mqtt: {{url: 'mqtt://127.0.0.1:{}', {more}}}", self.port)
    }

    /// The `seq`s in the order of their first arrival.
    pub fn seqs(&self) -> Vec<u64> {
        let mut seen = std::collections::HashSet::new();
        self.state.lock().unwrap().seqs.iter().copied().filter(|&seq| seen.insert(seq)).collect()
    }
}

impl State {
    fn admit(&mut self, topic: &[u8], payload: &[u8]) -> bool {
        let recent = self.taken.iter().rev().take_while(|time| time.elapsed() < Duration::from_secs(1));
        if recent.count() >= self.per_second {
            return false;
        }
        self.taken.push(Instant::now());
        if topic.ends_with(b"/detections") {
            self.seqs.push(serde_json::from_slice::<Value>(payload).unwrap()["seq"].as_u64().unwrap());
        }
        true
    }
}

fn serve(mut client: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut reader = BufReader::new(client);
    loop {
        let kind = read_byte(&mut reader)? >> 4;
        let body = read_body(&mut reader)?;
        match kind {
            CONNECT => client.write_all(&[0x20, 2, 0, 0])?,
            PING => client.write_all(&[0xd0, 0])?,
            PUBLISH => {
                let (topic, rest) = body[2..].split_at(u16::from_be_bytes([body[0], body[1]]).into());
                let (packet_id, payload) = rest.split_at(2);
                if state.lock().unwrap().admit(topic, payload) {
                    client.write_all(&[&[0x40, 2], packet_id].concat())?;
                }
            }
            _ => return Ok(()),
        }
    }
}

fn read_byte(reader: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    reader.read_exact(&mut byte)?;
    Ok(byte[0])
}

/// Its length comes first, seven bits to a byte.
fn read_body(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = 0;
    for shift in [0, 7, 14, 21] {
        let byte = read_byte(reader)?;
        length |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok(body)
}
