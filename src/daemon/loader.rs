//! From a plan to a detector that has run once: preflight, the engine, and the back end.

use std::path::PathBuf;
use std::sync::Arc;

use super::Plan;
use super::serving::Serving;
use crate::capture::simulated;
use crate::config::{Config, WantedPrecision};
use crate::detect::{Detector, LoadedEngine, Network};
use crate::domain::{Check, FrameSet, Homography, Precision, Strategy};
use crate::engine::{self, Cache, Order, Progress, Record, Supervisor, TestSet};
use crate::error::{Result, bad_input};
use crate::gpu::Tuning;
use crate::gpu::tensorrt::Library;
use crate::model::{Description, ModelFile};
use crate::telemetry::ModelStatus;

pub struct Loaded {
    pub detector: Detector,
    pub status: ModelStatus,
}

/// The plan's models after their preflight, each with the file to read it from.
pub struct Examined {
    pub plan: Plan,
    pub models: Vec<(Description, PathBuf)>,
    pub on_gpu: bool,
}

pub struct Loader<'a> {
    pub config: &'a Config,
    pub supervisor: Supervisor<'a>,
    /// Gives a few recent sets of frames, when an engine is about to be tested.
    pub sample: &'a dyn Fn() -> Vec<FrameSet>,
    /// Test stored engines again, and forget earlier failures.
    pub afresh: bool,
}

impl Loader<'_> {
    pub fn cache(&self) -> Cache {
        Cache::new(&self.config.state_dir, self.config.model.engine.cache_mb)
    }

    fn report(&self, progress: Progress) {
        (self.supervisor.report)(progress);
    }

    /// With `keep`, the models are copied into the cache even for the CPU.
    pub fn examine(&self, plan: Plan, keep: bool) -> Result<Examined> {
        let (on_gpu, why_not) = plan.backend()?;
        why_not.into_iter().for_each(|why| self.report(Progress::Note(why)));
        let release = on_gpu.then(Library::get).transpose()?.map(|library| library.version.release());
        let mut models = Vec::new();
        for (index, model) in plan.models.iter().enumerate() {
            let report = plan.preflight(index, release, (on_gpu || keep).then(|| self.cache())).run(self.supervisor);
            let checked = report.and_then(|report| Ok((report.accepted()?, report.file)));
            let (description, file) = checked.map_err(|error| error.about(model.path.display()))?;
            if !on_gpu {
                description.runs_on_cpu().map_err(|error| error.about(model.path.display()))?;
            }
            models.push((description, file));
        }
        plan.settings(
            &models.iter().map(|(description, _)| description).collect::<Vec<_>>(),
            self.config.region_classes(),
        )?;
        Ok(Examined { plan, models, on_gpu })
    }

    pub fn order(&self, examined: &Examined, index: usize) -> Order {
        let (model, (description, file)) = (&examined.plan.models[index], examined.models[index].clone());
        let samples = Some(self.config.samples_folder());
        Order {
            cache: self.cache(),
            model: file,
            fp16: model.engine.precision == WantedPrecision::Fp16,
            workspace_mb: model.engine.workspace_mb,
            timing_seed: model.engine.timing_cache.clone(),
            pictures: TestSet {
                supplied: model.verify.clone(),
                samples,
                polarity: Some(examined.plan.polarity(index, &description)),
            },
            description,
            afresh: self.afresh,
        }
    }

    /// The engine for one of the models, built and tested if it has to be.
    pub fn engine(&self, examined: &Examined, index: usize) -> Result<(Record, Vec<u8>)> {
        let order = self.order(examined, index);
        if let Some(folder) = order
            .pictures
            .samples
            .as_ref()
            .filter(|_| self.afresh || !engine::locate(&order).is_ok_and(|path| path.exists()))
        {
            self.report(Progress::step("taking frames for the acceptance test"));
            let _ = crate::store::create_folder(crate::store::parent(folder));
            if let Err(error) = (self.sample)().iter().try_for_each(|set| engine::save_sample(folder, set)) {
                self.report(Progress::Warning(format!(
                    "the rig's frames cannot be kept in {} for the acceptance test: {error}",
                    folder.display()
                )));
            }
        }
        let (record, plan) = engine::provide(&order, self.supervisor)
            .map_err(|error| error.about(examined.plan.models[index].path.display()))?;
        record
            .remarks
            .iter()
            .for_each(|remark| self.report(Progress::Warning(format!("the engine is {}: {remark}", record.precision))));
        Ok((record, plan))
    }

    /// Brings the cache under its cap, sparing these models and those that are serving.
    pub fn tidy(&self, examined: &Examined) {
        let engines = (0..examined.models.len())
            .filter(|_| examined.on_gpu)
            .filter_map(|index| engine::locate(&self.order(examined, index)).ok());
        let copies = examined.models.iter().map(|(description, _)| self.cache().model(&description.sha256));
        self.cache().trim(&engines.chain(copies).chain(Serving::all_copies(self)).collect::<Vec<_>>());
    }

    pub fn assemble(&self, examined: &Examined) -> Result<Loaded> {
        let (plan, descriptions): (_, Vec<&Description>) =
            (&examined.plan, examined.models.iter().map(|(description, _)| description).collect());
        let settings = plan.settings(&descriptions, self.config.region_classes())?;
        let two_at_once = settings.strategy == Strategy::Late
            && settings.overlap
            && plan.cameras.len() == 2
            && plan.models.len() == 1;
        let (lanes, blend) = (1 + usize::from(two_at_once), settings.strategy == Strategy::Blend);
        let (mut networks, mut records) = (Vec::new(), Vec::new());
        for (index, (model, (description, file))) in plan.models.iter().zip(&examined.models).enumerate() {
            description.warnings.iter().for_each(|warning| self.report(Progress::Warning(warning.clone())));
            let shared = Arc::new(description.clone());
            let mut network = if examined.on_gpu {
                let (record, engine) = self.engine(examined, index)?;
                self.report(Progress::step("loading the engine"));
                let tuning = Tuning::new(model.engine.memory, model.engine.favour);
                records.push(record);
                Network::on_gpu(&LoadedEngine::new(&engine, tuning)?, shared, lanes, blend)?
            } else {
                self.report(Progress::step("loading the model"));
                Network::on_cpu(&ModelFile::read_as(file, description)?.graph, shared, lanes, blend)?
            };
            network.nms_iou = model.nms_iou;
            networks.push(network);
        }
        let (infrared, main) = (networks.split_off(1).pop(), networks.remove(0));
        let mut detector = Detector::new(main, infrared, settings);
        try_out(&mut detector)?;
        // With two engines, the message tells the worse news.
        let weakest = records.iter().max_by_key(|record| record.verdict.check);
        let status = ModelStatus {
            id: descriptions.iter().map(|description| description.id()).collect::<Vec<_>>().join("+"),
            family: descriptions[0].family.to_string(),
            backend: if examined.on_gpu { "tensorrt" } else { "cpu" }.into(),
            runs_on: weakest.map_or_else(|| "the CPU".into(), |record| format!("{}, {}", record.gpu, record.tensorrt)),
            precision: records.iter().map(|record| record.precision).max().unwrap_or(Precision::Fp32),
            check: weakest.map_or(Check::Reference, |record| record.verdict.check),
            verdict: weakest.map(|record| record.verdict.clone()),
        };
        Ok(Loaded { detector, status })
    }
}

/// Runs the detector once, so that one that cannot work never takes the place of one that does.
fn try_out(detector: &mut Detector) -> Result<()> {
    for time in [2.0, 16.0] {
        let frames = simulated::stills(time)?;
        if !detector
            .detect(&FrameSet::fresh(frames.visible, frames.infrared), &Homography::IDENTITY)?
            .sightings
            .is_empty()
        {
            return Ok(());
        }
    }
    Err(bad_input!(
        "the model gives NaN or infinity for every test picture; its weights are broken, so export it again"
    ))
}
