//! Matches the two cameras' frames by capture time. Pure: the time is always an argument.

mod live;
mod recorded;

use std::time::Duration;

pub use live::{Pairer, PairingSettings, Poll};
pub use recorded::Merger;

use crate::domain::Frame;

/// How far apart two frames may be and still show the same moment.
fn skew_limit(set: Option<Duration>, a: &Frame, b: &Frame) -> Duration {
    set.unwrap_or_else(|| a.interval.max(b.interval) * 3 / 2)
}

#[cfg(test)]
fn frame(index: u64, fps: f64, phase: f64, delay: f64) -> Frame {
    use crate::domain::{Image, PixelFormat, Size, Timestamp};
    let captured = Timestamp::from_nanos(0).shifted(phase + index as f64 / fps);
    let (interval, capture_latency) = (Duration::from_secs_f64(1.0 / fps), Duration::from_secs_f64(delay));
    let image = Image::packed(PixelFormat::Gray8, Size::new(1, 1), [0]).unwrap();
    Frame {
        index,
        captured,
        arrived: captured + capture_latency,
        capture_latency,
        interval,
        still: false,
        ..Frame::new(image)
    }
}
