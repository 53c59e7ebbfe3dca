//! Gives the engine for a model: from the cache if it is whole and proven, else by building and testing one.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::fallback::{self, EngineBuilder, Recipe};
use super::jobs::{BuildJob, Job, unseal_plan};
use super::worker::Stop;
use super::{Cache, JobControl, Progress, TestSet};
use crate::domain::Verdict;
use crate::domain::{Check, Precision};
use crate::error::{Blame, Error, Result, failure};
use crate::gpu::Gpu;
use crate::gpu::tensorrt::{Library, Version};
use crate::model::Description;
use crate::store;

const BUILD_LIMIT: Duration = Duration::from_secs(6 * 3600);
const TEST_LIMIT: Duration = Duration::from_secs(3600);
/// A failure of the machine is believed after this many starts in a row, and for this long.
const STRIKES: u32 = 3;
const COOL_OFF: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct EngineRequest {
    pub cache: Cache,
    pub model: PathBuf,
    pub description: Description,
    pub fp16: bool,
    pub workspace_mb: u32,
    pub timing_seed: Option<PathBuf>,
    pub pictures: TestSet,
    /// Test a stored engine again, and forget earlier failures.
    pub afresh: bool,
}

/// The header of an engine file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EngineRecord {
    pub model: String,
    pub tensorrt: String,
    pub gpu: String,
    pub precision: Precision,
    pub fp32_layers: usize,
    pub verdict: Verdict,
    /// Why the precision is not the one asked for.
    pub remarks: Vec<String>,
    pub build_seconds: f32,
    /// This call built it, rather than finding it in the cache.
    #[serde(skip)]
    pub just_built: bool,
    /// The key of the preprocessing and the operator's pictures that the verdict holds for.
    tested_with: String,
}

#[derive(Serialize, Deserialize)]
struct Failure {
    error: Error,
    strikes: u32,
    at: SystemTime,
    /// A new pitviper or new test settings deserve a new try.
    circumstances: String,
}

struct Target<'a> {
    request: &'a EngineRequest,
    control: JobControl<'a>,
    version: Version,
    gpu: String,
    key: String,
    tested_with: String,
}

impl<'a> Target<'a> {
    fn new(request: &'a EngineRequest, control: JobControl<'a>) -> Result<Self> {
        let (version, description) = (Library::get()?.version, &request.description);
        let gpu = match Gpu::get() {
            Ok(gpu) => gpu.identity(),
            Err(_) if version.rtx => "no GPU".into(),
            Err(error) => return Err(error),
        };
        let tensors = description.inputs.iter().map(|input| &input.tensor).chain(&description.outputs);
        let tensors: Vec<String> = tensors.map(ToString::to_string).collect();
        let key = store::key_of(&(&description.sha256, version.to_string(), &gpu, request.fp16, tensors));
        let tested_with = store::key_of(&(description.preprocess, &description.head, request.pictures.key()?));
        Ok(Self { request, control, version, gpu, key, tested_with })
    }

    fn file(&self, kind: &str) -> PathBuf {
        self.request.cache.file(&self.key, kind)
    }

    fn read(&self) -> std::io::Result<(EngineRecord, Vec<u8>)> {
        store::unseal(&self.file("engine"))
    }

    fn is_settled(&self, record: &EngineRecord) -> bool {
        !self.request.afresh && record.tested_with == self.tested_with && record.verdict.check != Check::Failed
    }

    fn write(&self, record: EngineRecord, plan: Vec<u8>) -> Result<(EngineRecord, Vec<u8>)> {
        let path = self.file("engine");
        store::seal(&path, &record, &plan)
            .map_err(|error| failure!("cannot write {}: {error}. Free some space there", path.display()))?;
        Ok((record, plan))
    }

    fn test_file(&self, kind: &str) -> Result<Verdict, Stop> {
        if let Err(error) = Gpu::get() {
            return Ok(Verdict::unverified(format!("the engine cannot be run here: {error}")));
        }
        let EngineRequest { model, description, pictures, .. } = self.request.clone();
        self.control.run(&Job::Test { model, description, plan: self.file(kind), pictures }, TEST_LIMIT)
    }

    fn build_anew(&mut self) -> Result<(EngineRecord, Vec<u8>)> {
        let (request, started) = (self.request, Instant::now());
        let switch = self.version.has_fp16_switch();
        let recipes = match (request.fp16, switch || request.description.fp16) {
            (_, false) => vec![Recipe::Fp32],
            (true, true) => vec![Recipe::Fp16, Recipe::Fp32],
            (false, true) => vec![Recipe::Fp32, Recipe::Fp16],
        };
        let mut remarks = Vec::new();
        if request.fp16 && recipes.len() == 1 {
            remarks.push(format!(
                "{} has no FP16 switch and the model is FP32, so the engine is FP32. For FP16, export with `half=True` or \
                 convert the file with NVIDIA ModelOpt's AutoCast",
                self.version
            ));
        }
        self.report(Progress::Building);
        let built = fallback::build(self, recipes, switch, request.workspace_mb)?;
        remarks.extend(built.setbacks);
        let record = EngineRecord {
            model: request.description.sha256.clone(),
            tensorrt: self.version.to_string(),
            gpu: self.gpu.clone(),
            precision: match built.recipe {
                Recipe::Fp16 => Precision::Fp16,
                Recipe::Mixed(_) => Precision::Mixed,
                Recipe::Fp32 => Precision::Fp32,
            },
            fp32_layers: built.pinned_layers,
            verdict: built.verdict,
            remarks,
            build_seconds: started.elapsed().as_secs_f32(),
            just_built: true,
            tested_with: self.tested_with.clone(),
        };
        self.write(record, unseal_plan(&self.file("untested"))?)
    }

    /// Builds, unless the same build is known to fail: a restart loop must not spend its life building.
    fn build_unless_hopeless(&mut self) -> Result<(EngineRecord, Vec<u8>)> {
        let (path, circumstances) =
            (self.file("failure"), format!("{} {}", env!("CARGO_PKG_VERSION"), self.tested_with));
        let earlier = store::unseal::<Failure>(&path).ok().map(|(failure, _)| failure);
        let earlier = earlier.filter(|failure| failure.circumstances == circumstances && !self.request.afresh);
        if let Some(Failure { error, strikes, at, .. }) = &earlier
            && (error.blame == Blame::Input || (*strikes >= STRIKES && at.elapsed().is_ok_and(|age| age < COOL_OFF)))
        {
            let message =
                format!("{error}\nThis failure is remembered from an earlier start; `pitviper build` tries again");
            return Err(Error { message, ..*error });
        }
        let result = self.build_anew();
        let _ = std::fs::remove_file(self.file("untested"));
        // Failing to write or remove the record costs at most one more build.
        let _ = match &result {
            Ok(_) => std::fs::remove_file(&path),
            Err(_) if self.control.is_cancelled() => Ok(()),
            Err(error) => {
                let strikes = earlier.map_or(0, |failure| failure.strikes) + 1;
                store::seal(
                    &path,
                    &Failure { error: error.clone(), strikes, at: SystemTime::now(), circumstances },
                    &[],
                )
            }
        };
        result
    }
}

impl EngineBuilder for Target<'_> {
    fn build(&mut self, recipe: &Recipe, workspace_mb: u32) -> Result<usize, Stop> {
        let EngineRequest { model, description, timing_seed, cache, .. } = self.request.clone();
        let timing_cache = cache.file(&store::key_of(&(self.version.to_string(), &self.gpu)), "timing");
        let job = BuildJob {
            model,
            description,
            recipe: recipe.clone(),
            workspace_mb,
            timing_cache,
            timing_seed,
            plan: self.file("untested"),
        };
        self.control.run(&Job::Build(job), BUILD_LIMIT)
    }

    fn test(&mut self) -> Result<Verdict, Stop> {
        self.test_file("untested")
    }

    fn report(&self, progress: Progress) {
        (self.control.report)(progress);
    }
}

/// Where the order's engine is or will be.
pub fn locate(request: &EngineRequest) -> Result<PathBuf> {
    Ok(Target::new(request, JobControl::SILENT)?.file("engine"))
}

/// The engine's record and its plan.
pub fn get_or_build(request: &EngineRequest, control: JobControl) -> Result<(EngineRecord, Vec<u8>)> {
    let mut target = Target::new(request, control)?;
    // A settled engine needs neither the lock nor a writable folder.
    if let Some(engine) = target.read().ok().filter(|(record, _)| target.is_settled(record)) {
        return Ok(engine);
    }
    let _lock = request.cache.lock(control, request.model.metadata().map_or(0, |about| about.len()))?;
    match target.read() {
        Ok(engine) if target.is_settled(&engine.0) => return Ok(engine),
        Ok((record, _)) if record.verdict.check == Check::Failed => {}
        Ok((record, plan)) => match target.test_file("engine") {
            Ok(verdict) => {
                let engine =
                    target.write(EngineRecord { verdict, tested_with: target.tested_with.clone(), ..record }, plan)?;
                if engine.0.verdict.check != Check::Failed {
                    return Ok(engine);
                }
                target.report(Progress::Building);
                target.report(Progress::Warning(format!(
                    "the stored engine's acceptance test {}\nBuilding it again",
                    engine.0.verdict
                )));
            }
            Err(stop @ (Stop::Cancelled | Stop::Killed)) => return Err(stop.into()),
            Err(stop) => target.report(Progress::Warning(format!(
                "the stored engine does not run: {}\nBuilding it again",
                Error::from(stop)
            ))),
        },
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
        Err(error) => {
            target.report(Progress::Warning(format!("the stored engine is damaged ({error}), and is built again")))
        }
    }
    target.build_unless_hopeless()
}
