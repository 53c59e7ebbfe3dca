//! The GStreamer pipeline for each kind of source, as text. Nothing here is newer than GStreamer 1.16.
//!
//! Paths and addresses are set as properties afterwards, so that no character in them can change the pipeline.

use crate::capture::thermal::TC001_FRAME;
use crate::config::{Address, CameraConfig, Format, Sensor, Source};
use crate::domain::{Camera, Size};
use crate::error::Result;

/// The names by which a pipeline's elements are found once it is built.
pub const SOURCE_NAME: &str = "pitviper_source";
pub const DECODER_NAME: &str = "pitviper_decoder";
pub const CONVERTER_NAME: &str = "pitviper_converter";
pub const SINK_NAME: &str = "pitviper_sink";

/// Brings frames out of NVIDIA's video memory with the hardware converter. That makes BT.601 without saying so, and
/// GStreamer would take a large frame for BT.709.
pub const FROM_NVMM: &str = "nvvidconv ! video/x-raw,format=NV12,colorimetry=bt601";

/// A path or an address to set on the element named [`SOURCE_NAME`].
pub struct SourceProperty {
    pub name: &'static str,
    pub value: String,
}

/// What decodes a V4L2 camera's MJPEG.
#[derive(Clone, Copy)]
pub enum JpegDecoder {
    /// NVIDIA's decoder and converter.
    Hardware,
    Software,
}

/// In the syntax of `gst-launch-1.0`.
pub fn describe_pipeline(camera: Camera, config: &CameraConfig, jpeg_decoder: JpegDecoder) -> String {
    let head = source_elements(config, jpeg_decoder);
    let tail = sink_elements(camera);
    format!("{head}{tail}")
}

pub fn source_property(config: &CameraConfig) -> Result<Option<SourceProperty>> {
    Ok(match &config.resolved {
        Source::V4l2(device) => Some(SourceProperty { name: "device", value: device.to_string_lossy().into_owned() }),
        // rtspsrc tries a login from the address once. One from its `user-pw` it tries eight times in a row.
        Source::Rtsp(url) => {
            let password = config.password()?;
            Address::parse(url).map(|address| SourceProperty { name: "location", value: address.location(password) })
        }
        Source::Video(path) => Some(SourceProperty { name: "location", value: path.to_string_lossy().into_owned() }),
        Source::Csi(_) | Source::Pipeline(_) | Source::Pictures(_) | Source::Simulated => None,
    })
}

/// The elements before the converter. The text ends in a link, unless the last element is `decodebin`.
fn source_elements(config: &CameraConfig, jpeg_decoder: JpegDecoder) -> String {
    // The decoder's pad appears later, and is linked to the converter then. Hardware decoders outrank software ones.
    let decoder = format!("decodebin name={DECODER_NAME} expose-all-streams=false caps=\"video/x-raw(ANY)\" ");
    match &config.resolved {
        Source::Csi(sensor) => csi_elements(*sensor, config),
        Source::V4l2(_) => format!("v4l2src name={SOURCE_NAME} ! {} ! ", v4l2_elements(config, jpeg_decoder)),
        Source::Rtsp(url) => {
            // TCP unless UDP is asked for: a lost packet smears the image until the next key frame without any error.
            let protocol = if url.starts_with("rtspu:") { "udp" } else { "tcp" };
            format!(
                "rtspsrc name={SOURCE_NAME} latency=50 protocols={protocol} tcp-timeout=3000000 ! \
                 application/x-rtp,media=video ! {decoder}"
            )
        }
        Source::Video(_) => format!("filesrc name={SOURCE_NAME} ! {decoder}"),
        Source::Pipeline(text) => format!("{text} ! "),
        Source::Pictures(_) | Source::Simulated => String::new(),
    }
}

/// Argus rounds a rate down. So it is asked for the next whole one, and frames are left out to match.
fn csi_elements(sensor: u32, config: &CameraConfig) -> String {
    let sensor_mode = config.sensor_mode.map(|number| format!(" sensor-mode={number}")).unwrap_or_default();
    let mode = mode_caps(&CameraConfig { fps: config.fps.map(f64::ceil), ..config.clone() }, None);
    let mut text = format!(
        "nvarguscamerasrc sensor-id={sensor}{sensor_mode} ! video/x-raw(memory:NVMM),format=NV12{mode} ! {FROM_NVMM} ! "
    );
    if let Some(fps) = config.fps.filter(|fps| fps.fract() != 0.0) {
        text += &format!("videorate drop-only=true ! video/x-raw,framerate={:.0}/1000 ! ", fps * 1000.0);
    }
    text
}

/// The caps to ask of a V4L2 camera, followed by a decoder if they need one.
fn v4l2_elements(config: &CameraConfig, jpeg_decoder: JpegDecoder) -> String {
    let sensor_format = match config.sensor {
        Some(Sensor::Boson | Sensor::Lepton) => Some(Format::Gray16),
        Some(Sensor::Tc001) => Some(Format::Yuyv),
        _ => None,
    };
    let sensor_size = (config.sensor == Some(Sensor::Tc001)).then_some(TC001_FRAME);
    let mode = mode_caps(config, sensor_size);
    match config.format.or(sensor_format) {
        Some(Format::Mjpeg) => match jpeg_decoder {
            JpegDecoder::Hardware => format!("image/jpeg{mode} ! jpegparse ! nvv4l2decoder mjpeg=1 ! {FROM_NVMM}"),
            JpegDecoder::Software => format!("image/jpeg{mode} ! jpegdec"),
        },
        Some(format) => format!("video/x-raw,format={}{mode}", caps_name(format)),
        None => format!("video/x-raw{mode}"),
    }
}

/// The size and rate to ask for, as fields to append to caps.
fn mode_caps(config: &CameraConfig, default_size: Option<Size>) -> String {
    let mut caps = String::new();
    if let Some(width) = config.width.or(default_size.map(|size| size.width)) {
        caps += &format!(",width={width}");
    }
    if let Some(height) = config.height.or(default_size.map(|size| size.height)) {
        caps += &format!(",height={height}");
    }
    if let Some(fps) = config.fps {
        caps += &format!(",framerate={}", frame_rate_caps(fps));
    }
    caps
}

/// A fractional rate becomes a range of 0.5% each way, because cameras write 29.97 in several ways.
fn frame_rate_caps(fps: f64) -> String {
    if fps.fract() == 0.0 {
        return format!("{fps}/1");
    }
    format!("[{:.0}/1000,{:.0}/1000]", fps * 995.0, fps * 1005.0)
}

fn caps_name(format: Format) -> &'static str {
    match format {
        Format::Nv12 => "NV12",
        Format::Yuyv => "YUY2",
        Format::Uyvy => "UYVY",
        Format::I420 => "I420",
        Format::Bgrx => "BGRx",
        Format::Rgb | Format::Mjpeg => "RGB",
        Format::Gray8 => "GRAY8",
        Format::Gray16 => "GRAY16_LE",
    }
}

/// The converter and the sink, with which every pipeline ends.
fn sink_elements(camera: Camera) -> String {
    // The converter passes these formats through untouched. A source with a choice takes the first.
    let formats = match camera {
        Camera::Visible => "NV12,YUY2,UYVY,I420,BGRx,RGB,GRAY8,GRAY16_LE",
        Camera::Infrared => "GRAY16_LE,GRAY8,NV12,YUY2,UYVY,I420,BGRx,RGB",
    };
    format!(
        "videoconvert name={CONVERTER_NAME} ! \
         appsink name={SINK_NAME} sync=false max-buffers=2 enable-last-sample=false \
         caps=\"video/x-raw,format={{{formats}}}\""
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn v4l2() -> Source {
        Source::V4l2("/dev/video0".into())
    }

    /// The pipeline up to its converter, without the source's name.
    fn head(config: &CameraConfig, jpeg_decoder: JpegDecoder) -> String {
        let text = describe_pipeline(Camera::Infrared, config, jpeg_decoder);
        let (head, _) = text.split_once(" ! videoconvert").unwrap();
        head.replace(" name=pitviper_source", "")
    }

    #[test]
    fn jetson_pipelines_leave_video_memory_through_the_hardware_converter() {
        let mode = CameraConfig { width: Some(1920), height: Some(1080), fps: Some(30.0), ..CameraConfig::default() };
        let csi = CameraConfig { resolved: Source::Csi(1), ..mode.clone() };
        assert_eq!(
            head(&csi, JpegDecoder::Hardware),
            "nvarguscamerasrc sensor-id=1 ! video/x-raw(memory:NVMM),format=NV12,width=1920,height=1080,framerate=30/1 \
             ! nvvidconv ! video/x-raw,format=NV12,colorimetry=bt601"
        );
        let mjpeg = CameraConfig { resolved: v4l2(), format: Some(Format::Mjpeg), ..mode };
        let in_hardware = head(&mjpeg, JpegDecoder::Hardware);
        assert!(in_hardware.ends_with(&format!("jpegparse ! nvv4l2decoder mjpeg=1 ! {FROM_NVMM}")));
        assert!(head(&mjpeg, JpegDecoder::Software).ends_with("framerate=30/1 ! jpegdec"));
    }

    #[test]
    fn thermal_sensors_are_asked_for_their_raw_data() {
        let head_for = |sensor| {
            let config = CameraConfig { resolved: v4l2(), sensor: Some(sensor), ..CameraConfig::default() };
            head(&config, JpegDecoder::Hardware)
        };
        assert_eq!(head_for(Sensor::Boson), "v4l2src ! video/x-raw,format=GRAY16_LE");
        assert_eq!(head_for(Sensor::Tc001), "v4l2src ! video/x-raw,format=YUY2,width=256,height=384");
    }
}
