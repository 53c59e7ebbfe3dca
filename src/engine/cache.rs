//! The cache folder: where things are, its lock and its size cap.
//!
//! Locks: an exclusive `flock` on the folder is shared by all pitviper processes. It is held to build or retest an
//! engine, and to remove files. Reading needs no lock, because every file is replaced atomically.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::control::{JobControl, JobError};
use super::progress::Progress;
use crate::error::{Error, Result, failure};
use crate::store;

/// A build needs room for the engine twice, and for the timing cache: this much, and some times the model's size.
const MIN_FREE_BYTES: u64 = 32 << 20;
const FREE_BYTES_PER_MODEL_BYTE: u64 = 4;
const LOCK_RETRY: Duration = Duration::from_millis(200);
/// A model's copy is written without the lock, so a half-written file younger than this may still be in use.
const PARTIAL_FILE_GRACE: Duration = Duration::from_secs(60);

/// What a file in the cache holds. Its name is a key, and then the extension of its kind.
#[derive(Clone, Copy)]
pub(super) enum FileKind {
    /// A copy of an ONNX file.
    Model,
    /// What the preflight found out about a model.
    Description,
    /// How a model was fitted to frames of some sizes.
    Tailoring,
    /// An engine with its record.
    Engine,
    /// An engine between its build and its acceptance test.
    UntestedEngine,
    /// Why the last build failed.
    Failure,
    TimingCache,
}

impl FileKind {
    fn extension(self) -> &'static str {
        match self {
            Self::Model => "onnx",
            Self::Description => "description",
            Self::Tailoring => "tailoring",
            Self::Engine => "engine",
            Self::UntestedEngine => "untested",
            Self::Failure => "failure",
            Self::TimingCache => "timing",
        }
    }
}

/// The folder of engines, and of the files that go with them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cache {
    folder: PathBuf,
    /// The size that [`Self::trim`] brings the folder down to.
    cap_bytes: u64,
}

impl Cache {
    pub fn new(state_dir: &Path, cap_mb: u32) -> Self {
        Self { folder: state_dir.join("engines"), cap_bytes: u64::from(cap_mb) << 20 }
    }

    /// Where the copy of the model with this checksum is kept.
    pub fn model(&self, sha256: &str) -> PathBuf {
        self.file(sha256, FileKind::Model)
    }

    pub(super) fn file(&self, key: &str, kind: FileKind) -> PathBuf {
        self.folder.join(format!("{key}.{}", kind.extension()))
    }

    /// Takes the right to build. It also proves that the folder can be written, before minutes are spent on a build
    /// that could not be kept. The kernel releases the lock however the process ends.
    pub(super) fn lock(&self, control: JobControl, model_bytes: u64) -> Result<File> {
        store::create_folder(&self.folder).map_err(|error| self.unusable(error))?;
        let lock = self.wait_for_lock(control)?;
        self.remove_leftovers();
        tempfile::tempfile_in(&self.folder).map_err(|error| self.unusable(error))?;
        self.check_free_space(model_bytes)?;
        Ok(lock)
    }

    fn wait_for_lock(&self, control: JobControl) -> Result<File> {
        let folder = File::open(&self.folder).map_err(|error| self.unusable(error))?;
        loop {
            match folder.try_lock() {
                Ok(()) => return Ok(folder),
                Err(TryLockError::Error(error)) => return Err(self.unusable(error)),
                Err(TryLockError::WouldBlock) => {}
            }
            if control.is_cancelled() {
                return Err(JobError::Cancelled.into());
            }
            (control.report)(Progress::step("waiting for another pitviper's build"));
            control.sleep(LOCK_RETRY);
        }
    }

    /// A file system that cannot say how much is free passes.
    fn check_free_space(&self, model_bytes: u64) -> Result<()> {
        let Ok(disk) = rustix::fs::statvfs(&self.folder) else { return Ok(()) };
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        let needed = MIN_FREE_BYTES + FREE_BYTES_PER_MODEL_BYTE * model_bytes;
        if free < needed {
            return Err(self.unusable(format!("{} MB are free and {} MB are needed", free >> 20, needed >> 20)));
        }
        Ok(())
    }

    fn unusable(&self, reason: impl Display) -> Error {
        failure!(
            "engines cannot be stored in {}: {reason}. Make it writable, free some space, or change `state_dir`",
            self.folder.display()
        )
    }

    /// The files, longest unused first.
    fn files(&self) -> Vec<CachedFile> {
        let Ok(entries) = fs::read_dir(&self.folder) else { return Vec::new() };
        let mut files: Vec<CachedFile> = entries.flatten().filter_map(CachedFile::of).collect();
        files.sort();
        files
    }

    /// Removes what killed builds left.
    fn remove_leftovers(&self) {
        for file in self.files() {
            if file.is_abandoned_write() || file.is(FileKind::UntestedEngine) {
                let _ = fs::remove_file(file.path);
            }
        }
    }

    /// Marks `in_use` as just used, then removes the longest unused files until the folder is under its cap.
    pub fn trim(&self, in_use: &[PathBuf]) {
        for path in in_use {
            if let Ok(file) = File::open(path) {
                let _ = file.set_modified(SystemTime::now());
            }
        }
        let Ok(lock) = File::open(&self.folder) else { return };
        if lock.try_lock().is_err() {
            // Another process's build may be using any of the files.
            return;
        }
        let files = self.files();
        let mut total_bytes: u64 = files.iter().map(|file| file.bytes).sum();
        for file in files {
            if total_bytes <= self.cap_bytes {
                break;
            }
            if in_use.contains(&file.path) || file.is(FileKind::TimingCache) {
                continue;
            }
            if fs::remove_file(&file.path).is_ok() {
                total_bytes -= file.bytes;
            }
        }
    }
}

/// A file in the cache. The order of the fields makes the longest unused one sort first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CachedFile {
    /// When it was written, or last marked as used.
    modified: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl CachedFile {
    fn of(entry: fs::DirEntry) -> Option<Self> {
        let metadata = entry.metadata().ok()?;
        if !metadata.is_file() {
            return None;
        }
        Some(Self { modified: metadata.modified().ok()?, bytes: metadata.len(), path: entry.path() })
    }

    fn is(&self, kind: FileKind) -> bool {
        self.path.extension().is_some_and(|extension| extension == kind.extension())
    }

    fn is_abandoned_write(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default();
        let is_partial = name.to_string_lossy().starts_with(store::TEMPORARY);
        let is_young = self.modified.elapsed().is_ok_and(|age| age < PARTIAL_FILE_GRACE);
        is_partial && !is_young
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes an engine of 300 kB that was last used `age_s` seconds ago.
    fn write_engine(cache: &Cache, key: &str, age_s: u64) -> PathBuf {
        let path = cache.file(key, FileKind::Engine);
        store::write(&path, &[&[0; 300_000]]).unwrap();
        let last_used = SystemTime::now() - Duration::from_secs(age_s);
        File::open(&path).unwrap().set_modified(last_used).unwrap();
        path
    }

    #[test]
    fn the_longest_unused_go_first_and_those_in_use_never() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path(), 1);
        let in_use = write_engine(&cache, "in-use", 300);
        let old = write_engine(&cache, "old", 200);
        let newer = write_engine(&cache, "newer", 100);
        let newest = write_engine(&cache, "newest", 0);
        cache.trim(std::slice::from_ref(&in_use));
        assert!(in_use.exists());
        assert!(!old.exists());
        assert!(newer.exists());
        assert!(newest.exists());
    }
}
