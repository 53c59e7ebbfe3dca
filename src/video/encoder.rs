//! Compresses pictures to H.264 that a browser plays: baseline, with a key frame every second.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use gstreamer::{self as gst, glib, prelude::*};
use gstreamer_video::UpstreamForceKeyUnitEvent;
use image::RgbImage;

use super::stream::{PACKET_CAPS, Stream, clock_time};
use crate::capture::has_element;
use crate::domain::{Size, Timestamp};
use crate::error::{Result, failure};

const HARDWARE: &str = "nvv4l2h264enc";
/// Best first.
const ELEMENTS: [&str; 3] = [HARDWARE, "x264enc", "openh264enc"];
/// NVIDIA's converter takes every picture to be in these.
const COLOURS: &str = "colorimetry=bt601";
const BITS_PER_PIXEL: f32 = 0.2;
/// A clip or a new viewer can begin only at a key frame.
const KEY_FRAME_EVERY: Duration = Duration::from_secs(1);
/// How long a picture's packet is waited for. One that takes longer comes with a later picture's.
const PACKET_WITHIN: Duration = Duration::from_millis(250);
/// An encoder that owes this many packets has hung.
const MAX_OWED: usize = 24;

/// One compressed picture.
#[derive(Clone)]
pub struct Packet {
    pub bytes: Arc<[u8]>,
    pub time: Timestamp,
    pub is_key_frame: bool,
    pub size: Size,
}

impl Packet {
    /// As GStreamer takes it, on a time line that begins at `start`.
    pub fn buffer(&self, start: Timestamp) -> gst::Buffer {
        let mut buffer = gst::Buffer::from_slice(self.bytes.clone());
        let time = clock_time(self.time.since(start));
        let writable = buffer.make_mut();
        writable.set_pts(time);
        writable.set_dts(time);
        if !self.is_key_frame {
            writable.set_flags(gst::BufferFlags::DELTA_UNIT);
        }
        buffer
    }
}

/// The encoders that are installed, best first. An error says how to get one.
pub fn encoder_names() -> Result<Vec<&'static str>> {
    let names: Vec<_> = ELEMENTS.into_iter().filter(|name| has_element(name)).collect();
    if names.is_empty() || !has_element("h264parse") {
        return Err(failure!(
            "GStreamer cannot encode H.264; install gstreamer1.0-plugins-ugly and gstreamer1.0-plugins-bad"
        ));
    }
    Ok(names)
}

/// The encoder with its settings, and the form that it takes pictures in. `bitrate` is in bits a second.
fn description(name: &str, bitrate: u32, fps: u32) -> String {
    let kilobits = bitrate / 1000;
    match name {
        HARDWARE => format!(
            "video/x-raw,format=NV12,{COLOURS} ! nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! \
             {name} name=encoder bitrate={bitrate} iframeinterval={fps} idrinterval={fps} insert-sps-pps=true"
        ),
        "x264enc" => format!(
            "video/x-raw,format=I420,{COLOURS} ! {name} speed-preset=ultrafast tune=zerolatency threads=1 \
             pass=qual quantizer=25 bitrate={kilobits} key-int-max={fps}"
        ),
        _ => format!(
            "video/x-raw,format=I420,{COLOURS} ! \
             {name} complexity=low rate-control=bitrate bitrate={bitrate} gop-size={fps}"
        ),
    }
}

/// A running encoder, for pictures of one size.
pub struct Encoder {
    stream: Stream,
    size: Size,
    start: Option<Timestamp>,
    /// The times of the pictures whose packets have yet to come. No encoder here reorders or skips any.
    owed: VecDeque<Timestamp>,
    last_key_frame: Timestamp,
}

impl Encoder {
    /// `name` is one of [`encoder_names`]. `fps` is the most pictures a second.
    pub fn start(name: &str, size: Size, fps: u32) -> Result<Self> {
        let Size { width, height } = size;
        let caps = format!("video/x-raw,format=RGB,width={width},height={height},framerate={fps}/1");
        let encoder = description(name, (size.area() as f32 * fps as f32 * BITS_PER_PIXEL) as u32, fps);
        let elements = format!("videoconvert ! {encoder} ! h264parse config-interval=-1 ! {PACKET_CAPS}");
        let stream = Stream::start(&caps, &elements)?;
        Ok(Self { stream, size, start: None, owed: VecDeque::new(), last_key_frame: Timestamp::default() })
    }

    /// Takes a picture, and gives the packets that are ready.
    pub fn encode(&mut self, picture: RgbImage, time: Timestamp) -> Result<Vec<Packet>> {
        if self.owed.len() >= MAX_OWED {
            return Err(failure!("it takes pictures and gives nothing back"));
        }
        let start = *self.start.get_or_insert(time);
        if time > start && time.since(self.last_key_frame) >= KEY_FRAME_EVERY {
            self.ask_for_key_frame();
        }
        let mut buffer = gst::Buffer::from_mut_slice(picture.into_raw());
        buffer.make_mut().set_pts(clock_time(time.since(start)));
        self.stream.push(buffer)?;
        self.owed.push_back(time);

        let first = self.stream.pull(PACKET_WITHIN);
        let buffers = first.into_iter().chain(std::iter::from_fn(|| self.stream.pull(Duration::ZERO))).collect();
        self.stream.check()?;
        Ok(self.packets(buffers))
    }

    /// The packets that are still owed.
    pub fn finish(mut self) -> Vec<Packet> {
        self.packets(self.stream.drain())
    }

    /// The encoders count pictures, and a slow rig gives few.
    fn ask_for_key_frame(&self) {
        // NVIDIA's ignores GStreamer's own request.
        if let Some(encoder) = self.stream.pipeline.by_name("encoder")
            && glib::subclass::SignalId::lookup("force-IDR", encoder.type_()).is_some()
        {
            return encoder.emit_by_name::<()>("force-IDR", &[]);
        }
        self.stream.sink.send_event(UpstreamForceKeyUnitEvent::builder().all_headers(true).build());
    }

    /// The bytes are copied, because a hardware encoder has few buffers.
    fn packets(&mut self, buffers: Vec<gst::Buffer>) -> Vec<Packet> {
        let mut packets = Vec::new();
        for buffer in buffers {
            let Some(time) = self.owed.pop_front() else { break };
            let Ok(bytes) = buffer.map_readable() else { continue };
            let is_key_frame = !buffer.flags().contains(gst::BufferFlags::DELTA_UNIT);
            if is_key_frame {
                self.last_key_frame = time;
            }
            packets.push(Packet { bytes: bytes.as_slice().into(), time, is_key_frame, size: self.size });
        }
        packets
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_installed_encoder_gives_a_packet_for_each_picture_and_a_key_frame_each_second_at_any_rate() {
        let size = Size::new(320, 240);
        for name in encoder_names().unwrap() {
            let mut encoder = Encoder::start(name, size, 30).unwrap();
            let times: Vec<Timestamp> =
                (0..8).map(|index| Timestamp::default().shifted(0.5 * f64::from(index))).collect();
            let mut packets = Vec::new();
            for &time in &times {
                packets.extend(encoder.encode(RgbImage::new(size.width, size.height), time).unwrap());
            }
            packets.extend(encoder.finish());
            assert_eq!(packets.iter().map(|packet| packet.time).collect::<Vec<_>>(), times, "{name}");
            assert!(
                packets[0].is_key_frame && packets.iter().filter(|packet| packet.is_key_frame).count() >= 3,
                "{name}"
            );
        }
    }
}
