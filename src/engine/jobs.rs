//! The worker process's side: reads one job, does it, and reports on standard output.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{self, Signal};
use serde::{Deserialize, Serialize};

use super::fallback::Recipe;
use super::worker::{Line, MARK};
use super::{Preflight, Progress, TestSet, acceptance};
use crate::error::{Result, failure};
use crate::gpu::tensorrt::{BuildOptions, Builder, Library};
use crate::model::{Description, Graph, ModelFile};
use crate::store;

#[derive(Serialize, Deserialize)]
pub enum Job {
    Preflight(Preflight),
    Build(BuildJob),
    Test { model: PathBuf, description: Description, plan: PathBuf, pictures: TestSet },
}

#[derive(Serialize, Deserialize)]
pub struct BuildJob {
    pub model: PathBuf,
    pub description: Description,
    pub recipe: Recipe,
    pub workspace_mb: u32,
    pub timing_cache: PathBuf,
    /// A timing cache from elsewhere to start from.
    pub timing_seed: Option<PathBuf>,
    pub plan: PathBuf,
}

pub fn tell(progress: Progress) {
    send(&Line::Progress(progress));
}

fn send(line: &Line) {
    // With the parent gone there is nobody to tell, and the kernel is about to end this process.
    let _ = writeln!(std::io::stdout(), "{MARK}{}", serde_json::to_string(line).unwrap_or_default());
}

/// The whole life of a worker.
pub fn serve(parent: i32) -> Result<()> {
    // Best effort, all three: end with the parent, be the first to go when memory runs out, and leave it the CPU.
    let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let _ = process::nice(10);
    if std::env::var_os("PITVIPER_WORKER").is_none()
        && process::getppid().map(|pid| pid.as_raw_nonzero().get()) != Some(parent)
    {
        return Err(failure!("`worker` is started by pitviper itself"));
    }
    let job =
        serde_json::from_reader(std::io::stdin().lock()).map_err(|error| failure!("the job is unreadable: {error}"))?;
    fn reply(result: Result<impl Serialize>) -> Result<serde_json::Value> {
        serde_json::to_value(result?).map_err(|error| failure!("{error}"))
    }
    send(&Line::Done(match job {
        Job::Preflight(preflight) => reply(preflight.work()),
        Job::Build(job) => reply(build(&job)),
        Job::Test { model, description, plan, pictures } => reply(unseal_plan(&plan).and_then(|plan| {
            acceptance::test(&ModelFile::read_as(&model, &description)?.graph, description.into(), &plan, &pictures)
        })),
    }));
    Ok(())
}

pub fn unseal_plan(path: &Path) -> Result<Vec<u8>> {
    let sealed = store::unseal::<serde::de::IgnoredAny>(path);
    Ok(sealed.map_err(|error| failure!("cannot read the engine {}: {error}", path.display()))?.1)
}

pub fn node_namer(graph: &Graph) -> impl Fn(usize) -> Option<String> + use<> {
    let names: Vec<String> =
        graph.nodes().iter().map(|node| format!("node `{}` ({})", node.name, node.op_type)).collect();
    move |index| names.get(index).cloned()
}

/// Returns how many layers were held in FP32.
fn build(job: &BuildJob) -> Result<usize> {
    let (library, doing) = (Library::get()?, format!("building the {} engine", job.recipe.name()));
    tell(Progress::step("parsing the model"));
    let mut graph = ModelFile::read_as(&job.model, &job.description)?.graph.as_described(&job.description);
    if job.recipe != Recipe::Fp16 {
        graph = graph.widened();
    }
    let builder = Builder::new(library, listener(&graph, doing.clone()))?;
    let (namer, onnx) = (node_namer(&graph), graph.encode());
    let network = builder.parse(&onnx, namer)?;
    tell(Progress::step(doing));
    let (seed_key, timing_cache) = read_timing_cache(job);
    let built = network.build(&BuildOptions {
        fp16: job.recipe != Recipe::Fp32,
        keep_fp32: if let Recipe::Mixed(tensors) = &job.recipe { tensors } else { &[] },
        workspace_bytes: (job.workspace_mb as usize) << 20,
        timing_cache: &timing_cache,
    })?;
    if let Err(error) = store::seal(&job.timing_cache, &seed_key, &built.timing_cache) {
        tell(Progress::Warning(format!("the timing cache was not saved, so the next build will be as slow: {error}")));
    }
    store::seal(&job.plan, &(), &built.plan).map_err(|error| {
        failure!("cannot write {}: {error}. Free some space there, or change `state_dir`", job.plan.display())
    })?;
    Ok(built.pinned_layers)
}

/// The stored cache if it grew from the configured seed, else the seed; and the seed's checksum.
fn read_timing_cache(job: &BuildJob) -> (String, Vec<u8>) {
    let seed = job.timing_seed.as_ref().and_then(|path| {
        let bytes = store::unseal::<String>(path).map(|(_, body)| body).or_else(|_| store::read(path, 256 << 20));
        bytes
            .map_err(|error| {
                tell(Progress::Warning(format!("the timing cache {} is not used: {error}", path.display())))
            })
            .ok()
    });
    let own = store::unseal::<String>(&job.timing_cache).ok();
    match seed.map(|seed| (store::sha256_hex(&seed), seed)) {
        Some(seed) => own.filter(|own| own.0 == seed.0).unwrap_or(seed),
        None => own.unwrap_or_default(),
    }
}

/// Passes on TensorRT's warnings, each kind once, and reads progress from the names of the layers that it times.
fn listener(graph: &Graph, doing: String) -> impl Fn(bool, &str) + Send + use<> {
    let places: HashMap<String, usize> =
        graph.nodes().iter().zip(1..).map(|(node, place)| (node.name.clone(), place)).collect();
    let (furthest, seen) = (AtomicUsize::new(0), std::sync::Mutex::new(std::collections::HashSet::new()));
    move |warning, message| {
        if warning {
            let harmless = [
                (
                    "INT64",
                    "TensorRT narrows the model's INT64 constants to INT32. That is harmless, and never the cause of a failure",
                ),
                ("INT32", "TensorRT clamps the model's open-ended slice bounds to INT32. That is harmless"),
                (
                    "weights",
                    "TensorRT rounds some weights that FP16 cannot hold; the acceptance test shows whether that matters",
                ),
            ];
            let note = harmless.iter().find(|(word, _)| message.contains(word)).map(|(_, note)| (*note).to_owned());
            let note = note.unwrap_or_else(|| format!("TensorRT: {message}"));
            let mut seen = crate::sync::lock(&seen);
            if seen.len() < 12 && !message.starts_with("- ") && seen.insert(note.chars().take(48).collect::<String>()) {
                tell(Progress::Note(note));
            }
        } else if let Some((_, layer)) = message.split_once("Timing Runner: ").filter(|_| !message.contains("Reformat"))
        {
            let place = layer.split([' ', '(', ')', ',']).find_map(|word| places.get(word));
            if let Some(&place) = place.filter(|&&place| furthest.fetch_max(place, Ordering::Relaxed) < place) {
                tell(Progress::Step { doing: doing.clone(), fraction: Some(place as f32 / places.len() as f32) });
            }
        }
    }
}
