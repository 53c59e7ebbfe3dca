//! Keeps the size that the regions' points refer to from one run to the next, where only a frame has told it.

use serde::{Deserialize, Serialize};

use super::state_file::StateFile;
use crate::config::Config;
use crate::domain::Size;

const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
struct SceneRecord {
    version: u32,
    /// The [`Config::scene_key`] for which the size holds.
    key: String,
    size: Size,
}

/// One rig's scene size, which is written when it changes.
pub struct SceneMemory {
    file: StateFile<SceneRecord>,
    /// Of the rig file in use.
    key: String,
}

impl SceneMemory {
    pub fn new(config: &Config) -> Self {
        let path = config.state_dir.join("scenes").join(config.key());
        Self { file: StateFile::open(path, "the scene's size"), key: config.scene_key() }
    }

    pub fn configure(&mut self, config: &Config) {
        self.key = config.scene_key();
    }

    /// The size that was stored for the same points and camera settings.
    pub fn recall(&self) -> Option<Size> {
        let record = self.file.record()?;
        (record.version == VERSION && record.key == self.key && record.size.is_valid()).then_some(record.size)
    }

    /// Called for every set. It never waits.
    pub fn remember(&mut self, size: Size) {
        if self.recall() == Some(size) {
            return;
        }
        let Size { width, height } = size;
        let loss = format!("A restart forgets the scene's size; set `scene_size: [{width}, {height}]`");
        self.file.offer(SceneRecord { version: VERSION, key: self.key.clone(), size }, loss);
    }

    pub fn close(&self) {
        self.file.close();
    }
}
