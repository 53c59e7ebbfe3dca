//! The socket on which the daemon lends its frames to `pitviper record`, so that a rig goes on guarding meanwhile.
//!
//! Each connection gets one answer: a line of JSON, and then the bytes of each frame that it lists. Pictures are
//! private, so only root and the daemon's own user get any.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use super::control::{address, listen};
use crate::domain::{
    Camera, Colour, Frame, FrameSet, Image, Orientation, PerCamera, PixelFormat, Plane, Radiometry, Size, Timestamp,
    Window,
};
use crate::error::{Result, failure};
use crate::rig::FrameSampler;

/// What follows the rig file's key in the socket's name. The number is the version of the answer's format.
const FRAMES: &str = "/frames-1";
/// How long the daemon waits for the next frames, and then for the borrower to take them.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long a borrower waits, which allows for others before it.
const BORROWERS_PATIENCE: Duration = Duration::from_secs(10);
/// The pause after each answer, which bounds what borrowers can cost.
const PAUSE: Duration = Duration::from_millis(10);
const MAX_LINE_BYTES: u64 = 1 << 16;
const MAX_FRAME_BYTES: u64 = 1 << 29;

/// What came of asking for frames.
pub enum Loan {
    /// With the key of the daemon's camera settings, which may not be those in its rig file by now.
    Frames {
        set: Box<FrameSet>,
        view_key: String,
    },
    /// The daemon is there, but gave no frames just now.
    Nothing,
    NoDaemon,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Refused,
    NoFrames,
    Frames { headers: Box<PerCamera<Option<FrameHeader>>>, view_key: String },
}

/// A [`Frame`] without its pixels. Both processes read the same monotonic clock.
#[derive(Serialize, Deserialize)]
struct FrameHeader {
    bytes: u64,
    format: PixelFormat,
    size: Size,
    planes: [Plane; 3],
    colour: Colour,
    orientation: Orientation,
    index: u64,
    file: Option<String>,
    still: bool,
    captured_ns: i64,
    interval: Duration,
    window: Option<Window>,
    white_hot: Option<bool>,
    radiometry: Option<Radiometry>,
}

impl FrameHeader {
    fn of(frame: &Frame) -> Self {
        Self {
            bytes: frame.image.bytes().len() as u64,
            format: frame.image.format(),
            size: frame.image.size(),
            planes: *frame.image.planes(),
            colour: frame.image.colour,
            orientation: frame.orientation,
            index: frame.index,
            file: frame.file.as_deref().map(String::from),
            still: frame.still,
            captured_ns: frame.captured.nanos,
            interval: frame.interval,
            window: frame.window,
            white_hot: frame.white_hot,
            radiometry: frame.radiometry,
        }
    }

    fn read_frame(self, reader: &mut impl Read) -> io::Result<Frame> {
        let mut pixels = Vec::new();
        reader.take(self.bytes.min(MAX_FRAME_BYTES)).read_to_end(&mut pixels)?;
        let mut image = Image::new(self.format, self.size, self.planes, pixels).map_err(io::Error::other)?;
        image.colour = self.colour;
        Ok(Frame {
            orientation: self.orientation,
            index: self.index,
            file: self.file.map(Into::into),
            still: self.still,
            captured: Timestamp::from_nanos(self.captured_ns),
            interval: self.interval,
            window: self.window,
            white_hot: self.white_hot,
            radiometry: self.radiometry,
            ..Frame::new(image)
        })
    }
}

/// Must be called inside the runtime. One borrower is served at a time.
pub fn serve(rig_file: &Path, sampler: FrameSampler) -> io::Result<()> {
    let listener = listen(&address(rig_file, FRAMES)?)?;
    tokio::spawn(async move {
        loop {
            if let Ok((mut client, _)) = listener.accept().await {
                let is_trusted = client.peer_cred().is_ok_and(|peer| may_see_frames(peer.uid()));
                let answer = if is_trusted { next_frames(sampler.clone()).await } else { line(&Answer::Refused) };
                let _ = tokio::time::timeout(PATIENCE, client.write_all(&answer)).await;
            }
            tokio::time::sleep(PAUSE).await;
        }
    });
    Ok(())
}

fn may_see_frames(user: u32) -> bool {
    user == 0 || user == rustix::process::geteuid().as_raw()
}

/// The pixels are copied at once, so that a slow borrower holds none of the cameras' buffers.
async fn next_frames(sampler: FrameSampler) -> Vec<u8> {
    let wait = move || match sampler.next(PATIENCE) {
        Some(set) => encode(&set, sampler.view_key()),
        None => line(&Answer::NoFrames),
    };
    tokio::task::spawn_blocking(wait).await.unwrap_or_default()
}

fn line(answer: &Answer) -> Vec<u8> {
    let mut line = serde_json::to_vec(answer).unwrap_or_default();
    line.push(b'\n');
    line
}

fn encode(set: &FrameSet, view_key: String) -> Vec<u8> {
    let headers = PerCamera::from_fn(|camera| set[camera].as_ref().map(|slot| FrameHeader::of(&slot.frame)));
    let mut bytes = line(&Answer::Frames { headers: Box::new(headers), view_key });
    for (_, slot) in set.present() {
        bytes.extend_from_slice(slot.frame.image.bytes());
    }
    bytes
}

/// Asks the daemon that runs with this rig file for the next frames that it detects in.
pub fn borrow_frames(rig_file: &Path) -> Result<Loan> {
    let Ok(daemon) = address(rig_file, FRAMES).and_then(|address| UnixStream::connect_addr(&address)) else {
        return Ok(Loan::NoDaemon);
    };
    match daemon.set_read_timeout(Some(BORROWERS_PATIENCE)).and_then(|()| decode(BufReader::new(daemon))) {
        Ok(Some(loan)) => Ok(loan),
        Ok(None) => Err(failure!("the daemon gives its pictures only to root and to its own user; run this with sudo")),
        // It may be stopping, or starting again.
        Err(_) => Ok(Loan::Nothing),
    }
}

/// `None` for a refusal.
fn decode(mut reader: impl BufRead) -> io::Result<Option<Loan>> {
    let mut line = String::new();
    reader.by_ref().take(MAX_LINE_BYTES).read_line(&mut line)?;
    let (mut headers, view_key) = match serde_json::from_str(&line)? {
        Answer::Refused => return Ok(None),
        Answer::NoFrames => return Ok(Some(Loan::Nothing)),
        Answer::Frames { headers, view_key } => (headers, view_key),
    };
    let mut read = |camera: Camera| headers[camera].take().map(|header| header.read_frame(&mut reader)).transpose();
    let visible = read(Camera::Visible)?;
    let infrared = read(Camera::Infrared)?;
    Ok(Some(Loan::Frames { set: Box::new(FrameSet::fresh(visible, infrared)), view_key }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::simulated;

    #[test]
    fn frames_arrive_whole_and_an_answer_that_is_cut_short_is_an_error() {
        let frames = simulated::stills(2.0).unwrap();
        let sent = FrameSet::fresh(frames.visible, frames.infrared);
        let bytes = encode(&sent, "key".into());
        let Some(Loan::Frames { set: received, view_key }) = decode(&bytes[..]).unwrap() else { panic!("no frames") };
        assert_eq!(encode(&received, view_key), bytes);
        assert_eq!(received.sizes(), sent.sizes());
        for length in [0, 20, bytes.len() / 2, bytes.len() - 1] {
            assert!(decode(&bytes[..length]).is_err(), "{length}");
        }
    }
}
