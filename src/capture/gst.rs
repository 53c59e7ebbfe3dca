//! Frames from a GStreamer pipeline, without a copy.

use std::time::Duration;

use gstreamer::{self as gst, prelude::*};
use gstreamer_app::AppSink;
use gstreamer_video::{VideoColorRange, VideoFormat, VideoInfo, VideoMeta};

use super::pipelines::{self, FROM_NVMM};
use super::source::{Picture, Pull, Source};
use crate::config::{CameraConfig, Source as Kind};
use crate::domain::{Camera, Colour, Image, PixelFormat, Plane, Size, Timestamp};
use crate::error::{Error, Result, bad_input, failure};

const PLUGINS: &str = "Install gstreamer1.0-plugins-good, gstreamer1.0-plugins-bad and gstreamer1.0-libav, and on a Jetson nvidia-l4t-gstreamer";

fn init() -> Result<()> {
    gst::init().map_err(|error| failure!("GStreamer does not start: {error}"))
}

pub fn gstreamer_version() -> Result<String> {
    init().map(|()| gst::version_string().into())
}

pub fn has_element(name: &str) -> bool {
    init().is_ok() && gst::ElementFactory::find(name).is_some()
}

/// Checks an operator's pipeline without starting it. A missing element is `System`'s fault: it may be on the device.
pub fn check_pipeline(camera: Camera, config: &CameraConfig) -> Result<()> {
    parse(camera, config).map(drop)
}

fn parse(camera: Camera, config: &CameraConfig) -> Result<gst::Pipeline> {
    init()?;
    let plan = pipelines::plan(camera, config, has_element("nvv4l2decoder") && has_element("nvvidconv"));
    let parsed = gst::parse::launch_full(&plan.text, None, gst::ParseFlags::FATAL_ERRORS).map_err(|error| match error.kind() {
        Some(gst::ParseError::NoSuchElement) => failure!("GStreamer has {error}. Check its spelling. {PLUGINS}"),
        _ => bad_input!("GStreamer cannot build the pipeline: {error}. It must end in raw video in ordinary memory; try it with gst-launch-1.0"),
    })?;
    let pipeline =
        parsed.downcast::<gst::Pipeline>().map_err(|_| bad_input!("the `gstreamer` text is not one pipeline"))?;
    if let (Some((name, value)), Some(source)) = (plan.property, pipeline.by_name("pitviper_source")) {
        source.set_property(name, value);
    }
    Ok(pipeline)
}

pub struct GstSource {
    pipeline: gst::Pipeline,
    sink: AppSink,
    recording: bool,
    live: bool,
}

impl GstSource {
    pub fn open(camera: Camera, config: &CameraConfig) -> Result<Self> {
        if let Kind::V4l2(device) = &config.resolved {
            super::explain_device(device)?;
        }
        let pipeline = parse(camera, config)?;
        let sink = pipeline
            .by_name("pitviper_sink")
            .and_downcast::<AppSink>()
            .ok_or_else(|| failure!("the pipeline has no sink"))?;
        if let Some(decoder) = pipeline.by_name("pitviper_decoder") {
            decoder.connect_pad_added(|decoder, pad| {
                if let Err(error) = link_decoded(decoder, pad) {
                    gst::element_error!(
                        decoder,
                        gst::CoreError::Negotiation,
                        ("the decoded video cannot be used: {error}")
                    );
                }
            });
        }
        accept_padded_rows(&sink);
        // With the monotonic clock as the pipeline's, a live buffer's time is its capture time.
        pipeline.use_clock(Some(&gst::SystemClock::obtain()));
        let mut source = Self { pipeline, sink, recording: config.is_recording(), live: false };
        source.live = source.change_state(gst::State::Paused)? == gst::StateChangeSuccess::NoPreroll;
        // A pipeline that is not live would otherwise pour out frames as fast as the CPU allows.
        source.sink.set_sync(!source.live && !source.recording);
        source.change_state(gst::State::Playing)?;
        Ok(source)
    }

    fn change_state(&self, state: gst::State) -> Result<gst::StateChangeSuccess> {
        self.pipeline
            .set_state(state)
            .map_err(|_| self.error().unwrap_or_else(|| failure!("the pipeline does not start")))
    }

    /// The first error on the bus. This also empties the bus, which would otherwise grow for ever.
    fn error(&self) -> Option<Error> {
        let message = self.pipeline.bus()?.pop_filtered(&[gst::MessageType::Error])?;
        let gst::MessageView::Error(error) = message.view() else { return None };
        Some(failure!("{}", explain(error.error().message(), error.debug().as_deref().unwrap_or_default())))
    }

    fn picture(&self, sample: &gst::Sample) -> Result<Picture> {
        let unusable = || failure!("the pipeline gave a buffer that is not readable raw video");
        let info = sample.caps().and_then(|caps| VideoInfo::from_caps(caps).ok()).ok_or_else(unusable)?;
        let buffer = sample.buffer_owned().ok_or_else(unusable)?;
        let format = match info.format() {
            VideoFormat::Nv12 => PixelFormat::Nv12,
            VideoFormat::Yuy2 => PixelFormat::Yuyv,
            VideoFormat::Uyvy => PixelFormat::Uyvy,
            VideoFormat::I420 => PixelFormat::I420,
            VideoFormat::Bgrx => PixelFormat::Bgrx,
            VideoFormat::Rgb => PixelFormat::Rgb,
            VideoFormat::Gray8 => PixelFormat::Gray8,
            VideoFormat::Gray16Le => PixelFormat::Gray16,
            _ => return Err(unusable()),
        };
        let (mut planes, meta) = ([Plane::default(); 3], buffer.meta::<VideoMeta>());
        let (offsets, strides) =
            meta.as_ref().map_or((info.offset(), info.stride()), |meta| (meta.offset(), meta.stride()));
        for (plane, (&offset, &stride)) in planes.iter_mut().zip(offsets.iter().zip(strides)) {
            *plane = Plane { offset, stride: usize::try_from(stride).map_err(|_| unusable())? };
        }
        let segment = sample.segment().and_then(|segment| segment.downcast_ref::<gst::ClockTime>());
        let running = segment.zip(buffer.pts()).and_then(|(segment, pts)| segment.to_running_time(pts));
        let stamp = match (self.recording, self.live) {
            (true, _) => running,
            (false, true) => {
                running.zip(self.pipeline.base_time()).and_then(|(running, base)| running.checked_add(base))
            }
            (false, false) => None,
        };
        let mapped = buffer.into_mapped_buffer_readable().map_err(|_| unusable())?;
        let mut image = Image::new(format, Size::new(info.width(), info.height()), planes, mapped)?;
        let (kr, kb) =
            info.colorimetry().matrix().kr_kb().unwrap_or((Colour::BT601.kr.into(), Colour::BT601.kb.into()));
        image.colour = Colour {
            kr: kr as f32,
            kb: kb as f32,
            full_range: info.colorimetry().range() == VideoColorRange::Range0_255,
        };
        let interval = Duration::try_from_secs_f64(f64::from(info.fps().denom()) / f64::from(info.fps().numer())).ok();
        Ok(Picture {
            image,
            stamp: stamp.map(|time| Timestamp::from_nanos(0) + Duration::from(time)),
            interval,
            file: None,
        })
    }
}

impl Source for GstSource {
    fn pull(&mut self) -> Result<Pull> {
        let sample = self.sink.try_pull_sample(gst::ClockTime::from_mseconds(100));
        match (self.error(), sample) {
            (Some(error), _) => Err(error),
            (None, Some(sample)) => self.picture(&sample).map(Pull::Picture),
            // The sink also claims to be at its end while it has not started.
            (None, None) if self.sink.is_eos() && self.sink.current_state() >= gst::State::Paused => Ok(Pull::End),
            (None, None) => Ok(Pull::Waiting),
        }
    }
}

impl Drop for GstSource {
    fn drop(&mut self) {
        // There is nothing left to do with a pipeline that will not stop.
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}

/// Links the first video stream to the converter, through NVIDIA's converter if it is in video memory.
fn link_decoded(decoder: &gst::Element, pad: &gst::Pad) -> Result<(), Box<dyn std::error::Error>> {
    let pipeline = decoder.parent().and_downcast::<gst::Bin>().ok_or("the pipeline is gone")?;
    let converter = pipeline.by_name("pitviper_converter").ok_or("the converter is gone")?;
    let Some(target) = converter.static_pad("sink").filter(|target| !target.is_linked()) else { return Ok(()) };
    let caps = pad.current_caps().unwrap_or_else(|| pad.query_caps(None));
    if caps.features(0).is_some_and(|features| features.contains("memory:NVMM")) {
        let bridge = gst::parse::bin_from_description(&format!("{FROM_NVMM} ! identity"), true)?;
        pipeline.add(&bridge)?;
        bridge.link(&converter)?;
        bridge.sync_state_with_parent()?;
        pad.link(&bridge.static_pad("sink").ok_or("nvvidconv has no input")?)?;
    } else {
        pad.link(&target)?;
    }
    Ok(())
}

/// Tells the source that any strides will do, so that it need not copy each frame into a packed layout.
fn accept_padded_rows(sink: &AppSink) {
    let Some(pad) = sink.static_pad("sink") else { return };
    pad.add_probe(gst::PadProbeType::QUERY_DOWNSTREAM | gst::PadProbeType::PUSH, |_, info| {
        if let Some(gst::QueryViewMut::Allocation(allocation)) = info.query_mut().map(|query| query.view_mut()) {
            allocation.add_allocation_meta::<VideoMeta>(None);
            return gst::PadProbeReturn::Handled;
        }
        gst::PadProbeReturn::Ok
    });
}

/// GStreamer's message, its last line of detail, and what to do about it.
fn explain(message: &str, debug: &str) -> String {
    let detail = debug.lines().skip(1).last().unwrap_or_default().trim();
    let all = format!("{message} {debug}").to_lowercase();
    let advice = [
        (
            "no space left",
            "That means the USB bus has too little bandwidth. Use `format: mjpeg` or a smaller size, or move one camera to another USB controller",
        ),
        ("busy", "Another program has the camera open; `sudo fuser -v /dev/video*` names it"),
        ("not-negotiated", "The camera has no such mode; `v4l2-ctl --list-formats-ext` lists those it has"),
        ("unauthorized", "Check the user and password in the address; write characters such as @ and # as %40 and %23"),
        ("plug-in", PLUGINS),
        ("determine type", "The file is not a video"),
        ("argus", "Check the ribbon cable, then `sudo systemctl restart nvargus-daemon`"),
        ("failed to connect", "Check the address, the cable and the camera's power"),
    ];
    let advice = advice.iter().find(|(sign, _)| all.contains(sign)).map_or("", |(_, advice)| advice);
    let parts = [message, detail, advice].map(|part| part.trim().trim_end_matches('.'));
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(". ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(pipeline: &str) -> Image {
        let config =
            CameraConfig { resolved: Kind::Pipeline(pipeline.into()), live: Some(false), ..CameraConfig::default() };
        let mut source = GstSource::open(Camera::Infrared, &config).unwrap();
        loop {
            if let Pull::Picture(picture) = source.pull().unwrap() {
                return picture.image;
            }
        }
    }

    #[test]
    fn every_format_arrives_unconverted_with_padded_rows() {
        for (name, format) in
            ["NV12", "YUY2", "UYVY", "I420", "BGRx", "RGB", "GRAY8", "GRAY16_LE"].into_iter().zip(PixelFormat::ALL)
        {
            let image = first(&format!("videotestsrc pattern=white ! video/x-raw,format={name},width=642,height=359"));
            assert_eq!((image.format(), image.size()), (format, Size::new(642, 359)));
            let picture = crate::imaging::render(&crate::domain::Frame::new(image), 642);
            assert!(picture.iter().all(|&value| value > 230), "{name}");
        }
    }

    #[test]
    fn a_negotiated_stride_is_used() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let row = |y: u16| (0..864).flat_map(move |x| if x < 848 { 1000 + y } else { 0xFFFF }.to_le_bytes());
        std::fs::write(&file, (0..16).flat_map(row).collect::<Vec<u8>>()).unwrap();
        let layout =
            "format=gray16-le width=848 height=16 plane-strides=\"<1728>\" plane-offsets=\"<0>\" frame-size=27648";
        let image = first(&format!("filesrc location={} ! rawvideoparse {layout}", file.path().display()));
        assert_eq!(image.planes()[0].stride, 1728);
        (0..16).for_each(|y| image.levels(y, 0..848, 1, |level| assert_eq!(usize::from(level), 1000 + y)));
    }

    #[test]
    fn big_endian_grey_keeps_its_16_bits() {
        assert_eq!(first("videotestsrc ! video/x-raw,format=GRAY16_BE").format(), PixelFormat::Gray16);
    }

    #[test]
    fn no_space_is_explained_as_usb_bandwidth() {
        let debug = "gstv4l2bufferpool.c(678): gst_v4l2_buffer_pool_streamon ():\nerror with STREAMON 28 (No space left on device)";
        assert!(explain("Failed to allocate required memory.", debug).contains("USB bus has too little bandwidth"));
    }
}
