//! Has a model tailored in a worker process, and remembers the result.

use super::cache::{Cache, FileKind};
use super::control::{JobControl, JobError};
use super::jobs::{TailorJob, WorkerJob};
use super::progress::Progress;
use super::worker;
use crate::error::{Blame, Result};
use crate::model::ModelFile;
use crate::store;
use crate::tailoring::{self, Tailored};

/// Part of a remembered result's key. It goes up whenever a model could be tailored otherwise than before.
const TAILORING_RULES: u32 = 1;

/// The tailored model, or why it runs as exported.
pub type Tailoring = std::result::Result<Tailored, String>;

impl TailorJob {
    /// An error is the machine's fault. A model that cannot be tailored is none.
    pub fn run(&self, cache: Option<&Cache>, control: JobControl) -> Result<Tailoring> {
        if let Some(obstacle) = tailoring::obstacle(&self.description) {
            return Ok(Err(obstacle.into()));
        }
        let key = store::key_of(&(env!("CARGO_PKG_VERSION"), TAILORING_RULES, &self.description, &self.wish));
        let path = cache.map(|cache| cache.file(&key, FileKind::Tailoring));
        if let Some(Ok((remembered, _))) = path.as_deref().map(store::unseal) {
            return Ok(remembered);
        }
        (control.report)(Progress::step("tailoring the model"));
        let job = WorkerJob::Tailor(self.clone());
        let mut result = worker::run(&job, control);
        if matches!(result, Err(JobError::Killed)) {
            // The want of memory may have passed.
            result = worker::run(&job, control);
        }
        let tailoring: Tailoring = match result {
            Ok(tailored) => Ok(tailored),
            Err(JobError::Failed(error)) if error.blame == Blame::Input => Err(error.message),
            // The machine may have been the cause, so this is not remembered.
            Err(JobError::Crashed { how, .. }) => return Ok(Err(format!("the process that tailored it {how}"))),
            Err(error) => return Err(error.into()),
        };
        if let Some(path) = path {
            // If this fails the next start is slower, and no more.
            let _ = store::seal(&path, &tailoring, &[]);
        }
        Ok(tailoring)
    }
}

/// The worker's part of [`TailorJob::run`].
pub fn in_worker(job: &TailorJob) -> Result<Tailored> {
    tailoring::tailor(&ModelFile::read_as(&job.model, &job.description)?, &job.description, &job.wish)
}
