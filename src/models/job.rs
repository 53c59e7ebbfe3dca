//! The slow work that the life cycle asks for. A job decides nothing about what serves: it reports how it ended.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use log::Level;

use super::last_good::LastGoodModel;
use super::lifecycle::JobKind;
use super::{CacheUse, DetectorSpec, Loaded, Loader};
use crate::config::Config;
use crate::domain::{Check, FrameSet};
use crate::engine::{EngineRecord, JobControl, Progress};
use crate::error::{Result, failure};
use crate::model::{Description, Guess};
use crate::sync::{Shutdown, lock};
use crate::telemetry::{Event, Monitor};

/// Gives jobs a few of the rig's own frames, to test an engine on. Either call may block for seconds.
pub trait FrameSource: Send + Sync {
    /// From the running cameras.
    fn live_frames(&self) -> Vec<FrameSet>;
    /// From the start of the rig's recordings, which do not play until a model serves.
    fn recorded_frames(&self, config: &Config) -> Vec<FrameSet>;
}

/// What jobs need from the rest of the daemon.
#[derive(Clone)]
pub struct JobServices {
    pub monitor: Arc<Monitor>,
    pub frames: Arc<dyn FrameSource>,
    /// Carries news from a job's thread to [`super::ModelManager::take_news`].
    pub tell: Arc<dyn Fn(JobNews) + Send + Sync>,
}

/// What a job's thread tells the manager.
pub enum JobNews {
    BuildStarts,
    /// The job's last word. `None` means that the serving model is as it should be.
    Ended(Result<Option<Box<Replacement>>>),
}

/// A detector to take the serving one's place, and how to load it again.
pub struct Replacement {
    pub(super) loaded: Loaded,
    pub(super) model: LastGoodModel,
}

/// One piece of work, with its own copy of everything that it reads.
pub struct Job {
    pub kind: JobKind,
    pub config: Config,
    /// The model that has served in this process, if any has.
    pub serving: Option<LastGoodModel>,
    pub services: JobServices,
}

/// What a job has already told the operator.
#[derive(Default)]
struct Told {
    building: bool,
    remarks: Vec<String>,
}

impl Job {
    pub fn run(&self, shutdown: &Shutdown) {
        let told = Mutex::default();
        let report = |progress| self.report(progress, &mut lock(&told));
        let loader = Loader {
            config: &self.config,
            control: JobControl { shutdown: Some(shutdown), report: &report },
            sample: &|| self.sample(),
            cache_use: CacheUse::KeepModels,
        };
        let ended = catch_unwind(AssertUnwindSafe(|| match self.kind {
            JobKind::Load => self.load(&loader),
            JobKind::Restore => self.restore(&loader),
            JobKind::Retest => {
                self.revisit(&loader, CacheUse::Retest, |record| record.verdict.check == Check::Inconclusive)
            }
            JobKind::Reread => self.reread(&loader),
            JobKind::Improve => self.revisit(&loader, CacheUse::Improve, |record| record.provisional.is_some()),
        }));
        let ended = ended.unwrap_or_else(|_| Err(failure!("loading the model crashed")));
        (self.services.tell)(JobNews::Ended(ended.map(|replacement| replacement.map(Box::new))));
    }

    fn load(&self, loader: &Loader) -> Result<Option<Replacement>> {
        let examined = loader.examine(DetectorSpec::of(&self.config))?;
        let model = examined.as_last_good();
        if self.serving.as_ref() == Some(&model) {
            return Ok(None);
        }
        let loaded = loader.assemble(&examined)?;
        if let Err(error) = model.remember(&self.config) {
            let folder = self.config.state_dir.display();
            loader.report(Progress::Warning(format!(
                "cannot write in {folder}: {error}. If a later model fails, this one cannot take its place"
            )));
        }
        loader.trim_cache(&examined);
        Ok(Some(Replacement { loaded, model }))
    }

    fn restore(&self, loader: &Loader) -> Result<Option<Replacement>> {
        let earlier = self.serving.clone().or_else(|| self.superseded_model(loader));
        let model = earlier.ok_or_else(|| failure!("no earlier model has served this rig"))?;
        let examined = loader.examine(model.spec_from(&loader.cache()))?;
        Ok(Some(Replacement { loaded: loader.assemble(&examined)?, model }))
    }

    /// The model that served before this process started, if the rig file now names another. If it names the same,
    /// the failure lies in its settings or in the machine, and the old model is no cure.
    fn superseded_model(&self, loader: &Loader) -> Option<LastGoodModel> {
        let earlier = LastGoodModel::recall(&self.config)?;
        let wanted = DetectorSpec::of(&self.config);
        let mut contents = Vec::new();
        for index in 0..wanted.models.len() {
            let report = wanted.preflight(index, None, Some(loader.cache())).run(loader.control);
            contents.push(report.map(|report| report.sha256).unwrap_or_default());
        }
        (contents != earlier.contents).then_some(earlier)
    }

    /// Asks the cache for the serving engines again, and loads them anew if one was rebuilt or none `is_pending`.
    fn revisit(
        &self,
        loader: &Loader,
        cache_use: CacheUse,
        is_pending: fn(&EngineRecord) -> bool,
    ) -> Result<Option<Replacement>> {
        let Some(model) = self.serving.clone() else { return Ok(None) };
        let revisitor = Loader { cache_use, ..*loader };
        let examined = revisitor.examine(model.spec_from(&loader.cache()))?;
        let mut pending = false;
        let mut rebuilt = false;
        for index in 0..examined.models.len() {
            let (record, _) = revisitor.engine(&examined, index)?;
            pending |= is_pending(&record);
            rebuilt |= record.just_built;
        }
        if pending && !rebuilt {
            return Ok(None);
        }
        Ok(Some(Replacement { loaded: loader.assemble(&examined)?, model }))
    }

    /// Reads the serving models again with the rig's latest frames, and loads them anew if those settle a guess.
    fn reread(&self, loader: &Loader) -> Result<Option<Replacement>> {
        let Some(model) = self.serving.clone() else { return Ok(None) };
        let before = loader.examine(model.spec_from(&loader.cache()))?;
        loader.save_samples();
        let after = Loader { cache_use: CacheUse::Reread, ..*loader }.examine(before.spec.clone())?;
        let mut pairs = before.descriptions().into_iter().zip(after.descriptions());
        let is_unchanged = pairs.all(|(before, after)| before.is_used_like(after));
        if is_unchanged && after.descriptions().into_iter().any(Description::awaits_frames) {
            let guesses = after.descriptions().into_iter().flat_map(|description| &description.guesses);
            self.services.monitor.set_guesses(guesses.map(Guess::to_string).collect());
            return Ok(None);
        }
        Ok(Some(Replacement { loaded: loader.assemble(&after)?, model }))
    }

    fn sample(&self) -> Vec<FrameSet> {
        if self.serving.is_none() && self.config.is_recorded() {
            self.services.frames.recorded_frames(&self.config)
        } else {
            self.services.frames.live_frames()
        }
    }

    fn report(&self, progress: Progress, told: &mut Told) {
        match progress {
            Progress::Step { doing, fraction } => self.services.monitor.set_work(doing, fraction),
            Progress::Note(text) => self.remark(Level::Info, text, told),
            Progress::Warning(text) => self.remark(Level::Warn, text, told),
            Progress::Building if told.building => {}
            Progress::Building => {
                told.building = true;
                Event::BuildProgress.entry().info(Progress::BUILDING);
                (self.services.tell)(JobNews::BuildStarts);
            }
        }
    }

    fn remark(&self, level: Level, text: String, told: &mut Told) {
        // A retest that builds nothing would only repeat what was said when the model was loaded.
        let repeats_the_load = self.kind == JobKind::Retest && !told.building;
        if !repeats_the_load && !told.remarks.contains(&text) {
            Event::ModelNote.entry().log(level, &text);
            told.remarks.push(text);
        }
    }
}
