//! The judge in chosen scenes. Each is a function from the time to what the message then holds.

mod heat;
mod objects;

use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;

use super::{Almanac, Infrared, Judge, Observation};
use crate::config::{AlarmRule, Line, Zone};
use crate::domain::{
    Alarm, AlarmState, Condition, EndReason, NearMiss, Object, PerCamera, Size, Temperatures, Timestamp, ZoneEvent,
};

const SIZE: Size = Size::new(640, 480);
/// Friday 1 January 2027, 12:00 UTC.
const NOON: Duration = Duration::from_secs(1_798_804_800);

/// What one message holds.
#[derive(Default)]
struct Moment {
    objects: Vec<Object>,
    events: Vec<ZoneEvent>,
    temperatures: Option<Temperatures>,
    is_infrared_lost: bool,
}

/// A judge with one rule, and all that it has said, with the times in seconds.
struct Trial {
    judge: Judge,
    fps: f32,
    frame: u32,
    alarms: Vec<(f32, Alarm)>,
    near_misses: Vec<NearMiss>,
    best_views: usize,
}

/// The zone `yard` lies to the right of x = 300, and `strip` from there to 340. The line `gate` runs up at x = 250.
fn configure(judge: &mut Judge, keys: &str) {
    let rule: AlarmRule = serde_saphyr::from_str(&format!("{{name: test, {keys}}}")).unwrap();
    let zones = "[{name: yard, polygon: [[300, 0], [640, 0], [640, 480], [300, 480]]},
                  {name: strip, polygon: [[300, 0], [340, 0], [340, 480], [300, 480]]}]";
    let zones: Vec<Zone> = serde_saphyr::from_str(zones).unwrap();
    let lines: Vec<Line> = serde_saphyr::from_str("[{name: gate, from: [250, 480], to: [250, 0]}]").unwrap();
    judge.configure(&[rule], &zones, &lines, Almanac { time_zone: TimeZone::UTC, location: None });
}

impl Trial {
    fn new(keys: &str) -> Self {
        let mut judge = Judge::new("5523bd1afd157652");
        configure(&mut judge, keys);
        Self { judge, fps: 10.0, frame: 0, alarms: Vec::new(), near_misses: Vec::new(), best_views: 0 }
    }

    /// Goes on to the time `until_s`.
    fn play(mut self, until_s: f32, mut scene: impl FnMut(f32) -> Moment) -> Self {
        while (self.frame as f32) < until_s * self.fps {
            let time_s = self.frame as f32 / self.fps;
            self.frame += 1;
            let moment = scene(time_s);
            let outcome = self.judge.observe(&Observation {
                now: Timestamp::default().shifted(time_s.into()),
                wall: SystemTime::UNIX_EPOCH + NOON + Duration::from_secs_f32(time_s),
                objects: &moment.objects,
                events: &moment.events,
                size: SIZE,
                scene: SIZE,
                seeing: PerCamera { visible: true, infrared: !moment.is_infrared_lost },
                infrared: moment.temperatures.as_ref().map_or(Infrared::NoNewFrame, Infrared::Measured),
            });
            self.alarms.extend(outcome.alarms.into_iter().map(|alarm| (time_s, alarm)));
            self.near_misses.extend(outcome.near_misses);
            self.best_views += outcome.best_views.len();
        }
        self
    }

    /// When each alarm started.
    fn starts(&self) -> Vec<f32> {
        self.alarms.iter().filter(|(_, alarm)| alarm.state == AlarmState::Start).map(|(time_s, _)| *time_s).collect()
    }

    #[track_caller]
    fn starts_once_within(&self, seconds: std::ops::Range<f32>) {
        assert!(matches!(self.starts()[..], [start] if seconds.contains(&start)), "{:?}", self.starts());
    }

    fn ends(&self) -> Vec<EndReason> {
        self.alarms.iter().filter_map(|(_, alarm)| alarm.reason).collect()
    }

    fn failures(&self) -> Vec<Condition> {
        self.near_misses.iter().map(|near_miss| near_miss.failed).collect()
    }
}
