//! Everything that can be learnt about a model before an engine is built. `inspect`, `check` and every start do this.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::jobs::{Job, node_namer};
use super::worker::Stop;
use super::{Cache, JobControl, Progress, TestSet, expectations};
use crate::error::{Error, Result, bad_input};
use crate::gpu::tensorrt::{Builder, Library};
use crate::model::{self, Blocker, Description, Graph, ModelFile};
use crate::netspec::Overrides;
use crate::store;

const TIME_LIMIT: Duration = Duration::from_secs(1800);

#[derive(Clone, Serialize, Deserialize)]
pub struct Preflight {
    pub path: PathBuf,
    pub overrides: Overrides,
    pub pictures: TestSet,
    /// The TensorRT release to find blockers for.
    pub release: Option<(i32, i32)>,
    /// Also let the installed TensorRT parse the model.
    pub parse: bool,
    /// Where the findings are remembered and the model is copied, so that a later change to the file cannot disturb a
    /// build, and so that this model can serve again if its successor fails.
    pub cache: Option<Cache>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub sha256: String,
    /// The file to use from here on: the copy, if one was made.
    pub file: PathBuf,
    pub description: Result<Description>,
    pub blockers: Vec<Blocker>,
    /// What TensorRT's own parser said, if it could be asked.
    pub parser: Option<Result<()>>,
}

impl Report {
    /// The description, or everything that is wrong at once, TensorRT's own words first.
    pub fn accepted(&self) -> Result<Description> {
        let parser = self.parser.clone().and_then(Result::err).map(|error| error.message);
        let mut problems: Vec<String> =
            parser.into_iter().chain(self.blockers.iter().map(Blocker::to_string)).collect();
        problems.extend(self.description.as_ref().err().map(Error::to_string));
        match &problems[..] {
            [] => self.description.clone(),
            [one] => Err(bad_input!("{one}")),
            all => Err(bad_input!("{} problems:\n- {}", all.len(), all.join("\n- "))),
        }
    }
}

impl Preflight {
    pub fn run(&self, control: JobControl) -> Result<Report> {
        (control.report)(Progress::step("reading the model"));
        let job = Job::Preflight(self.clone());
        match control
            .run(&job, TIME_LIMIT)
            .or_else(|stop| if stop == Stop::Killed { control.run(&job, TIME_LIMIT) } else { Err(stop) })
        {
            Err(Stop::Crashed(how)) if self.parse => {
                let mut report = Self { parse: false, ..self.clone() }.run(control)?;
                report.parser = Some(Err(bad_input!("TensorRT's parser {how}")));
                Ok(report)
            }
            Err(Stop::Crashed(how)) => {
                Err(bad_input!("the process reading the model {how}. The file is damaged: export or copy it again"))
            }
            other => Ok(other?),
        }
    }

    /// The worker's part.
    pub(super) fn work(&self) -> Result<Report> {
        let file = ModelFile::read(&self.path)?;
        let key = store::key_of(&(env!("CARGO_PKG_VERSION"), &file.sha256, &self.overrides, self.pictures.key()?));
        let remembered = self.cache.as_ref().and_then(|cache| store::unseal(&cache.description(&key)).ok());
        let description = remembered.map(|(description, _)| Ok(description)).unwrap_or_else(|| {
            let mut description = model::describe(&file, &self.overrides)?;
            expectations::check(&file.graph, &mut description, &self.pictures)?;
            // Without the cache the next start is slower, and no more.
            let _ = self.cache.as_ref().map(|cache| store::seal(&cache.description(&key), &description, &[]));
            Ok(description)
        });
        let copy =
            self.cache.as_ref().filter(|_| description.is_ok()).map(|cache| cache.model(&file.sha256)).filter(|copy| {
                store::read(copy, file.bytes.len() as u64).is_ok_and(|bytes| bytes == file.bytes)
                    || store::write(copy, &[&file.bytes]).is_ok()
            });
        // A copy of all the weights, which only TensorRT's checks need.
        let graph = (self.release.is_some() || self.parse).then(|| {
            description.as_ref().map_or_else(|_| file.graph.clone(), |description| file.graph.as_described(description))
        });
        Ok(Report {
            sha256: file.sha256,
            file: copy.unwrap_or_else(|| self.path.clone()),
            description,
            blockers: graph
                .as_ref()
                .zip(self.release)
                .map_or_else(Vec::new, |(graph, release)| model::blockers(graph, release)),
            parser: graph.filter(|_| self.parse).and_then(parse),
        })
    }
}

/// `None` where TensorRT cannot be asked: most versions make no builder without a GPU.
fn parse(graph: Graph) -> Option<Result<()>> {
    let builder = Builder::new(Library::get().ok()?, |_, _| {}).ok()?;
    let (namer, onnx) = (node_namer(&graph), graph.encode());
    let parsed = builder.parse(&onnx, namer).map(drop);
    Some(parsed).filter(|parsed| !parsed.as_ref().is_err_and(|error| error.blame == crate::error::Blame::System))
}
