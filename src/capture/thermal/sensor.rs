//! Separates a thermal sensor's image from whatever else it packs into a frame.

use crate::config::{CameraConfig, Format, Sensor, Telemetry};
use crate::domain::{Image, PixelFormat, Radiometry, Size};
use crate::error::{Result, failure};

/// What a TC001 sends: a preview in the upper half, and 16-bit data labelled as YUYV in the lower half.
pub const TC001_FRAME: Size = Size::new(256, 384);
const TC001_IMAGE: Size = Size::new(256, 192);
const TC001_RADIOMETRY: Radiometry = Radiometry { kelvin_per_count: 1.0 / 64.0 };

/// Every sensor's image has a multiple of this many rows. What is left over is telemetry.
const ROW_MULTIPLE: u32 = 4;

/// Positions of 16-bit words in a Lepton's telemetry.
const LEPTON_REVISION: usize = 0;
const LEPTON_STATUS: usize = 3;
const LEPTON_TLINEAR: usize = 208;
const LEPTON_RESOLUTION: usize = 209;
/// The bits of the status word that hold the state of the flat-field correction, for which the shutter closes.
const LEPTON_FFC_MASK: u16 = 0b11 << 4;
const LEPTON_FFC_IN_PROGRESS: u16 = 0b10 << 4;
/// In this revision of the telemetry, the value above means that the correction is complete.
const LEPTON_OLD_REVISION: u16 = 8;
const LEPTON_OLD_FFC_IN_PROGRESS: u16 = 0b01 << 4;

/// A sensor's image without its telemetry, and what is known about it.
pub struct SensorImage {
    pub image: Image,
    /// Set if the image's levels are temperatures.
    pub radiometry: Option<Radiometry>,
    /// The sensor itself says that its shutter is closed.
    pub shutter_closed: bool,
}

impl SensorImage {
    /// For a camera that sends nothing but its image.
    pub fn plain(image: Image) -> Self {
        Self { image, radiometry: None, shutter_closed: false }
    }
}

/// Takes apart what a thermal sensor sent. `kelvin_per_count` in `config` overrules the sensor's own units.
pub fn read_sensor(raw: Image, config: &CameraConfig) -> Result<SensorImage> {
    let sensor = config.sensor.or_else(|| recognise(&raw));
    let configured = config.kelvin_per_count.map(|kelvin_per_count| Radiometry { kelvin_per_count });
    if sensor == Some(Sensor::Tc001) {
        let radiometry = configured.unwrap_or(TC001_RADIOMETRY);
        return Ok(SensorImage { image: tc001_image(raw)?, radiometry: Some(radiometry), shutter_closed: false });
    }
    let place = config.telemetry.unwrap_or(usual_telemetry(sensor));
    let Cropped { image, telemetry } = crop_telemetry(raw, place)?;
    if image.format() != PixelFormat::Gray16 {
        return Ok(SensorImage::plain(image));
    }
    if sensor == Some(Sensor::Lepton)
        && let Some(rows) = telemetry
    {
        let telemetry = LeptonTelemetry { rows };
        let radiometry = configured.or(telemetry.radiometry());
        return Ok(SensorImage { image, radiometry, shutter_closed: telemetry.is_shutter_closed() });
    }
    Ok(SensorImage { image, radiometry: configured, shutter_closed: false })
}

fn recognise(raw: &Image) -> Option<Sensor> {
    match raw.format() {
        PixelFormat::Gray16 => sensor_of_layout(Format::Gray16, raw.size()),
        PixelFormat::Yuyv => sensor_of_layout(Format::Yuyv, raw.size()),
        _ => None,
    }
}

/// Layouts that no other camera has are recognised without the `sensor` setting.
pub fn sensor_of_layout(format: Format, size: Size) -> Option<Sensor> {
    match (format, [size.width, size.height]) {
        (Format::Gray16, [640, 514] | [320, 258]) => Some(Sensor::Boson),
        (Format::Gray16, [160, 122] | [80, 63]) => Some(Sensor::Lepton),
        (Format::Yuyv, [256, 384]) => Some(Sensor::Tc001),
        _ => None,
    }
}

fn tc001_image(raw: Image) -> Result<Image> {
    match (raw.format(), raw.size()) {
        (PixelFormat::Yuyv | PixelFormat::Gray16, TC001_FRAME) => {
            let preview_rows = TC001_FRAME.height - TC001_IMAGE.height;
            raw.rows(preview_rows, TC001_IMAGE.height, PixelFormat::Gray16)
        }
        (PixelFormat::Gray16, TC001_IMAGE) => Ok(raw),
        _ => Err(failure!(
            "a TC001 sends {TC001_FRAME} YUYV, but these frames are {raw:?}. Remove any conversion or scaling, or the \
             `sensor` setting"
        )),
    }
}

fn usual_telemetry(sensor: Option<Sensor>) -> Telemetry {
    match sensor {
        Some(Sensor::Boson) => Telemetry::Top,
        Some(Sensor::Lepton) => Telemetry::Bottom,
        _ => Telemetry::None,
    }
}

/// Two views of one buffer.
struct Cropped {
    image: Image,
    /// The telemetry rows. They are kept only for a 16-bit sensor, since no other's are read.
    telemetry: Option<Image>,
}

fn crop_telemetry(raw: Image, place: Telemetry) -> Result<Cropped> {
    let format = raw.format();
    let telemetry_rows = raw.size().height % ROW_MULTIPLE;
    let image_rows = raw.size().height - telemetry_rows;
    if place == Telemetry::None || telemetry_rows == 0 || image_rows == 0 {
        return Ok(Cropped { image: raw, telemetry: None });
    }
    let image_start = if place == Telemetry::Top { telemetry_rows } else { 0 };
    let image = raw.rows(image_start, image_rows, format)?;
    if format != PixelFormat::Gray16 {
        return Ok(Cropped { image, telemetry: None });
    }
    let telemetry_start = if place == Telemetry::Top { 0 } else { image_rows };
    let telemetry = raw.rows(telemetry_start, telemetry_rows, format)?;
    Ok(Cropped { image, telemetry: Some(telemetry) })
}

/// A Lepton's telemetry: 16-bit words, which run on from one row to the next.
struct LeptonTelemetry {
    rows: Image,
}

impl LeptonTelemetry {
    /// `None` if the rows end before this word.
    fn word(&self, index: usize) -> Option<u16> {
        let size = self.rows.size();
        let row = index / size.width as usize;
        let column = index % size.width as usize;
        if row >= size.height as usize {
            return None;
        }
        let bytes = self.rows.row(0, row);
        Some(u16::from_le_bytes([bytes[2 * column], bytes[2 * column + 1]]))
    }

    /// The levels are temperatures only in the mode that FLIR calls TLinear.
    fn radiometry(&self) -> Option<Radiometry> {
        if self.word(LEPTON_TLINEAR) != Some(1) {
            return None;
        }
        let kelvin_per_count = if self.word(LEPTON_RESOLUTION) == Some(0) { 0.1 } else { 0.01 };
        Some(Radiometry { kelvin_per_count })
    }

    fn is_shutter_closed(&self) -> bool {
        let is_old = self.word(LEPTON_REVISION) == Some(LEPTON_OLD_REVISION);
        let in_progress = if is_old { LEPTON_OLD_FFC_IN_PROGRESS } else { LEPTON_FFC_IN_PROGRESS };
        self.word(LEPTON_STATUS).is_some_and(|status| status & LEPTON_FFC_MASK == in_progress)
    }
}
