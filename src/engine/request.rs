//! Gives the engine for a model: from the cache if it is whole and proven, else by building and testing one.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::cache::{Cache, FileKind};
use super::control::{JobControl, JobError};
use super::failure_record;
use super::fallback::{self, EngineBuilder, FallbackOptions, Recipe};
use super::jobs::{BuildJob, TestJob, WorkerJob};
use super::progress::Progress;
use super::record::{EngineRecord, Provisional, StoredEngine, read_serialised};
use super::test_set::TestSet;
use super::worker;
use crate::domain::{Check, Timestamp, Verdict};
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::gpu::tensorrt::{Library, Version};
use crate::model::Description;
use crate::store;

/// Which engine is wanted, and how to build and test it if the cache does not have it.
#[derive(Clone)]
pub struct EngineRequest {
    pub cache: Cache,
    /// The ONNX file.
    pub model: PathBuf,
    pub description: Description,
    /// Prefer FP16 to FP32. The record says which the engine has.
    pub fp16: bool,
    pub workspace_mb: u32,
    /// A timing cache from elsewhere to start from.
    pub timing_seed: Option<PathBuf>,
    pub pictures: TestSet,
    /// Test a stored engine again, and forget earlier failures.
    pub afresh: bool,
    /// Try for a better engine if the stored one is provisional.
    pub improve: bool,
}

/// Where the request's engine is or will be.
pub fn locate(request: &EngineRequest) -> Result<PathBuf> {
    let entry = CacheEntry::new(request, JobControl::SILENT)?;
    Ok(entry.file(FileKind::Engine))
}

/// Whether the cache has the request's engine, whole and not known to be wrong.
pub fn is_stored(request: &EngineRequest) -> bool {
    let stored = locate(request).ok().and_then(|path| StoredEngine::read(&path).ok());
    stored.is_some_and(|engine| engine.record.verdict.check != Check::Failed)
}

/// The engine's record, and the serialised engine.
pub fn get_or_build(request: &EngineRequest, control: JobControl) -> Result<(EngineRecord, Vec<u8>)> {
    let mut entry = CacheEntry::new(request, control)?;
    let engine = entry.get_or_build()?;
    Ok((engine.record, engine.serialised))
}

/// The files in the cache that belong to one request, with this machine's TensorRT and GPU.
///
/// The keys name and mark stored files, so the order and the types of their parts must stay as they are.
struct CacheEntry<'a> {
    request: &'a EngineRequest,
    control: JobControl<'a>,
    version: Version,
    gpu: String,
    /// The key of all that the engine depends on. It names the files.
    engine_key: String,
    /// The key of what else the verdict depends on. A change needs a new test, but no new build.
    test_key: String,
}

impl<'a> CacheEntry<'a> {
    fn new(request: &'a EngineRequest, control: JobControl<'a>) -> Result<Self> {
        let version = Library::get()?.version;
        let gpu = match Gpu::get() {
            Ok(gpu) => gpu.identity(),
            // TensorRT-RTX builds without a GPU.
            Err(_) if version.rtx => "no GPU".into(),
            Err(error) => return Err(error),
        };
        let description = &request.description;
        let mut tensors = Vec::new();
        for input in &description.inputs {
            tensors.push(input.tensor.to_string());
        }
        for output in &description.outputs {
            tensors.push(output.to_string());
        }
        let engine_key = store::key_of(&(&description.sha256, version.to_string(), &gpu, request.fp16, tensors));
        let test_key = store::key_of(&(description.preprocess, &description.head, request.pictures.key()?));
        Ok(Self { request, control, version, gpu, engine_key, test_key })
    }

    fn file(&self, kind: FileKind) -> PathBuf {
        self.request.cache.file(&self.engine_key, kind)
    }

    /// All models share the timing cache of one TensorRT and GPU.
    fn timing_cache_file(&self) -> PathBuf {
        let key = store::key_of(&(self.version.to_string(), &self.gpu));
        self.request.cache.file(&key, FileKind::TimingCache)
    }

    fn get_or_build(&mut self) -> Result<StoredEngine> {
        // An engine that is ready needs neither the lock nor a writable folder.
        if let Ok(engine) = StoredEngine::read(&self.file(FileKind::Engine))
            && self.is_ready(&engine.record)
            && !self.wants_better_than(&engine.record)
        {
            return Ok(engine);
        }
        let model_bytes = self.request.model.metadata().map_or(0, |metadata| metadata.len());
        let _lock = self.request.cache.lock(self.control, model_bytes)?;
        // Another process may have built the engine while this one waited for the lock.
        if let Some(engine) = self.reuse_stored()? {
            if self.wants_better_than(&engine.record) {
                return self.improve(engine);
            }
            return Ok(engine);
        }
        self.build_unless_known_to_fail()
    }

    fn wants_better_than(&self, record: &EngineRecord) -> bool {
        self.request.improve && record.provisional.is_some()
    }

    /// The engine that was asked for, if it can be built now, and else the provisional one again.
    fn improve(&mut self, mut stored: StoredEngine) -> Result<StoredEngine> {
        // It is counted first, so that a try which takes the machine down is not soon repeated.
        let provisional = stored.record.provisional.get_or_insert_default();
        provisional.retries = provisional.retries.saturating_add(1);
        stored.write(&self.file(FileKind::Engine))?;

        let can_settle = false;
        match self.build_and_store(can_settle) {
            Err(error) if !self.control.is_cancelled() => {
                self.warn(format!("the provisional engine is kept, since a better one could not be built: {error}"));
                Ok(stored)
            }
            result => result,
        }
    }

    /// Whether a stored engine can serve without another test.
    fn is_ready(&self, record: &EngineRecord) -> bool {
        !self.request.afresh && record.tested_with == self.test_key && record.verdict.check != Check::Failed
    }

    /// The stored engine, tested again if it has to be. `None` means that one must be built.
    fn reuse_stored(&self) -> Result<Option<StoredEngine>> {
        let engine = match StoredEngine::read(&self.file(FileKind::Engine)) {
            Ok(engine) => engine,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => {
                self.warn(format!("the stored engine is damaged ({error}), and is built again"));
                return Ok(None);
            }
        };
        if self.is_ready(&engine.record) {
            return Ok(Some(engine));
        }
        if engine.record.verdict.check == Check::Failed {
            return Ok(None);
        }
        self.retest(engine)
    }

    /// Tests the stored engine and stores the new verdict. `None` means that the engine must be replaced.
    fn retest(&self, mut engine: StoredEngine) -> Result<Option<StoredEngine>> {
        engine.record.verdict = match self.test_file(FileKind::Engine) {
            Ok(verdict) => verdict,
            Err(error @ (JobError::Cancelled | JobError::Killed | JobError::Interrupted(_))) => {
                return Err(error.into());
            }
            Err(error) if error.is_out_of_memory() => return Err(error.into()),
            Err(error) => {
                self.warn(format!("the stored engine does not run: {}\nBuilding it again", Error::from(error)));
                return Ok(None);
            }
        };
        engine.record.tested_with = self.test_key.clone();
        engine.write(&self.file(FileKind::Engine))?;
        if engine.record.verdict.check != Check::Failed {
            return Ok(Some(engine));
        }
        self.report(Progress::Building);
        self.warn(format!("the stored engine's acceptance test {}\nBuilding it again", engine.record.verdict));
        Ok(None)
    }

    fn test_file(&self, kind: FileKind) -> Result<Verdict, JobError> {
        if let Err(error) = Gpu::get() {
            return Ok(Verdict::unverified(format!("the engine cannot be run here: {error}")));
        }
        let job = TestJob {
            model: self.request.model.clone(),
            description: self.request.description.clone(),
            engine: self.file(kind),
            test_set: self.request.pictures.clone(),
        };
        worker::run(&WorkerJob::Test(job), self.control)
    }

    /// Builds, unless the same build is known to fail, and keeps the record of failures up to date.
    fn build_unless_known_to_fail(&mut self) -> Result<StoredEngine> {
        let failure_file = self.file(FileKind::Failure);
        let circumstances = format!("{} {}", env!("CARGO_PKG_VERSION"), self.test_key);
        if !self.request.afresh
            && let Some(error) = failure_record::recall(&failure_file, &circumstances)
        {
            return Err(error);
        }

        let can_settle = true;
        let result = self.build_and_store(can_settle);
        if !self.control.is_cancelled() {
            failure_record::update(&failure_file, circumstances, result.as_ref().err());
        }
        result
    }

    fn build_and_store(&mut self, can_settle: bool) -> Result<StoredEngine> {
        let built = self.build_and_test(can_settle);
        let _ = std::fs::remove_file(self.file(FileKind::UntestedEngine));
        let engine = built?;
        engine.write(&self.file(FileKind::Engine))?;
        Ok(engine)
    }

    fn build_and_test(&mut self, can_settle: bool) -> Result<StoredEngine> {
        let started = Timestamp::now();
        let mut remarks = Vec::new();
        if self.request.fp16 && !self.can_build_fp16() {
            remarks.push(format!(
                "{} has no FP16 switch and the model is FP32, so the engine is FP32. For FP16, export with \
                 `half=True` or convert the file with NVIDIA ModelOpt's AutoCast",
                self.version
            ));
        }
        self.report(Progress::Building);
        let options = FallbackOptions {
            recipes: self.recipes(),
            can_mix: self.version.has_fp16_switch(),
            workspace_mb: self.request.workspace_mb,
            can_settle,
        };
        let built = fallback::build(self, options)?;
        remarks.extend(built.setbacks);
        let record = EngineRecord {
            model: self.request.description.sha256.clone(),
            tensorrt: self.version.to_string(),
            gpu: self.gpu.clone(),
            precision: built.recipe.precision(),
            fp32_layers: built.pinned_layers,
            verdict: built.verdict,
            remarks,
            provisional: built.is_provisional.then(Provisional::default),
            build_seconds: started.elapsed().as_secs_f32(),
            just_built: true,
            tested_with: self.test_key.clone(),
        };
        let serialised = read_serialised(&self.file(FileKind::UntestedEngine))?;
        Ok(StoredEngine { record, serialised })
    }

    /// Without TensorRT's FP16 switch, only a model whose own types are FP16 gives an FP16 engine.
    fn can_build_fp16(&self) -> bool {
        self.version.has_fp16_switch() || self.request.description.fp16
    }

    /// The precision that was asked for, and then the other.
    fn recipes(&self) -> Vec<Recipe> {
        if !self.can_build_fp16() {
            vec![Recipe::Fp32]
        } else if self.request.fp16 {
            vec![Recipe::Fp16, Recipe::Fp32]
        } else {
            vec![Recipe::Fp32, Recipe::Fp16]
        }
    }

    fn warn(&self, warning: String) {
        self.report(Progress::Warning(warning));
    }
}

impl EngineBuilder for CacheEntry<'_> {
    fn build(&mut self, recipe: &Recipe, workspace_mb: u32) -> Result<usize, JobError> {
        let job = BuildJob {
            model: self.request.model.clone(),
            description: self.request.description.clone(),
            recipe: recipe.clone(),
            workspace_mb,
            timing_cache: self.timing_cache_file(),
            forget_timings: workspace_mb < self.request.workspace_mb,
            timing_seed: self.request.timing_seed.clone(),
            engine: self.file(FileKind::UntestedEngine),
        };
        worker::run(&WorkerJob::Build(job), self.control)
    }

    fn test(&mut self) -> Result<Verdict, JobError> {
        self.test_file(FileKind::UntestedEngine)
    }

    fn report(&self, progress: Progress) {
        (self.control.report)(progress);
    }
}
