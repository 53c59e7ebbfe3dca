//! Everything that can be learnt about a model before an engine is built. `inspect`, `check` and every start do this.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::build::node_namer;
use super::cache::{Cache, FileKind};
use super::control::{JobControl, JobError};
use super::jobs::{Preflight, WorkerJob};
use super::progress::Progress;
use super::samples::save_sample;
use super::worker;
use crate::domain::FrameSet;
use crate::error::{Blame, Result, bad_input, failure};
use crate::gpu::tensorrt::{Builder, Library};
use crate::model::{self, Blocker, Description, Graph, ModelFile};
use crate::{reading, store};

/// Part of a remembered description's key. It goes up whenever a model could be read otherwise than before.
const READING_RULES: u32 = 4;

/// What the preflight found out about a model that could be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PreflightReport {
    pub sha256: String,
    /// The file to use from here on: the copy, if one was made.
    pub file: PathBuf,
    pub description: Result<Description>,
    /// What the TensorRT release that was asked about is known to refuse.
    pub blockers: Vec<Blocker>,
    /// What TensorRT's own parser said, if it could be asked.
    pub parser: Option<Result<()>>,
}

impl PreflightReport {
    /// The description, or everything that is wrong at once, TensorRT's own words first.
    pub fn accepted(&self) -> Result<Description> {
        if let Err(error) = &self.description
            && error.blame == Blame::System
        {
            return Err(error.clone());
        }
        let mut problems = Vec::new();
        if let Some(Err(error)) = &self.parser {
            problems.push(error.to_string());
        }
        for blocker in &self.blockers {
            problems.push(blocker.to_string());
        }
        if let Err(error) = &self.description {
            problems.push(error.to_string());
        }
        match problems.as_slice() {
            [] => self.description.clone(),
            [one] => Err(bad_input!("{one}")),
            all => Err(bad_input!("{} problems:\n- {}", all.len(), all.join("\n- "))),
        }
    }
}

impl Preflight {
    /// Examines the model in a worker process. A worker that is killed or crashes is given a second try, and the file
    /// is blamed only if both crash in the same way.
    pub fn run(&self, control: JobControl) -> Result<PreflightReport> {
        (control.report)(Progress::step("reading the model"));
        let job = WorkerJob::Preflight(self.clone());
        let first_crash = match worker::run(&job, control) {
            Err(JobError::Crashed { status, .. }) => Some(status),
            Err(JobError::Killed) => None,
            outcome => return Ok(outcome?),
        };
        match worker::run(&job, control) {
            Err(JobError::Crashed { status, how }) if first_crash == Some(status) => self.explain_crash(&how, control),
            Err(JobError::Crashed { how, .. }) => {
                Err(failure!("the process reading the model {how}, and ended otherwise before. Start again"))
            }
            outcome => Ok(outcome?),
        }
    }

    /// As [`Self::run`], and once more with `frames` if they could settle a guess. They are asked for only then.
    pub fn run_with_frames(&self, control: JobControl, frames: &dyn Fn() -> Vec<FrameSet>) -> Result<PreflightReport> {
        let report = self.run(control)?;
        if !report.description.as_ref().is_ok_and(Description::awaits_frames) {
            return Ok(report);
        }
        let frames = frames();
        if frames.is_empty() {
            return Ok(report);
        }
        let cannot_keep = |error| failure!("cannot keep frames in a temporary folder: {error}. Free some space there");
        let folder = tempfile::tempdir().map_err(cannot_keep)?;
        for set in &frames {
            save_sample(folder.path(), set).map_err(cannot_keep)?;
        }
        let mut with_frames = self.clone();
        with_frames.pictures.samples = Some(folder.path().to_owned());
        with_frames.run(control)
    }

    fn explain_crash(&self, how: &str, control: JobControl) -> Result<PreflightReport> {
        if !self.parse {
            return Err(bad_input!(
                "the process reading the model {how}. The file is damaged: export or copy it again"
            ));
        }
        // If a run without TensorRT's parser succeeds, the parser is what crashed.
        let without_parser = Self { parse: false, ..self.clone() };
        let mut report = without_parser.run(control)?;
        report.parser = Some(Err(bad_input!("TensorRT's parser {how}")));
        Ok(report)
    }
}

/// The worker's part of [`Preflight::run`].
pub fn examine(job: &Preflight) -> Result<PreflightReport> {
    let file = ModelFile::read(&job.path)?;
    let key =
        store::key_of(&(env!("CARGO_PKG_VERSION"), READING_RULES, &file.sha256, &job.overrides, job.pictures.key()?));
    let description = match &job.cache {
        Some(cache) => describe_with_cache(job, &file, cache, &key),
        None => describe(job, &file),
    };
    let copy = match &job.cache {
        Some(cache) if description.is_ok() => keep_copy(&file, cache),
        _ => None,
    };
    let mut report = PreflightReport {
        sha256: file.sha256.clone(),
        file: copy.unwrap_or_else(|| job.path.clone()),
        description,
        blockers: Vec::new(),
        parser: None,
    };
    if job.release.is_none() && !job.parse {
        return Ok(report);
    }

    // A copy of all the weights, which only TensorRT's checks need.
    let graph = match &report.description {
        Ok(description) => file.graph_as(description),
        Err(_) => file.graph.clone(),
    };
    if let Some(release) = job.release {
        report.blockers = model::blockers(&graph, release);
    }
    if job.parse {
        report.parser = ask_parser(graph);
    }
    Ok(report)
}

fn describe(job: &Preflight, file: &ModelFile) -> Result<Description> {
    reading::describe(file, &job.overrides, &job.pictures.evidence(&job.cameras)?)
}

/// That the CPU cannot run a model is found out afresh each time, because the machine may have been the cause. So is a
/// guess that the rig's frames could settle, if there are frames.
fn describe_with_cache(job: &Preflight, file: &ModelFile, cache: &Cache, key: &str) -> Result<Description> {
    let path = cache.file(key, FileKind::Description);
    let remembered = store::unseal::<Description>(&path).ok().map(|(description, _)| description);
    let description = match remembered.filter(|remembered| remembered.cpu_problem.is_none()) {
        Some(remembered) if remembered.awaits_frames() && job.pictures.samples.is_some() => {
            let fresh = describe(job, file)?;
            // Frames with nothing in them must not undo what earlier ones settled.
            if fresh.guesses.len() < remembered.guesses.len() || fresh.is_used_like(&remembered) {
                fresh
            } else {
                remembered
            }
        }
        Some(remembered) => return Ok(remembered),
        None => describe(job, file)?,
    };
    if description.cpu_problem.is_none() {
        // If this fails the next start is slower, and no more.
        let _ = store::seal(&path, &description, &[]);
    }
    Ok(description)
}

/// The path of an exact copy of the model in the cache, or `None` if none could be written.
fn keep_copy(file: &ModelFile, cache: &Cache) -> Option<PathBuf> {
    let path = cache.model(&file.sha256);
    let is_there = store::read(&path, file.bytes.len() as u64).is_ok_and(|bytes| bytes == file.bytes);
    if !is_there {
        store::write(&path, &[&file.bytes]).ok()?;
    }
    Some(path)
}

/// `None` where TensorRT cannot be asked: most versions make no builder without a GPU.
fn ask_parser(graph: Graph) -> Option<Result<()>> {
    let library = Library::get().ok()?;
    let builder = Builder::new(library, |_, _| {}).ok()?;
    let node_name = node_namer(&graph);
    let onnx = graph.encode();
    let parsed = builder.parse(&onnx, node_name).map(drop);
    match parsed {
        Err(error) if error.blame == Blame::System => None,
        answer => Some(answer),
    }
}
