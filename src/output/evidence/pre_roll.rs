//! Encodes both cameras all the time, so that a clip can begin before its alarm.

use std::sync::Arc;
use std::time::Duration;

use super::footage::Footage;
use crate::config::Config;
use crate::domain::{Camera, Timestamp};
use crate::error::Result;
use crate::output::contract::{Delivery, Launcher, Output, OutputServices};
use crate::output::queue::Waker;
use crate::output::report::Report;
use crate::output::vitals::Failure;
use crate::video::{Filming, View};

const FPS: u32 = 10;
const MAX_HEIGHT: u32 = 540;
/// After every encoder has failed, they are left alone for this long.
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// What the pre-roll needs of the rig file.
#[derive(PartialEq)]
pub struct PreRollSettings {
    cameras: Vec<Camera>,
    before: Duration,
    after: Duration,
}

/// The output that fills the footage. It never touches the disk.
pub struct PreRoll {
    settings: PreRollSettings,
    footage: Arc<Footage>,
    filming: Filming,
    /// Until then a clip may be running, so the picture keeps its size.
    in_use_until: Timestamp,
    retry_at: Timestamp,
}

fn filming(cameras: &[Camera]) -> Filming {
    Filming::new(cameras.iter().copied().map(View::Camera).collect(), MAX_HEIGHT, FPS)
}

impl Output for PreRoll {
    type Settings = PreRollSettings;
    const NAME: &'static str = "clips";
    const SWITCH: Option<&'static str> = Some("evidence");

    fn read_settings(config: &Config, _: Launcher) -> Result<Option<PreRollSettings>> {
        Ok(config.evidence().map(|evidence| PreRollSettings {
            cameras: config.cameras().map(|(camera, _)| camera).collect(),
            before: Duration::from_secs_f64(evidence.pre_s),
            after: Duration::from_secs_f64(evidence.post_s),
        }))
    }

    fn open(settings: PreRollSettings, services: &OutputServices, _: Waker) -> Result<Self> {
        Ok(Self {
            filming: filming(&settings.cameras),
            settings,
            footage: services.footage.clone(),
            in_use_until: Timestamp::default(),
            retry_at: Timestamp::default(),
        })
    }

    fn deliver(&mut self, report: Report) -> Delivery {
        let Some(shot) = report.shot().filter(|_| report.handed_over >= self.retry_at) else {
            return Delivery::Skipped;
        };
        if !self.filming.is_due(shot.time) {
            return Delivery::Skipped;
        }
        let time = shot.time;
        if time >= self.in_use_until {
            self.filming.fit(&shot);
        }
        if report.frames.as_ref().is_some_and(|frames| !frames.alarmed.is_empty()) {
            self.in_use_until = time + self.settings.after;
        }
        let picture = self.filming.paint(&shot);
        // The cameras get their buffers back before the encoder's turn.
        drop(shot);
        drop(report);
        match self.filming.encode(picture, time) {
            Ok(packets) => {
                packets.into_iter().for_each(|packet| self.footage.add(packet, self.settings.before));
                Delivery::Done
            }
            Err(error) => {
                self.retry_at = Timestamp::now() + RETRY_AFTER;
                let fix = "restart once it can, or set `evidence: false`".into();
                Delivery::Failed(Failure { cause: format!("alarms get no clips: {error}"), fix })
            }
        }
    }

    fn reconfigure(&mut self, settings: PreRollSettings) -> Result<()> {
        if settings.cameras != self.settings.cameras {
            self.filming = filming(&settings.cameras);
        }
        self.settings = settings;
        Ok(())
    }

    fn wants_frames(&self) -> bool {
        true
    }
}
