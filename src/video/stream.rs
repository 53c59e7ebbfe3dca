//! A GStreamer pipeline that this program feeds at one end and empties at the other.

use std::time::Duration;

use gstreamer::{self as gst, prelude::*};
use gstreamer_app::{AppSink, AppSrc};

use crate::capture::start_gstreamer;
use crate::error::{Result, failure};

/// How the encoder's packets are framed: one picture each, with the parameter sets before every key frame.
pub const PACKET_CAPS: &str = "video/x-h264,stream-format=byte-stream,alignment=au";
/// How long the rest may take to come out once the input has ended.
const DRAIN_WITHIN: Duration = Duration::from_secs(2);

/// A playing pipeline. Dropping it stops it.
pub struct Stream {
    pub pipeline: gst::Pipeline,
    source: AppSrc,
    pub sink: AppSink,
}

impl Stream {
    /// `caps` describes the input, and `elements` is what lies between the two ends.
    pub fn start(caps: &str, elements: &str) -> Result<Self> {
        start_gstreamer()?;
        let text = format!("appsrc name=in format=time caps=\"{caps}\" ! {elements} ! appsink name=out sync=false");
        let parsed = gst::parse::launch_full(&text, None, gst::ParseFlags::FATAL_ERRORS);
        let element = parsed.map_err(|error| failure!("GStreamer says: {error}"))?;
        let stream = Self::of(element).ok_or_else(|| failure!("GStreamer made no pipeline"))?;
        let started = stream.pipeline.set_state(gst::State::Playing);
        stream.check()?;
        started.map_err(|_| failure!("its pipeline does not start"))?;
        Ok(stream)
    }

    fn of(element: gst::Element) -> Option<Self> {
        let pipeline: gst::Pipeline = element.downcast().ok()?;
        let source = pipeline.by_name("in")?.downcast().ok()?;
        let sink = pipeline.by_name("out")?.downcast().ok()?;
        Some(Self { pipeline, source, sink })
    }

    pub fn push(&self, buffer: gst::Buffer) -> Result<()> {
        self.check()?;
        self.source.push_buffer(buffer).map_err(|error| failure!("its pipeline takes no more: {error}"))?;
        Ok(())
    }

    /// The next buffer of the output, if one comes within `patience`.
    pub fn pull(&self, patience: Duration) -> Option<gst::Buffer> {
        self.sink.try_pull_sample(clock_time(patience))?.buffer_owned()
    }

    /// Ends the input, and gives the rest of the output.
    pub fn drain(&self) -> Vec<gst::Buffer> {
        let _ = self.source.end_of_stream();
        std::iter::from_fn(|| self.pull(DRAIN_WITHIN)).collect()
    }

    /// Gives the pipeline's error, if it has had one. This also empties its bus, which would otherwise grow.
    pub fn check(&self) -> Result<()> {
        let Some(bus) = self.pipeline.bus() else { return Ok(()) };
        match bus.pop_filtered(&[gst::MessageType::Error]).as_ref().map(|message| message.view()) {
            Some(gst::MessageView::Error(error)) => Err(failure!("GStreamer says: {}", error.error())),
            _ => Ok(()),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}

pub fn clock_time(duration: Duration) -> gst::ClockTime {
    gst::ClockTime::try_from(duration).unwrap_or(gst::ClockTime::MAX)
}
