//! The pipeline's last stage: measures the zones' temperatures, and shows each message to the alarms' judge.

use std::time::Duration;

use jiff::tz::TimeZone;

use crate::alarms::{Almanac, Infrared, Judge, Observation};
use crate::config::Config;
use crate::domain::{BestView, FaultKind, FrameSet, Message, PerCamera, Size, Temperatures, Timestamp};
use crate::fusion::Fuser;

/// Messages without a new infrared frame repeat the last temperatures for this long, which outlasts a shutter.
const TEMPERATURES_LAST: Duration = Duration::from_secs(3);

/// What the alarms remember from one message to the next.
pub struct AlarmStage {
    pub judge: Judge,
    /// With the time of the message that first had them.
    temperatures: Option<(Timestamp, Temperatures)>,
    /// Of the last message.
    pub best_views: Vec<BestView>,
}

impl AlarmStage {
    pub fn new(config: &Config, run_id: &str) -> Self {
        let mut stage = Self { judge: Judge::new(run_id), temperatures: None, best_views: Vec::new() };
        stage.configure(config);
        stage
    }

    pub fn configure(&mut self, config: &Config) {
        let has_schedule = config.alarms.iter().any(|rule| rule.schedule.is_some());
        let time_zone = if has_schedule { TimeZone::system() } else { TimeZone::UTC };
        self.judge.configure(
            &config.alarms,
            &config.zones,
            &config.lines,
            Almanac { time_zone, location: config.location },
        );
    }

    /// Adds the temperatures, alarms and near misses to a message that has everything else.
    pub fn complete(&mut self, message: &mut Message, set: &FrameSet, fuser: &Fuser) {
        let now = set.captured();
        let new_frame = set.infrared.as_ref().filter(|slot| !slot.reused);
        match new_frame {
            Some(slot) => self.temperatures = fuser.temperatures(&slot.frame).map(|temperatures| (now, temperatures)),
            None => _ = self.temperatures.take_if(|(measured, _)| now.since(*measured) > TEMPERATURES_LAST),
        }
        let temperatures = self.temperatures.as_ref().map(|(_, temperatures)| temperatures);
        let zones = temperatures.iter().flat_map(|temperatures| &temperatures.zones);
        message.zone_temperatures_c = zones.map(|(zone, map)| (zone.clone(), map.hottest.celsius)).collect();

        let is_faulty =
            |camera| message.faults.iter().any(|fault| fault.camera == camera && fault.kind != FaultKind::Shutter);
        let size = Size::new(message.width, message.height);
        let outcome = self.judge.observe(&Observation {
            now,
            wall: now.wall(),
            objects: &message.detections,
            events: &message.events,
            size,
            scene: fuser.scene_size().unwrap_or(size),
            seeing: PerCamera::from_fn(|camera| set[camera].is_some() && !is_faulty(camera)),
            infrared: match temperatures {
                _ if new_frame.is_none() => Infrared::NoNewFrame,
                Some(temperatures) => Infrared::Measured(temperatures),
                None => Infrared::WithoutTemperatures,
            },
        });
        message.alarms = outcome.alarms;
        message.near_misses = outcome.near_misses;
        self.best_views = outcome.best_views;
    }
}
