//! The GStreamer pipeline for each kind of source, as text. Nothing here is newer than GStreamer 1.16.
//!
//! Paths and addresses are set as properties afterwards, so that no character in them can change the pipeline.

use crate::config::{CameraConfig, Format, Sensor, Source};
use crate::domain::Camera;

/// Brings frames out of NVIDIA's video memory with the hardware converter.
pub const FROM_NVMM: &str = "nvvidconv ! video/x-raw,format=NV12";

/// The decoder's pad appears later, and is linked to the converter then. Hardware decoders outrank software ones.
const DECODE: &str = "decodebin name=pitviper_decoder expose-all-streams=false caps=\"video/x-raw(ANY)\" ";

pub struct Plan {
    pub text: String,
    /// A property of the element named `pitviper_source`.
    pub property: Option<(&'static str, String)>,
}

fn gst_name(format: Format) -> &'static str {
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

/// The size and rate to ask for. The rate is a narrow range, because cameras write 29.97 in several ways.
fn mode(config: &CameraConfig, (width, height): (Option<u32>, Option<u32>)) -> String {
    let sides = [("width", config.width.or(width)), ("height", config.height.or(height))];
    let sides = sides.into_iter().filter_map(|(name, side)| Some(format!(",{name}={}", side?)));
    let rate = config.fps.map(|fps| match fps.fract() {
        0.0 => format!(",framerate={fps}/1"),
        _ => format!(",framerate=[{:.0}/1000,{:.0}/1000]", fps * 995.0, fps * 1005.0),
    });
    sides.chain(rate).collect()
}

/// `hardware` says whether NVIDIA's decoder and converter are installed.
pub fn plan(camera: Camera, config: &CameraConfig, hardware: bool) -> Plan {
    let (head, property) = match &config.resolved {
        Source::Csi(sensor) => {
            let mode = mode(config, (None, None));
            (
                format!(
                    "nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),format=NV12{mode} ! {FROM_NVMM} ! "
                ),
                None,
            )
        }
        Source::V4l2(device) => {
            let (usual, size) = match config.sensor {
                Some(Sensor::Boson | Sensor::Lepton) => (Some(Format::Gray16), (None, None)),
                Some(Sensor::Tc001) => (Some(Format::Yuyv), (Some(256), Some(384))),
                _ => (None, (None, None)),
            };
            let mode = mode(config, size);
            let rest = match config.format.or(usual) {
                Some(Format::Mjpeg) if hardware => {
                    format!("image/jpeg{mode} ! jpegparse ! nvv4l2decoder mjpeg=1 ! {FROM_NVMM}")
                }
                Some(Format::Mjpeg) => format!("image/jpeg{mode} ! jpegdec"),
                Some(format) => format!("video/x-raw,format={}{mode}", gst_name(format)),
                None => format!("video/x-raw{mode}"),
            };
            (
                format!("v4l2src name=pitviper_source ! {rest} ! "),
                Some(("device", device.to_string_lossy().into_owned())),
            )
        }
        // TCP, because a lost UDP packet smears the picture until the next key frame without any error.
        Source::Rtsp(url) => (
            format!(
                "rtspsrc name=pitviper_source latency=50 protocols=tcp tcp-timeout=3000000 ! application/x-rtp,media=video ! {DECODE}"
            ),
            Some(("location", url.clone())),
        ),
        Source::Video(path) => (
            format!("filesrc name=pitviper_source ! {DECODE}"),
            Some(("location", path.to_string_lossy().into_owned())),
        ),
        Source::Pipeline(text) => (format!("{text} ! "), None),
        Source::Pictures(_) | Source::Simulated => (String::new(), None),
    };
    // The converter passes these formats through untouched. A source with a choice takes the first.
    let formats = match camera {
        Camera::Visible => "NV12,YUY2,UYVY,I420,BGRx,RGB,GRAY8,GRAY16_LE",
        Camera::Infrared => "GRAY16_LE,GRAY8,NV12,YUY2,UYVY,I420,BGRx,RGB",
    };
    let tail = "videoconvert name=pitviper_converter ! appsink name=pitviper_sink sync=false max-buffers=2 enable-last-sample=false";
    Plan { text: format!("{head}{tail} caps=\"video/x-raw,format={{{formats}}}\""), property }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn head(config: CameraConfig, hardware: bool) -> String {
        plan(Camera::Infrared, &config, hardware)
            .text
            .split(" ! videoconvert")
            .next()
            .unwrap()
            .replace(" name=pitviper_source", "")
    }

    #[test]
    fn jetson_pipelines_leave_video_memory_through_the_hardware_converter() {
        let mode = CameraConfig { width: Some(1920), height: Some(1080), fps: Some(30.0), ..CameraConfig::default() };
        assert_eq!(
            head(CameraConfig { resolved: Source::Csi(1), ..mode.clone() }, true),
            "nvarguscamerasrc sensor-id=1 ! video/x-raw(memory:NVMM),format=NV12,width=1920,height=1080,framerate=30/1 ! nvvidconv ! video/x-raw,format=NV12"
        );
        let mjpeg = CameraConfig { resolved: Source::V4l2("/dev/video0".into()), format: Some(Format::Mjpeg), ..mode };
        assert!(
            head(mjpeg.clone(), true)
                .ends_with("jpegparse ! nvv4l2decoder mjpeg=1 ! nvvidconv ! video/x-raw,format=NV12")
        );
        assert!(head(mjpeg, false).ends_with("framerate=30/1 ! jpegdec"));
    }

    #[test]
    fn thermal_sensors_are_asked_for_their_raw_data() {
        let sensor = |sensor| {
            head(
                CameraConfig {
                    resolved: Source::V4l2("/dev/video0".into()),
                    sensor: Some(sensor),
                    ..CameraConfig::default()
                },
                true,
            )
        };
        assert_eq!(sensor(Sensor::Boson), "v4l2src ! video/x-raw,format=GRAY16_LE");
        assert_eq!(sensor(Sensor::Tc001), "v4l2src ! video/x-raw,format=YUY2,width=256,height=384");
    }
}
