//! The slow work that the life cycle asks for. A job decides nothing about what serves: it reports how it ended.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use log::Level;

use super::last_good::LastGoodModel;
use super::lifecycle::{Fitting, JobKind};
use super::shortage::Shortage;
use super::{CacheUse, DetectorSpec, Examined, Loaded, Loader, frame_sizes};
use crate::config::Config;
use crate::domain::{Check, FrameSet, FrameSizes, Timestamp};
use crate::engine::{EngineRecord, JobControl, Progress};
use crate::error::{Result, failure};
use crate::model::{Description, Guess};
use crate::sync::{Shutdown, lock};
use crate::telemetry::{Event, Monitor};

/// How long a first build waits for the cameras to open and show the size of their frames.
const CAMERA_PATIENCE: Duration = Duration::from_secs(20);
const CAMERA_POLL: Duration = Duration::from_millis(100);

/// Gives jobs a few of the rig's own frames to test an engine on, and their sizes. Frames may take seconds.
pub trait FrameSource: Send + Sync {
    /// From the running cameras.
    fn live_frames(&self) -> Vec<FrameSet>;
    /// From the start of the rig's recordings, which do not play until a model serves.
    fn recorded_frames(&self, config: &Config) -> Vec<FrameSet>;
    /// Of the running cameras' latest frames. It does not block.
    fn live_sizes(&self) -> FrameSizes;
    /// Of the recordings' first frames.
    fn recorded_sizes(&self, config: &Config) -> FrameSizes;
    /// Whether a camera has yet to give its first frame or its first error.
    fn awaits_a_camera(&self) -> bool;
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
    pub(super) fitting: Fitting,
}

impl Replacement {
    fn new(loaded: Loaded, model: LastGoodModel) -> Option<Self> {
        Some(Self { loaded, model, fitting: Fitting::AsBefore })
    }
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
            JobKind::Load => self.load(&loader, shutdown),
            JobKind::Restore => self.restore(&loader),
            JobKind::Retest => {
                self.revisit(&loader, CacheUse::Retest, |record| record.verdict.check == Check::Inconclusive)
            }
            JobKind::Reread => self.reread(&loader),
            JobKind::Tailor => self.tailor(&loader),
            JobKind::Improve => self.revisit(&loader, CacheUse::Improve, |record| record.provisional.is_some()),
        }));
        let ended = ended.unwrap_or_else(|_| Err(failure!("loading the model crashed")));
        (self.services.tell)(JobNews::Ended(ended.map(|replacement| replacement.map(Box::new))));
    }

    fn load(&self, loader: &Loader, shutdown: &Shutdown) -> Result<Option<Replacement>> {
        let exported = loader.examine_models(DetectorSpec::of(&self.config))?;
        if self.config.model.tailor && loader.needs_a_build(&exported) {
            self.wait_for_frame_sizes(shutdown);
        }
        let frame_sizes = self.frame_sizes();
        let wanted = loader.tailor(&exported, frame_sizes)?;
        let stand_in = self.stand_in_for(&wanted, loader)?;
        let fitting = if stand_in.is_some() { Fitting::StandIn } else { Fitting::For(frame_sizes) };
        let mut examined = stand_in.unwrap_or(wanted);
        if self.serving.as_ref() == Some(&examined.as_last_good()) {
            return Ok(None);
        }
        let loaded = loader.or_as_exported(&mut examined, |examined| loader.assemble(examined))?;
        let model = examined.as_last_good();
        self.remember(&model, &examined, loader);
        Ok(Some(Replacement { loaded, model, fitting }))
    }

    /// The same models with engines that are already stored, if those that are `wanted` have yet to be built.
    fn stand_in_for(&self, wanted: &Examined, loader: &Loader) -> Result<Option<Examined>> {
        if !loader.needs_a_build(wanted) {
            return Ok(None);
        }
        let last_good = LastGoodModel::recall(&self.config).map(|model| model.spec.frame_sizes);
        for frame_sizes in last_good.into_iter().chain([FrameSizes::default()]) {
            let candidate = loader.quiet().tailor(wanted, frame_sizes)?;
            if !loader.needs_a_build(&candidate) {
                let note = "a stored engine serves until those for the rig's frames are built";
                loader.report(Progress::Note(note.into()));
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    /// Fits the serving models to the frames as they are now, and loads them anew if that changes a network.
    fn tailor(&self, loader: &Loader) -> Result<Option<Replacement>> {
        let Some(mut model) = self.serving.clone() else { return Ok(None) };
        let frame_sizes = self.frame_sizes();
        if frame_sizes == model.spec.frame_sizes {
            return Ok(None);
        }
        let before = loader.quiet().examine(model.spec_from(&loader.cache()))?;
        let after = loader.tailor(&before, frame_sizes)?;
        if after.networks == before.networks {
            return Ok(None);
        }
        if loader.needs_a_build(&after)
            && let Some(Shortage { needed_mb, available_mb }) = Shortage::now(&self.config)
        {
            return Err(failure!(
                "a build needs {needed_mb} MB, and only {available_mb:.0} MB are available. Stop the daemon, run \
                 `pitviper build`, and start it again"
            ));
        }
        let loaded = loader.assemble(&after)?;
        model.spec.frame_sizes = after.spec.frame_sizes;
        self.remember(&model, &after, loader);
        Ok(Replacement::new(loaded, model))
    }

    fn remember(&self, model: &LastGoodModel, examined: &Examined, loader: &Loader) {
        if let Err(error) = model.remember(&self.config) {
            let folder = self.config.state_dir.display();
            loader.report(Progress::Warning(format!(
                "cannot write in {folder}: {error}. If a later model fails, this one cannot take its place"
            )));
        }
        loader.trim_cache(examined);
    }

    fn frame_sizes(&self) -> FrameSizes {
        let frames = &self.services.frames;
        let seen = if self.config.is_recorded() { frames.recorded_sizes(&self.config) } else { frames.live_sizes() };
        frame_sizes::remember(&self.config, seen);
        frame_sizes::expected(&self.config, seen)
    }

    /// An engine of the wrong shape would cost many minutes, so a camera that is still opening gets a moment.
    fn wait_for_frame_sizes(&self, shutdown: &Shutdown) {
        let started = Timestamp::now();
        while !self.config.is_recorded() && self.services.frames.awaits_a_camera() {
            let is_known = self.frame_sizes().present().count() == self.config.cameras().count();
            if is_known || started.elapsed() > CAMERA_PATIENCE || shutdown.is_requested() {
                return;
            }
            shutdown.sleep(CAMERA_POLL);
        }
    }

    fn restore(&self, loader: &Loader) -> Result<Option<Replacement>> {
        let earlier = self.serving.clone().or_else(|| self.superseded_model(loader));
        let model = earlier.ok_or_else(|| failure!("no earlier model has served this rig"))?;
        let examined = loader.examine(model.spec_from(&loader.cache()))?;
        Ok(Replacement::new(loader.assemble(&examined)?, model))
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
        for network in &examined.networks {
            let (record, _) = revisitor.engine(&examined, network)?;
            pending |= is_pending(&record);
            rebuilt |= record.just_built;
        }
        if pending && !rebuilt {
            return Ok(None);
        }
        Ok(Replacement::new(loader.assemble(&examined)?, model))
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
        Ok(Replacement::new(loader.assemble(&after)?, model))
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
