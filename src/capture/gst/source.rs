//! Images from a running GStreamer pipeline, without a copy.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use gstreamer::{self as gst, prelude::*};
use gstreamer_app::AppSink;
use gstreamer_video::{VideoColorRange, VideoFormat, VideoInfo, VideoMeta};

use super::advice::{RESTART_ARGUS, explain_error, is_camera_fault, is_refused_login};
use super::build::{build_pipeline, has_hardware_decoder};
use super::description::{CONVERTER_NAME, DECODER_NAME, FROM_NVMM, JpegDecoder, SINK_NAME, SOURCE_NAME};
use super::jpeg::{JpegTrial, announce_jpeg_to_decoders};
use super::login::Login;
use super::orientation::OrientationTag;
use crate::capture::source::{CapturedImage, Pull, VideoSource};
use crate::config::{CameraConfig, Format, Source};
use crate::domain::{Camera, Colour, Image, Orientation, PixelFormat, Plane, Size, Timestamp};
use crate::error::{Error, Result, failure};

/// How long one pull waits for a sample.
const PULL_TIMEOUT: gst::ClockTime = gst::ClockTime::from_mseconds(100);

/// A playing pipeline. Its images keep their GStreamer buffers until they are dropped.
pub struct GstSource {
    pipeline: gst::Pipeline,
    sink: AppSink,
    orientation: OrientationTag,
    origin: Source,
    is_recording: bool,
    /// In GStreamer's sense: the source makes frames at its own pace, and stamps them by the pipeline's clock.
    is_live: bool,
    /// Kept until the first frame, which shows that the login was accepted.
    login: Option<Login>,
    /// Kept until the first frame, if that is to come from the hardware's MJPEG decoder.
    jpeg_trial: Option<Arc<JpegTrial>>,
}

impl GstSource {
    pub fn open(camera: Camera, config: &CameraConfig, jpeg_trial: &Arc<JpegTrial>) -> Result<Self> {
        let login = Login::of(config)?;
        if let Some(login) = &login {
            login.ask_leave()?;
        }
        let is_mjpeg = matches!(config.resolved, Source::V4l2(_)) && config.format == Some(Format::Mjpeg);
        let jpeg_trial = (is_mjpeg && has_hardware_decoder() && jpeg_trial.begin()).then(|| jpeg_trial.clone());
        let jpeg_decoder = if jpeg_trial.is_some() { JpegDecoder::Hardware } else { JpegDecoder::Software };
        let pipeline = build_pipeline(camera, config, jpeg_decoder)?;
        let Some(sink) = pipeline.by_name(SINK_NAME).and_downcast::<AppSink>() else {
            return Err(failure!("the pipeline has no sink"));
        };
        if let Some(decoder) = pipeline.by_name(DECODER_NAME).and_downcast::<gst::Bin>() {
            decoder.connect_pad_added(|decoder, pad| on_decoded_pad(decoder.upcast_ref(), pad));
            announce_jpeg_to_decoders(&decoder);
            run_decoders_at_full_speed(&decoder);
        }
        if matches!(config.resolved, Source::Rtsp(_))
            && let Some(rtsp_source) = pipeline.by_name(SOURCE_NAME)
        {
            select_first_video_track(&rtsp_source);
        }
        accept_padded_rows(&sink);
        let orientation = OrientationTag::follow(&pipeline, sink.upcast_ref());
        // With the monotonic clock as the pipeline's, a live buffer's time is its capture time.
        pipeline.use_clock(Some(&gst::SystemClock::obtain()));
        let origin = config.resolved.clone();
        let is_recording = config.is_recording();
        let mut source = Self { pipeline, sink, orientation, origin, is_recording, is_live: false, login, jpeg_trial };
        source.is_live = source.change_state(gst::State::Paused)? == gst::StateChangeSuccess::NoPreroll;
        // A pipeline that is not live would otherwise give frames as fast as the CPU allows.
        source.sink.set_sync(!source.is_live && !source.is_recording);
        source.change_state(gst::State::Playing)?;
        Ok(source)
    }

    fn change_state(&self, state: gst::State) -> Result<gst::StateChangeSuccess> {
        match self.pipeline.set_state(state) {
            Ok(success) => Ok(success),
            Err(_) => Err(self.take_error().unwrap_or_else(|| failure!("the pipeline does not start"))),
        }
    }

    /// The first error on the bus. This also empties the bus, which would otherwise grow for ever.
    fn take_error(&self) -> Option<Error> {
        let message = self.pipeline.bus()?.pop_filtered(&[gst::MessageType::Error])?;
        let gst::MessageView::Error(error) = message.view() else { return None };
        let explained = explain_error(error, &self.origin);
        if let Some(login) = self.login.as_ref().filter(|_| is_refused_login(error)) {
            login.note_refused(&explained);
        }
        if let Some(trial) = self.jpeg_trial.as_ref().filter(|_| is_camera_fault(error)) {
            trial.excuse();
        }
        Some(explained)
    }

    fn note_frame(&mut self) {
        if let Some(login) = self.login.take() {
            login.note_accepted();
        }
        if let Some(trial) = self.jpeg_trial.take() {
            trial.pass();
        }
    }

    /// Whether the frames are in the BT.601 that `nvvidconv` makes, in an operator's pipeline that does not say so.
    fn is_unlabelled_bt601(&self, caps: &gst::CapsRef) -> bool {
        let is_labelled = caps.structure(0).is_some_and(|fields| fields.has_field("colorimetry"));
        !is_labelled && self.origin.names_element("nvvidconv")
    }

    fn captured_image(&self, sample: &gst::Sample) -> Result<CapturedImage> {
        let caps = sample.caps().ok_or_else(unreadable)?;
        let info = VideoInfo::from_caps(caps).map_err(|_| unreadable())?;
        let buffer = sample.buffer_owned().ok_or_else(unreadable)?;
        let format = pixel_format(info.format()).ok_or_else(unreadable)?;
        let planes = planes(&buffer, &info).ok_or_else(unreadable)?;
        let stamp = self.buffer_time(sample, &buffer).map(|time| Timestamp::from_nanos(0) + Duration::from(time));
        let mapped = buffer.into_mapped_buffer_readable().map_err(|_| unreadable())?;
        let mut image = Image::new(format, Size::new(info.width(), info.height()), planes, mapped)?;
        let is_bt601 = info.is_yuv() && self.is_unlabelled_bt601(caps);
        image.colour = if is_bt601 { Colour::BT601 } else { colour(&info) };
        Ok(CapturedImage { image, stamp, interval: frame_interval(&info), file: None })
    }

    /// A buffer's time from a recording's start, or on the monotonic clock for a live source.
    fn buffer_time(&self, sample: &gst::Sample, buffer: &gst::Buffer) -> Option<gst::ClockTime> {
        let segment = sample.segment()?.downcast_ref::<gst::ClockTime>()?;
        let running_time = segment.to_running_time(buffer.pts()?)?;
        if self.is_recording {
            return Some(running_time);
        }
        if !self.is_live {
            return None;
        }
        running_time.checked_add(self.pipeline.base_time()?)
    }
}

impl VideoSource for GstSource {
    fn pull(&mut self) -> Result<Pull> {
        let sample = self.sink.try_pull_sample(PULL_TIMEOUT);
        if let Some(error) = self.take_error() {
            return Err(error);
        }
        if let Some(sample) = sample {
            self.note_frame();
            return Ok(Pull::Image(self.captured_image(&sample)?));
        }
        // The sink also claims to be at its end while it has not started.
        let has_ended = self.sink.is_eos() && self.sink.current_state() >= gst::State::Paused;
        if has_ended && !self.is_recording && self.origin.uses_argus() {
            // This is how NVIDIA's source reports most of its failures.
            return Err(failure!("the stream ended. {RESTART_ARGUS}"));
        }
        Ok(if has_ended { Pull::End } else { Pull::Waiting })
    }

    fn orientation(&self) -> Orientation {
        self.orientation.latest()
    }
}

impl Drop for GstSource {
    fn drop(&mut self) {
        // There is nothing left to do with a pipeline that will not stop.
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}

fn unreadable() -> Error {
    failure!("the pipeline gave a buffer that is not readable raw video")
}

fn pixel_format(format: VideoFormat) -> Option<PixelFormat> {
    match format {
        VideoFormat::Nv12 => Some(PixelFormat::Nv12),
        VideoFormat::Yuy2 => Some(PixelFormat::Yuyv),
        VideoFormat::Uyvy => Some(PixelFormat::Uyvy),
        VideoFormat::I420 => Some(PixelFormat::I420),
        VideoFormat::Bgrx => Some(PixelFormat::Bgrx),
        VideoFormat::Rgb => Some(PixelFormat::Rgb),
        VideoFormat::Gray8 => Some(PixelFormat::Gray8),
        VideoFormat::Gray16Le => Some(PixelFormat::Gray16),
        _ => None,
    }
}

/// The buffer's own layout if it states one, or else the usual layout of its caps. `None` if a stride is negative.
fn planes(buffer: &gst::Buffer, info: &VideoInfo) -> Option<[Plane; 3]> {
    let meta = buffer.meta::<VideoMeta>();
    let offsets = meta.as_ref().map_or(info.offset(), |meta| meta.offset());
    let strides = meta.as_ref().map_or(info.stride(), |meta| meta.stride());
    let mut planes = [Plane::default(); 3];
    for (index, plane) in planes.iter_mut().enumerate().take(offsets.len()) {
        plane.offset = offsets[index];
        plane.stride = usize::try_from(strides[index]).ok()?;
    }
    Some(planes)
}

fn colour(info: &VideoInfo) -> Colour {
    let colorimetry = info.colorimetry();
    let full_range = colorimetry.range() == VideoColorRange::Range0_255;
    match colorimetry.matrix().kr_kb() {
        Ok((kr, kb)) => Colour { kr: kr as f32, kb: kb as f32, full_range },
        Err(_) => Colour { full_range, ..Colour::BT601 },
    }
}

/// `None` for a variable rate, which caps write as 0/1.
fn frame_interval(info: &VideoInfo) -> Option<Duration> {
    let fps = info.fps();
    Duration::try_from_secs_f64(f64::from(fps.denom()) / f64::from(fps.numer())).ok()
}

/// Runs on one of GStreamer's threads, so a failure is posted on the bus for the next pull to find.
fn on_decoded_pad(decoder: &gst::Element, pad: &gst::Pad) {
    if let Err(error) = link_decoded(decoder, pad) {
        gst::element_error!(decoder, gst::CoreError::Negotiation, ("the decoded video cannot be used: {error}"));
    }
}

/// Links the first video stream to the converter, through NVIDIA's converter if it is in video memory.
fn link_decoded(decoder: &gst::Element, pad: &gst::Pad) -> Result<(), Box<dyn std::error::Error>> {
    let pipeline = decoder.parent().and_downcast::<gst::Bin>().ok_or("the pipeline is gone")?;
    let converter = pipeline.by_name(CONVERTER_NAME).ok_or("the converter is gone")?;
    let Some(free_input) = converter.static_pad("sink").filter(|input| !input.is_linked()) else { return Ok(()) };
    let caps = pad.current_caps().unwrap_or_else(|| pad.query_caps(None));
    let in_video_memory = caps.features(0).is_some_and(|features| features.contains("memory:NVMM"));
    if !in_video_memory {
        pad.link(&free_input)?;
        return Ok(());
    }
    let ghost_unlinked_pads = true;
    let bridge = gst::parse::bin_from_description(&format!("{FROM_NVMM} ! identity"), ghost_unlinked_pads)?;
    pipeline.add(&bridge)?;
    bridge.link(&converter)?;
    bridge.sync_state_with_parent()?;
    pad.link(&bridge.static_pad("sink").ok_or("nvvidconv has no input")?)?;
    Ok(())
}

/// NVIDIA's decoder otherwise lowers its clock to what the stream just needs, and each frame comes later.
///
/// Its `disable-dpb` would save more, but puts the frames of a stream with B-frames out of order.
fn run_decoders_at_full_speed(decodebin: &gst::Bin) {
    const PROPERTY: &str = "enable-max-performance";
    decodebin.connect_element_added(|_, element| {
        if element.has_property_with_type(PROPERTY, bool::static_type()) {
            element.set_property(PROPERTY, true);
        }
    });
}

/// Sound and metadata are of no use, and a camera that fails to set one up would give no video either.
fn select_first_video_track(rtsp_source: &gst::Element) {
    let first_video = OnceLock::new();
    rtsp_source.connect("select-stream", false, move |arguments| {
        let [_, track, caps] = arguments else { return Some(true.to_value()) };
        let track = track.get::<u32>().ok();
        let caps = caps.get::<gst::Caps>().ok();
        let media = caps.as_ref().and_then(|caps| caps.structure(0)?.get::<&str>("media").ok());
        let is_selected = media == Some("video") && *first_video.get_or_init(|| track) == track;
        Some(is_selected.to_value())
    });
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Frame;

    fn first_image(source: Source) -> Result<Image> {
        let config = CameraConfig { resolved: source, live: Some(false), ..CameraConfig::default() };
        let mut source = GstSource::open(Camera::Infrared, &config, &Arc::default())?;
        loop {
            if let Pull::Image(captured) = source.pull()? {
                return Ok(captured.image);
            }
        }
    }

    #[test]
    fn every_format_arrives_unconverted_with_padded_rows() {
        let names = ["NV12", "YUY2", "UYVY", "I420", "BGRx", "RGB", "GRAY8", "GRAY16_LE"];
        for (name, format) in names.into_iter().zip(PixelFormat::ALL) {
            let pipeline = format!("videotestsrc pattern=white ! video/x-raw,format={name},width=642,height=359");
            let image = first_image(Source::Pipeline(pipeline)).unwrap();
            assert_eq!(image.format(), format);
            assert_eq!(image.size(), Size::new(642, 359));
            let rendered = crate::imaging::render(&Frame::new(image), 642);
            assert!(rendered.iter().all(|&value| value > 230), "{name}");
        }
    }

    #[test]
    fn a_negotiated_stride_is_used() {
        let mut bytes = Vec::new();
        for y in 0..16 {
            for x in 0..864 {
                let level: u16 = if x < 848 { 1000 + y } else { 0xFFFF };
                bytes.extend(level.to_le_bytes());
            }
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let layout =
            "format=gray16-le width=848 height=16 plane-strides=\"<1728>\" plane-offsets=\"<0>\" frame-size=27648";
        let pipeline = format!("filesrc location={} ! rawvideoparse {layout}", file.path().display());
        let image = first_image(Source::Pipeline(pipeline)).unwrap();
        assert_eq!(image.planes()[0].stride, 1728);
        for y in 0..16 {
            image.levels(y, 0..848, 1, |level| assert_eq!(usize::from(level), 1000 + y));
        }
    }

    #[test]
    fn big_endian_grey_keeps_its_16_bits() {
        let image = first_image(Source::Pipeline("videotestsrc ! video/x-raw,format=GRAY16_BE".into())).unwrap();
        assert_eq!(image.format(), PixelFormat::Gray16);
    }

    #[test]
    fn caps_that_do_not_meet_are_explained_as_a_missing_mode() {
        // The decoder's size is known only once the stream runs, as a camera's modes are only once it is open.
        let pipeline = "videotestsrc ! video/x-raw,width=32 ! pngenc ! pngdec ! video/x-raw,width=64";
        let error = first_image(Source::Pipeline(pipeline.into())).unwrap_err();
        assert!(error.message.contains("The camera has no such mode"), "{error}");
    }

    #[test]
    fn a_file_of_no_known_type_is_explained_as_no_video() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, [0xA5; 8192]).unwrap();
        let error = first_image(Source::Video(file.path().to_owned())).unwrap_err();
        assert!(error.message.ends_with("The file is not a video"), "{error}");
    }
}
