//! Keeps the size that the regions' points refer to from one run to the next, where only a frame has told it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::domain::{Size, Timestamp};
use crate::store;
use crate::sync::Task;

const VERSION: u32 = 1;
/// How long a stopping daemon waits for the file to be written.
const PATIENCE: Duration = Duration::from_secs(1);

/// The header of the sealed file, which has no body.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    version: u32,
    /// The [`Config::scene_key`] for which the size holds.
    key: String,
    size: Size,
}

/// One rig's file in the state folder. It is read once, and written on a thread of its own when the size changes.
pub struct SceneMemory {
    path: PathBuf,
    /// Of the rig file in use.
    key: String,
    /// What the file holds, or is about to.
    stored: Option<Record>,
    writer: Option<Task>,
}

impl SceneMemory {
    pub fn new(config: &Config) -> Self {
        let path = config.state_dir.join("scenes").join(config.key());
        Self { stored: read(&path), path, key: config.scene_key(), writer: None }
    }

    pub fn configure(&mut self, config: &Config) {
        self.key = config.scene_key();
    }

    /// The size that was stored for the same points and camera settings.
    pub fn recall(&self) -> Option<Size> {
        self.stored.as_ref().filter(|record| record.key == self.key).map(|record| record.size)
    }

    /// Called for every set. It never waits: while an earlier size is being written, a later call writes this one.
    pub fn remember(&mut self, size: Size) {
        if self.recall() == Some(size) || !self.is_written_by(Timestamp::now()) {
            return;
        }
        let record = Record { version: VERSION, key: self.key.clone(), size };
        self.stored = Some(record.clone());
        let path = self.path.clone();
        match Task::spawn("scene", move |_| write(&path, &record)) {
            Ok(writer) => self.writer = Some(writer),
            Err(error) => log::warn!("the scene's size is not stored: {error}"),
        }
    }

    /// Gives a write that has begun a moment to end.
    pub fn close(&self) {
        self.is_written_by(Timestamp::now() + PATIENCE);
    }

    fn is_written_by(&self, deadline: Timestamp) -> bool {
        self.writer.as_ref().is_none_or(|writer| writer.wait_until(deadline))
    }
}

fn read(path: &Path) -> Option<Record> {
    match store::unseal::<Record>(path) {
        Ok((record, _)) => (record.version == VERSION && record.size.is_valid()).then_some(record),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
        Err(error) => {
            log::warn!("cannot read {}, so the next frame gives the scene's size: {error}", path.display());
            None
        }
    }
}

fn write(path: &Path, record: &Record) {
    if let Err(error) = store::seal(path, record, &[]) {
        let Size { width, height } = record.size;
        log::warn!(
            "cannot write {}, so a restart forgets the scene's size: {error}; set `scene_size: [{width}, {height}]`",
            path.display()
        );
    }
}
