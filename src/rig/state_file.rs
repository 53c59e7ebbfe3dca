//! A small record in the state folder that the inference thread can change without waiting for the disk.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::domain::Timestamp;
use crate::store;
use crate::sync::Task;

/// How long a stopping daemon waits for the file to be written.
const PATIENCE: Duration = Duration::from_secs(1);

/// A sealed file whose header is the record. It is read once, and written on a thread of its own.
pub struct StateFile<Record> {
    path: PathBuf,
    /// What the file holds, or is about to.
    record: Option<Record>,
    writer: Option<Task>,
}

impl<Record: Clone + Send + Serialize + DeserializeOwned + 'static> StateFile<Record> {
    /// `subject` names the record in the warning about a file that cannot be read.
    pub fn open(path: PathBuf, subject: &str) -> Self {
        Self { record: read(&path, subject), path, writer: None }
    }

    pub fn record(&self) -> Option<&Record> {
        self.record.as_ref()
    }

    /// Does nothing while an earlier record is being written, so the caller offers this one again. `loss` is logged
    /// if the file cannot be written.
    pub fn offer(&mut self, record: Record, loss: String) {
        if !self.is_written_by(Timestamp::now()) {
            return;
        }
        self.record = Some(record.clone());
        let path = self.path.clone();
        let writer = Task::spawn("state", move |_| {
            if let Err(error) = store::seal(&path, &record, &[]) {
                log::warn!("cannot write {}: {error}. {loss}", path.display());
            }
        });
        self.writer = writer.inspect_err(|error| log::warn!("cannot write {}: {error}", self.path.display())).ok();
    }

    /// Gives a write that has begun a moment to end.
    pub fn close(&self) {
        self.is_written_by(Timestamp::now() + PATIENCE);
    }

    fn is_written_by(&self, deadline: Timestamp) -> bool {
        self.writer.as_ref().is_none_or(|writer| writer.wait_until(deadline))
    }
}

fn read<Record: DeserializeOwned>(path: &Path, subject: &str) -> Option<Record> {
    match store::unseal(path) {
        Ok((record, _)) => Some(record),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
        Err(error) => {
            log::warn!("cannot read {}, so {subject} is learnt afresh: {error}", path.display());
            None
        }
    }
}
