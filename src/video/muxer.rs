//! Packets as a fragmented MP4 file, which plays up to its last whole fragment wherever it is cut.

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::time::Duration;

use gstreamer as gst;

use super::encoder::Packet;
use super::stream::{PACKET_CAPS, Stream};
use crate::domain::Timestamp;
use crate::error::Result;

/// A power cut loses the fragment that was being made.
const FRAGMENT_MS: u32 = 1000;
/// An MP4 box begins with its length and its type, in four bytes each.
const BOX_HEADER_BYTES: u64 = 8;

/// Makes the bytes of one file. The caller writes them, and so decides what a full or slow disk does.
pub struct Muxer {
    stream: Stream,
    start: Option<Timestamp>,
    /// What has come out and is not yet a whole fragment.
    pending: Vec<u8>,
}

impl Muxer {
    pub fn start() -> Result<Self> {
        let elements = format!("h264parse ! mp4mux fragment-duration={FRAGMENT_MS} streamable=true");
        Ok(Self { stream: Stream::start(PACKET_CAPS, &elements)?, start: None, pending: Vec::new() })
    }

    /// The first packet must be a key frame.
    pub fn push(&mut self, packet: &Packet) -> Result<()> {
        self.stream.push(packet.buffer(*self.start.get_or_insert(packet.time)))
    }

    /// The next bytes of the file. They end with a whole fragment, or are none.
    pub fn take_fragments(&mut self) -> Vec<u8> {
        let ready = std::iter::from_fn(|| self.stream.pull(Duration::ZERO)).collect();
        self.whole_fragments(ready)
    }

    /// The last bytes of the file.
    pub fn finish(mut self) -> Vec<u8> {
        if self.start.is_none() {
            return Vec::new();
        }
        self.whole_fragments(self.stream.drain())
    }

    fn whole_fragments(&mut self, buffers: Vec<gst::Buffer>) -> Vec<u8> {
        for bytes in buffers.iter().filter_map(|buffer| buffer.map_readable().ok()) {
            self.pending.extend_from_slice(&bytes);
        }
        let length = playable_length(&mut Cursor::new(&self.pending)).unwrap_or(0);
        let rest = self.pending.split_off(length as usize);
        std::mem::replace(&mut self.pending, rest)
    }
}

/// Where the last whole fragment of a file ends. 0 if it has none.
pub fn playable_length(file: &mut (impl Read + Seek)) -> io::Result<u64> {
    let length = file.seek(SeekFrom::End(0))?;
    let mut position = 0;
    let mut playable = 0;
    while position + BOX_HEADER_BYTES <= length {
        let mut box_length = [0; 4];
        let mut box_type = [0; 4];
        file.seek(SeekFrom::Start(position))?;
        file.read_exact(&mut box_length)?;
        file.read_exact(&mut box_type)?;
        let box_length = u64::from(u32::from_be_bytes(box_length));
        position += box_length;
        if box_length < BOX_HEADER_BYTES || position > length {
            break;
        }
        if &box_type == b"mdat" {
            playable = position;
        }
    }
    Ok(playable)
}
