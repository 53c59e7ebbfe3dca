//! Keeps the tamper problems that are open, so that a restart does not take a blurred or turned view for the right one.

use serde::{Deserialize, Serialize};

use super::state_file::StateFile;
use crate::config::Config;
use crate::domain::{Camera, PerCamera};
use crate::health::{Incident, TamperWatch};

const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
struct TamperRecord {
    version: u32,
    incidents: PerCamera<Option<Incident>>,
}

/// One rig's open incidents, which are written when one begins or ends.
pub struct TamperMemory {
    file: StateFile<TamperRecord>,
}

impl TamperMemory {
    /// Also hands the stored incidents to `watch`.
    pub fn open(config: &Config, watch: &mut TamperWatch) -> Self {
        let path = config.state_dir.join("tampering").join(config.key());
        let memory = Self { file: StateFile::open(path, "each camera's view") };
        for camera in Camera::BOTH {
            if let Some(incident) = memory.stored(camera) {
                watch.resume(camera, incident);
            }
        }
        memory
    }

    /// Called for every set. It never waits.
    pub fn remember(&mut self, watch: &TamperWatch) {
        let is_stored = |camera| self.stored(camera).map(|incident| incident.tampering) == watch.tampering(camera);
        if Camera::BOTH.into_iter().all(is_stored) {
            return;
        }
        let record = TamperRecord { version: VERSION, incidents: PerCamera::from_fn(|camera| watch.incident(camera)) };
        self.file.offer(record, "A restart forgets which cameras are tampered with".into());
    }

    pub fn close(&self) {
        self.file.close();
    }

    fn stored(&self, camera: Camera) -> Option<&Incident> {
        let record = self.file.record().filter(|record| record.version == VERSION)?;
        record.incidents[camera].as_ref()
    }
}
