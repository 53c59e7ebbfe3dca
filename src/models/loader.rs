//! From a spec to a detector that has run once: the preflight, the tailoring, the engines, and the networks.

use std::sync::Arc;

use super::examined::{Examined, ExaminedModel, PlannedNetwork};
use super::last_good::LastGoodModel;
use super::{DetectorSpec, Device};
use crate::capture::simulated;
use crate::config::{Config, WantedPrecision};
use crate::detect::{Detector, LoadedEngine, Network, NetworkOptions, Zoom};
use crate::domain::{Check, FrameSet, FrameSizes, FusionMode, Homography, Precision};
use crate::engine::{self, Cache, EngineRecord, EngineRequest, JobControl, Progress, Provisional, TestSet};
use crate::error::{Blame, Result, bad_input};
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

    /// For work that would only repeat what has been said.
    pub(super) fn quiet(&self) -> Self {
        Self { control: JobControl { report: JobControl::SILENT.report, ..self.control }, ..*self }
    }

    pub(super) fn report(&self, progress: Progress) {
        (self.control.report)(progress);
    }

    /// Reads each model in a child process, checks the settings against them, and tailors them to the spec's frames.
    pub fn examine(&self, spec: DetectorSpec) -> Result<Examined> {
        let frame_sizes = spec.frame_sizes;
        self.tailor(&self.examine_models(spec)?, frame_sizes)
    }

    /// The first half of [`Self::examine`]. The networks are as exported.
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
        Ok(Examined::as_exported(spec, models, device))
    }

    /// The second half of [`Self::examine`], for frames of those sizes.
    pub(super) fn tailor(&self, examined: &Examined, frame_sizes: FrameSizes) -> Result<Examined> {
        let mode = examined.settings(self.config)?.mode;
        let spec = DetectorSpec { frame_sizes, ..examined.spec.clone() };
        let cache = self.cache_for(examined.device);
        let mut networks = Vec::new();
        for (index, model) in examined.models.iter().enumerate() {
            let descriptions = match model.tailoring(&spec, index, mode, cache.as_ref(), self.control)? {
                Ok(tailored) => tailored.networks,
                Err(why) => {
                    let id = model.description.id();
                    self.report(Progress::Note(format!("the model {id} runs as exported, because {why}")));
                    vec![model.description.clone()]
                }
            };
            networks.extend(descriptions.into_iter().map(|description| PlannedNetwork { model: index, description }));
        }
        networks.dedup();
        let tailored = Examined { spec, networks, ..examined.clone() };
        Ok(if tailored.tailored_sizes().is_empty() { examined.untailored() } else { tailored })
    }

    /// Where what is learnt about a model is kept, if anywhere.
    fn cache_for(&self, device: Device) -> Option<Cache> {
        (device == Device::Gpu || self.cache_use != CacheUse::EnginesOnly).then(|| self.cache())
    }

    /// Makes an `attempt`. If a tailored graph is at fault, `examined` goes back to the exported ones for another.
    pub fn or_as_exported<T>(&self, examined: &mut Examined, attempt: impl Fn(&Examined) -> Result<T>) -> Result<T> {
        match attempt(examined) {
            Err(error) if error.blame == Blame::Input && !examined.tailored_sizes().is_empty() => {
                let warning = format!("the model is tried as exported, because its tailored graph failed: {error}");
                self.report(Progress::Warning(warning));
                *examined = examined.untailored();
                attempt(examined)
            }
            result => result,
        }
    }

    fn examine_model(&self, spec: &DetectorSpec, index: usize, device: Device) -> Result<ExaminedModel> {
        let on_gpu = device == Device::Gpu;
        let release = if on_gpu { Some(Library::get()?.version.release()) } else { None };
        let mut preflight = spec.preflight(index, release, self.cache_for(device));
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

    pub fn engine_request(&self, examined: &Examined, network: &PlannedNetwork) -> EngineRequest {
        let config = &examined.spec.models[network.model];
        let model = &examined.models[network.model];
        EngineRequest {
            cache: self.cache(),
            model: model.file.clone(),
            description: network.description.clone(),
            fp16: config.engine.precision == WantedPrecision::Fp16,
            workspace_mb: config.engine.workspace_mb,
            timing_seed: config.engine.timing_cache.clone(),
            pictures: TestSet {
                supplied: config.verify.clone(),
                samples: Some(self.config.samples_folder()),
                polarity: Some(examined.spec.polarity(network.model, &model.description)),
            },
            afresh: matches!(self.cache_use, CacheUse::Retest | CacheUse::Afresh),
            improve: matches!(self.cache_use, CacheUse::Improve | CacheUse::Afresh),
        }
    }

    /// Whether an engine has to be built before these networks can run.
    pub(super) fn needs_a_build(&self, examined: &Examined) -> bool {
        let is_stored = |network| engine::is_stored(&self.engine_request(examined, network));
        examined.device == Device::Gpu && !examined.networks.iter().all(is_stored)
    }

    /// The record and the bytes of the engine for one of the networks, which is built and tested if it has to be.
    pub fn engine(&self, examined: &Examined, network: &PlannedNetwork) -> Result<(EngineRecord, Vec<u8>)> {
        let request = self.engine_request(examined, network);
        let stored = engine::locate(&request).is_ok_and(|path| path.exists());
        if request.afresh || !stored {
            self.save_samples();
        }
        let path = examined.spec.models[network.model].path.display();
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
        for network in &examined.networks {
            spared.push(cache.model(&network.description.sha256));
            if examined.device == Device::Gpu {
                spared.extend(engine::locate(&self.engine_request(examined, network)).ok());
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
        let settings = examined.settings(self.config)?;
        let shared_by_both_cameras =
            settings.mode == FusionMode::Late && spec.cameras.len() == 2 && examined.networks.len() == 1;
        let zooms = self.config.cameras().any(|(_, camera)| camera.zoom().is_some());
        let runners = if (shared_by_both_cameras || zooms) && settings.overlap { 2 } else { 1 };
        let blend = settings.mode == FusionMode::Blend;
        if let Some(warning) = spec.missing_camera(&examined.models[0].description) {
            self.report(Progress::Warning(warning));
        }
        for description in examined.descriptions() {
            for warning in &description.warnings {
                self.report(Progress::Warning(warning.clone()));
            }
            for guess in &description.guesses {
                self.report(Progress::Warning(guess.to_string()));
            }
        }

        let mut networks = Vec::new();
        let mut records = Vec::new();
        for network in &examined.networks {
            let config = &spec.models[network.model];
            let description = Arc::new(network.description.clone());
            let options = NetworkOptions { runners, blend, nms_iou: config.nms_iou };
            if examined.device == Device::Gpu {
                let (record, serialised) = self.engine(examined, network)?;
                self.report(Progress::step("loading the engine"));
                let engine = LoadedEngine::new(&serialised, config.engine.memory)?;
                networks.push(Network::on_gpu(&engine, description, options)?);
                records.push(record);
            } else {
                self.report(Progress::step("loading the model"));
                let file = ModelFile::read_as(&examined.models[network.model].file, &description)?;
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
        tailored_to: examined.tailored_sizes(),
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
