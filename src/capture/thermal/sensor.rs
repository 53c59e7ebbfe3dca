//! Separates a thermal sensor's picture from whatever else it packs into a frame.

use crate::config::{CameraConfig, Sensor, Telemetry};
use crate::domain::{Image, PixelFormat, Radiometry, Size};
use crate::error::{Result, failure};

const TC001_FRAME: Size = Size::new(256, 384);

/// Positions of 16-bit words in a Lepton's telemetry.
const LEPTON_STATUS: usize = 3;
const LEPTON_TLINEAR: usize = 208;
const LEPTON_RESOLUTION: usize = 209;

pub struct Reading {
    pub image: Image,
    pub radiometry: Option<Radiometry>,
    /// The sensor itself says that its shutter is closed.
    pub shutter: bool,
}

/// Layouts that no other camera has are recognised without the `sensor` setting.
fn recognise(image: &Image) -> Option<Sensor> {
    match (image.format(), <[u32; 2]>::from(image.size())) {
        (PixelFormat::Gray16, [640, 514] | [320, 258]) => Some(Sensor::Boson),
        (PixelFormat::Gray16, [160, 122] | [80, 63]) => Some(Sensor::Lepton),
        (PixelFormat::Yuyv, [256, 384]) => Some(Sensor::Tc001),
        _ => None,
    }
}

pub fn read_sensor(frame: Image, config: &CameraConfig) -> Result<Reading> {
    let (sensor, size, format) = (config.sensor.or_else(|| recognise(&frame)), frame.size(), frame.format());
    let set = config.kelvin_per_count.map(|kelvin_per_count| Radiometry { kelvin_per_count });
    if sensor == Some(Sensor::Tc001) {
        let image = match (format, size) {
            // The upper half is a preview, and the lower half is 16-bit data labelled as YUYV.
            (PixelFormat::Yuyv | PixelFormat::Gray16, TC001_FRAME) => frame.rows(192, 192, PixelFormat::Gray16)?,
            (PixelFormat::Gray16, Size { width: 256, height: 192 }) => frame,
            _ => {
                return Err(failure!(
                    "a TC001 sends {TC001_FRAME} YUYV, but these frames are {frame:?}. Remove any conversion or scaling, or the `sensor` setting"
                ));
            }
        };
        return Ok(Reading {
            image,
            radiometry: set.or(Some(Radiometry { kelvin_per_count: 1.0 / 64.0 })),
            shutter: false,
        });
    }
    // Every sensor's picture has a multiple of four rows; what is left over is telemetry.
    let (extra, rows) = (size.height % 4, size.height / 4 * 4);
    let place = match (config.telemetry, sensor) {
        _ if extra == 0 || rows == 0 => Telemetry::None,
        (Some(place), _) => place,
        (None, Some(Sensor::Boson)) => Telemetry::Top,
        (None, Some(Sensor::Lepton)) => Telemetry::Bottom,
        _ => Telemetry::None,
    };
    let (image, telemetry) = match place {
        Telemetry::Top => (frame.rows(extra, rows, format)?, Some(0)),
        Telemetry::Bottom => (frame.rows(0, rows, format)?, Some(rows as usize)),
        Telemetry::None => (frame.clone(), None),
    };
    let lepton = telemetry.filter(|_| sensor == Some(Sensor::Lepton) && format == PixelFormat::Gray16);
    let word = |index: usize| {
        let (row, column) = (index / size.width as usize, index % size.width as usize);
        let bytes = frame.row(0, lepton.filter(|_| row < extra as usize)? + row);
        Some(u16::from_le_bytes([bytes[2 * column], bytes[2 * column + 1]]))
    };
    let told = (word(LEPTON_TLINEAR) == Some(1))
        .then(|| Radiometry { kelvin_per_count: if word(LEPTON_RESOLUTION) == Some(0) { 0.1 } else { 0.01 } });
    let shutter = word(LEPTON_STATUS).is_some_and(|status| status >> 4 & 3 == 2);
    Ok(Reading { image, radiometry: set.or(told).filter(|_| format == PixelFormat::Gray16), shutter })
}
