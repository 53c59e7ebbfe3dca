//! The cache folder: where things are, its lock and its size cap.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::worker::Stop;
use super::{JobControl, Progress};
use crate::error::{Result, failure};
use crate::store;

/// A build needs room for the engine twice, and for the timing cache.
const MIN_FREE_BYTES: u64 = 32 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cache {
    folder: PathBuf,
    cap_bytes: u64,
}

impl Cache {
    pub fn new(state_dir: &Path, cap_mb: u32) -> Self {
        Self { folder: state_dir.join("engines"), cap_bytes: u64::from(cap_mb) << 20 }
    }

    pub fn model(&self, sha256: &str) -> PathBuf {
        self.file(sha256, "onnx")
    }

    pub(super) fn description(&self, key: &str) -> PathBuf {
        self.file(key, "description")
    }

    pub(super) fn file(&self, key: &str, kind: &str) -> PathBuf {
        self.folder.join(format!("{key}.{kind}"))
    }

    /// Takes the right to build. It also proves that the folder can be written, before minutes are spent on a build
    /// that could not be kept. The kernel releases the lock however the process ends.
    pub(super) fn lock(&self, control: JobControl, model_bytes: u64) -> Result<File> {
        let unusable = |error: &dyn std::fmt::Display| {
            failure!(
                "engines cannot be stored in {}: {error}. Make it writable, free some space, or change `state_dir`",
                self.folder.display()
            )
        };
        store::create_folder(&self.folder).map_err(|error| unusable(&error))?;
        let lock = File::open(&self.folder).map_err(|error| unusable(&error))?;
        while let Err(error) = lock.try_lock() {
            match error {
                TryLockError::Error(error) => return Err(unusable(&error)),
                TryLockError::WouldBlock if control.is_cancelled() => return Err(Stop::Cancelled.into()),
                TryLockError::WouldBlock => (control.report)(Progress::step("waiting for another pitviper's build")),
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        self.remove_leftovers();
        tempfile::tempfile_in(&self.folder).map_err(|error| unusable(&error))?;
        let needed = MIN_FREE_BYTES + 4 * model_bytes;
        match rustix::fs::statvfs(&self.folder).map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)) {
            Ok(free) if free < needed => {
                Err(unusable(&format!("{} MB are free and {} MB are needed", free >> 20, needed >> 20)))
            }
            _ => Ok(lock),
        }
    }

    /// The files with their last use and size, oldest first.
    fn files(&self) -> Vec<(SystemTime, u64, PathBuf)> {
        let describe = |entry: fs::DirEntry| {
            let about = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((about.modified().ok()?, about.len(), entry.path()))
        };
        let mut files: Vec<_> =
            fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(describe).collect();
        files.sort();
        files
    }

    /// Removes what killed builds left. A model's copy is written without the lock, so young files are spared.
    fn remove_leftovers(&self) {
        for (written, _, path) in self.files() {
            let partial = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(store::TEMPORARY));
            let young = written.elapsed().is_ok_and(|age| age < Duration::from_secs(60));
            if (partial && !young) || path.extension().is_some_and(|kind| kind == "untested") {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// Marks `in_use` as just used, then removes the longest unused files until the folder is under its cap.
    pub fn trim(&self, in_use: &[PathBuf]) {
        for path in in_use {
            let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        }
        // Another process's build may be using any of the files.
        let Some(_lock) = File::open(&self.folder).ok().filter(|lock| lock.try_lock().is_ok()) else { return };
        let files = self.files();
        let mut total: u64 = files.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, path) in files {
            let kept = in_use.contains(&path) || path.extension().is_some_and(|kind| kind == "timing");
            if total > self.cap_bytes && !kept && fs::remove_file(path).is_ok() {
                total -= bytes;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_unused_go_first_and_those_in_use_never() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path(), 1);
        let paths = ["in-use", "old", "newer", "newest"].map(|key| cache.file(key, "engine"));
        for (age, path) in paths.iter().rev().enumerate() {
            store::write(path, &[&[0; 300_000]]).unwrap();
            File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(100 * age as u64)).unwrap();
        }
        cache.trim(&paths[..1]);
        assert_eq!(paths.map(|path| path.exists()), [true, false, true, true]);
    }
}
