//! From a spec to a detector that has run once: the preflight, the engine, and the networks.

use std::path::PathBuf;
use std::sync::Arc;

use super::last_good::LastGoodModel;
use super::{DetectorSpec, Device};
use crate::capture::simulated;
use crate::config::{Config, WantedPrecision};
use crate::detect::{Detector, LoadedEngine, Network, NetworkOptions, Zoom};
use crate::domain::{Check, FrameSet, FusionMode, Homography, Precision};
use crate::engine::{self, Cache, EngineRecord, EngineRequest, JobControl, Progress, Provisional, TestSet};
use crate::error::{Result, bad_input};
use crate::gpu::tensorrt::Library;
use crate::model::{Description, Guess, ModelFile, Reference};
use crate::store;
use crate::telemetry::ModelStatus;

/// A detector that is ready to serve, and what the operator is told about it.
pub struct Loaded {
    pub detector: Detector,
    pub status: ModelStatus,
    pub device: Device,
    /// Present if an engine is provisional. Of two, it is the one less often retried.
    pub provisional: Option<Provisional>,
    /// Whether the rig's frames could settle a guess.
    pub awaits_frames: bool,
}

/// A model that has passed its preflight.
pub struct ExaminedModel {
    pub description: Description,
    /// The cache's copy if there is one, else the operator's file.
    pub file: PathBuf,
}

/// A spec whose models have passed their preflight.
pub struct Examined {
    pub spec: DetectorSpec,
    pub models: Vec<ExaminedModel>,
    pub device: Device,
}

impl Examined {
    pub(super) fn descriptions(&self) -> Vec<&Description> {
        self.models.iter().map(|model| &model.description).collect()
    }

    /// Whether the rig file's classes and fusion mode suit these models.
    pub fn check_settings(&self, config: &Config) -> Result<()> {
        self.spec.settings(&self.descriptions(), config.region_classes())?;
        Ok(())
    }

    pub(super) fn as_last_good(&self) -> LastGoodModel {
        let contents = self.models.iter().map(|model| model.description.sha256.clone()).collect();
        LastGoodModel { spec: self.spec.clone(), contents }
    }
}

/// What a loader does with the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CacheUse {
    /// Use stored engines. On the CPU, leave nothing in the state folder.
    EnginesOnly,
    /// Also keep a copy of each model on the CPU, so that it can be served again after its file is replaced.
    KeepModels,
    /// As `KeepModels`, but test stored engines again, and forget earlier failures.
    Retest,
    /// As `KeepModels`, but try for a better engine in place of a provisional one.
    Improve,
    /// Both `Retest` and `Improve`.
    Afresh,
    /// As `KeepModels`, but read each model again with the rig's latest frames, if it has a guess.
    Reread,
}

/// Does the slow steps between a rig file and a detector. Each step reports its progress and can be cancelled.
#[derive(Clone, Copy)]
pub struct Loader<'a> {
    pub config: &'a Config,
    pub control: JobControl<'a>,
    /// Gives a few recent sets of frames, when an engine is about to be tested.
    pub sample: &'a dyn Fn() -> Vec<FrameSet>,
    pub cache_use: CacheUse,
}

impl Loader<'_> {
    pub fn cache(&self) -> Cache {
        Cache::new(&self.config.state_dir, self.config.model.engine.cache_mb)
    }

    pub(super) fn report(&self, progress: Progress) {
        (self.control.report)(progress);
    }

    /// Reads each model in a child process, and checks the settings against them.
    pub fn examine(&self, spec: DetectorSpec) -> Result<Examined> {
        let examined = self.examine_models(spec)?;
        examined.check_settings(self.config)?;
        Ok(examined)
    }

    /// The first half of [`Self::examine`].
    pub fn examine_models(&self, spec: DetectorSpec) -> Result<Examined> {
        let device = spec.device()?;
        if let Device::CpuBecause(lack) = device {
            let note = format!("this machine has {lack}, so the CPU back end is used; `pitviper doctor` says more");
            self.report(Progress::Note(note));
        }
        let mut models = Vec::new();
        for (index, model) in spec.models.iter().enumerate() {
            let examined = self.examine_model(&spec, index, device);
            models.push(examined.map_err(|error| error.about(model.path.display()))?);
        }
        Ok(Examined { spec, models, device })
    }

    fn examine_model(&self, spec: &DetectorSpec, index: usize, device: Device) -> Result<ExaminedModel> {
        let on_gpu = device == Device::Gpu;
        let release = if on_gpu { Some(Library::get()?.version.release()) } else { None };
        let keep_copy = on_gpu || self.cache_use != CacheUse::EnginesOnly;
        let mut preflight = spec.preflight(index, release, keep_copy.then(|| self.cache()));
        let report = if self.cache_use == CacheUse::Reread {
            preflight.pictures.samples = Some(self.config.samples_folder());
            preflight.run(self.control)?
        } else if self.config.is_recorded() {
            preflight.run_with_frames(self.control, self.sample)?
        } else {
            // Waiting for live frames would delay every start, so a later job looks at them.
            preflight.run(self.control)?
        };
        let description = report.accepted()?;
        if !on_gpu {
            description.runs_on_cpu()?;
        }
        Ok(ExaminedModel { description, file: report.file })
    }

    pub fn engine_request(&self, examined: &Examined, index: usize) -> EngineRequest {
        let config = &examined.spec.models[index];
        let model = &examined.models[index];
        EngineRequest {
            cache: self.cache(),
            model: model.file.clone(),
            description: model.description.clone(),
            fp16: config.engine.precision == WantedPrecision::Fp16,
            workspace_mb: config.engine.workspace_mb,
            timing_seed: config.engine.timing_cache.clone(),
            pictures: TestSet {
                supplied: config.verify.clone(),
                samples: Some(self.config.samples_folder()),
                polarity: Some(examined.spec.polarity(index, &model.description)),
            },
            afresh: matches!(self.cache_use, CacheUse::Retest | CacheUse::Afresh),
            improve: matches!(self.cache_use, CacheUse::Improve | CacheUse::Afresh),
        }
    }

    /// The record and the bytes of the engine for one of the models, which is built and tested if it has to be.
    pub fn engine(&self, examined: &Examined, index: usize) -> Result<(EngineRecord, Vec<u8>)> {
        let request = self.engine_request(examined, index);
        let stored = engine::locate(&request).is_ok_and(|path| path.exists());
        if request.afresh || !stored {
            self.save_samples();
        }
        let path = examined.spec.models[index].path.display();
        let (record, serialised) = engine::get_or_build(&request, self.control).map_err(|error| error.about(path))?;
        for remark in &record.remarks {
            self.report(Progress::Warning(format!("the engine is {}: {remark}", record.precision)));
        }
        if record.provisional.is_some() {
            let warning = "the engine is PROVISIONAL: the daemon tries for a better one later, and `pitviper build` \
                           does so at once";
            self.report(Progress::Warning(warning.into()));
        }
        Ok((record, serialised))
    }

    /// Keeps some of the rig's own frames, for the tests of a model and of its engine.
    pub(super) fn save_samples(&self) {
        self.report(Progress::step("taking frames for the acceptance test"));
        let folder = self.config.samples_folder();
        // If this fails, so does saving, which is reported.
        let _ = store::create_folder(store::parent(&folder));
        for set in (self.sample)() {
            if let Err(error) = engine::save_sample(&folder, &set) {
                let folder = folder.display();
                let warning = format!("the rig's frames cannot be kept in {folder} for the acceptance test: {error}");
                self.report(Progress::Warning(warning));
                return;
            }
        }
    }

    /// Brings the cache under its cap, sparing these models and every rig's last good one.
    pub fn trim_cache(&self, examined: &Examined) {
        let cache = self.cache();
        let mut spared = Vec::new();
        for (index, model) in examined.models.iter().enumerate() {
            spared.push(cache.model(&model.description.sha256));
            if examined.device == Device::Gpu {
                spared.extend(engine::locate(&self.engine_request(examined, index)).ok());
            }
        }
        for last_good in LastGoodModel::of_all_rigs(self.config) {
            spared.extend(last_good.contents.iter().map(|sha256| cache.model(sha256)));
        }
        cache.trim(&spared);
    }

    /// Makes the detector, and runs it once.
    pub fn assemble(&self, examined: &Examined) -> Result<Loaded> {
        let spec = &examined.spec;
        let settings = spec.settings(&examined.descriptions(), self.config.region_classes())?;
        let shared_by_both_cameras =
            settings.mode == FusionMode::Late && spec.cameras.len() == 2 && spec.models.len() == 1;
        let runners = if shared_by_both_cameras && settings.overlap { 2 } else { 1 };
        let blend = settings.mode == FusionMode::Blend;

        let mut networks = Vec::new();
        let mut records = Vec::new();
        for (index, (config, model)) in spec.models.iter().zip(&examined.models).enumerate() {
            for warning in &model.description.warnings {
                self.report(Progress::Warning(warning.clone()));
            }
            for guess in &model.description.guesses {
                self.report(Progress::Warning(guess.to_string()));
            }
            let description = Arc::new(model.description.clone());
            let options = NetworkOptions { runners, blend, nms_iou: config.nms_iou };
            if examined.device == Device::Gpu {
                let (record, serialised) = self.engine(examined, index)?;
                self.report(Progress::step("loading the engine"));
                let engine = LoadedEngine::new(&serialised, config.engine.memory)?;
                networks.push(Network::on_gpu(&engine, description, options)?);
                records.push(record);
            } else {
                self.report(Progress::step("loading the model"));
                let file = ModelFile::read_as(&model.file, &description)?;
                let reference = Reference::new(file.graph_as(&description))?;
                networks.push(Network::on_cpu(&reference, description, options)?);
            }
        }
        let main = networks.remove(0);
        let mut detector = Detector::new(main, networks.pop(), settings);
        try_out(&mut detector)?;
        let provisional = records.iter().filter_map(|record| record.provisional).min_by_key(|state| state.retries);
        let awaits_frames = examined.descriptions().into_iter().any(Description::awaits_frames);
        Ok(Loaded {
            detector,
            status: status_of(examined, &records),
            device: examined.device,
            provisional,
            awaits_frames,
        })
    }
}

fn status_of(examined: &Examined, records: &[EngineRecord]) -> ModelStatus {
    let ids: Vec<&str> = examined.models.iter().map(|model| model.description.id()).collect();
    // With two engines, the status tells the worse news.
    let weakest = records.iter().max_by_key(|record| record.verdict.check);
    ModelStatus {
        id: ids.join("+"),
        family: examined.models[0].description.family.to_string(),
        backend: if examined.device == Device::Gpu { "tensorrt" } else { "cpu" }.into(),
        runs_on: weakest.map_or_else(|| "the CPU".into(), |record| format!("{}, {}", record.gpu, record.tensorrt)),
        precision: records.iter().map(|record| record.precision).max().unwrap_or(Precision::Fp32),
        check: weakest.map_or(Check::Reference, |record| record.verdict.check),
        verdict: weakest.map(|record| record.verdict.clone()),
        guesses: examined.descriptions().iter().flat_map(|model| &model.guesses).map(Guess::to_string).collect(),
        provisional: records.iter().any(|record| record.provisional.is_some()),
    }
}

/// Runs the detector on the simulated rig, so that one that cannot work never takes the place of one that does.
fn try_out(detector: &mut Detector) -> Result<()> {
    const BY_DAY_S: f32 = 2.0;
    const BY_NIGHT_S: f32 = 16.0;
    for seconds in [BY_DAY_S, BY_NIGHT_S] {
        let frames = simulated::stills(seconds)?;
        let set = FrameSet::fresh(frames.visible, frames.infrared);
        if !detector.detect(&set, &Homography::IDENTITY, &mut Zoom::default())?.sightings.is_empty() {
            return Ok(());
        }
    }
    Err(bad_input!(
        "the model gives NaN or infinity for every test picture; its weights are broken, so export it again"
    ))
}
