//! The build job, which runs in a worker: from an ONNX file to an untested engine file.

use std::path::Path;

use super::build_log::BuildLog;
use super::fallback::Recipe;
use super::jobs::BuildJob;
use super::progress::Progress;
use super::protocol::send_progress;
use crate::error::{Result, failure};
use crate::gpu::tensorrt::{BuildOptions, Builder, Library, PlanarInput};
use crate::model::{Description, Graph, ModelFile, Role};
use crate::store;

const MAX_TIMING_SEED_BYTES: u64 = 256 << 20;

/// Builds the engine and writes it. Returns how many layers were held in FP32.
pub fn build_engine(job: &BuildJob) -> Result<usize> {
    let library = Library::get()?;
    let doing = format!("building the {} engine", job.recipe.name());

    send_progress(Progress::step("parsing the model"));
    let graph = read_graph(job)?;
    let log = BuildLog::new(doing.clone());
    let builder = Builder::new(library, log.listener())?;
    let node_name = node_namer(&graph);
    let onnx = graph.encode();
    let network = builder.parse(&onnx, node_name)?;

    send_progress(Progress::step(doing));
    let timing_cache = TimingCache::for_job(job);
    let keep_fp32: &[String] = match &job.recipe {
        Recipe::Mixed(tensors) => tensors,
        Recipe::Fp16 | Recipe::Fp32 => &[],
    };
    let pictures = planar_inputs(&job.description);
    let options = BuildOptions {
        fp16: job.recipe != Recipe::Fp32,
        keep_fp32,
        tailored: job.description.tailored_from.map(|_| &pictures[..]),
        workspace_bytes: (job.workspace_mb as usize) << 20,
        timing_cache: &timing_cache.bytes,
    };
    let built = network.build(&options).map_err(|error| log.explain(error))?;

    if !job.forget_timings
        && let Err(error) = store::seal(&job.timing_cache, &timing_cache.seed_sha256, &built.timing_cache)
    {
        let warning = format!("the timing cache was not saved, so the next build will be as slow: {error}");
        send_progress(Progress::Warning(warning));
    }
    store::seal(&job.engine, &(), &built.serialised).map_err(|error| {
        failure!("cannot write {}: {error}. Free some space there, or change `state_dir`", job.engine.display())
    })?;
    Ok(built.pinned_layers)
}

/// The graph to give to TensorRT. The file is dropped here, to leave its memory to the builder.
fn read_graph(job: &BuildJob) -> Result<Graph> {
    let graph = ModelFile::read_as(&job.model, &job.description)?.graph_as(&job.description);
    match job.recipe {
        Recipe::Fp16 => Ok(graph),
        Recipe::Mixed(_) | Recipe::Fp32 => Ok(graph.widened()),
    }
}

fn planar_inputs(description: &Description) -> Vec<PlanarInput> {
    let mut pictures = Vec::new();
    for input in description.inputs.iter().filter(|input| input.tensor.data_type.is_float()) {
        if let (Role::Picture { interleaved: false, .. }, &[1, channels, _, _]) = (&input.role, &input.tensor.shape[..])
        {
            pictures.push(PlanarInput { name: input.tensor.name.clone(), channels });
        }
    }
    pictures
}

/// Turns the index of a node, which is all that the parser's errors give, into words.
pub fn node_namer(graph: &Graph) -> impl Fn(usize) -> Option<String> + use<> {
    let mut names = Vec::new();
    for node in graph.nodes() {
        names.push(format!("node `{}` ({})", node.name, node.op_type));
    }
    move |index| names.get(index).cloned()
}

/// TensorRT's measurements of its kernels, which make later builds faster.
#[derive(Default)]
struct TimingCache {
    /// The checksum of the seed that this cache grew from, or empty. It is the header of the stored file.
    seed_sha256: String,
    bytes: Vec<u8>,
}

impl TimingCache {
    /// The stored cache, unless a seed is configured that it did not grow from; then that seed.
    fn for_job(job: &BuildJob) -> Self {
        let seed = job.timing_seed.as_deref().and_then(Self::read_seed);
        let stored = Self::read_stored(&job.timing_cache).ok();
        let Some(seed) = seed else {
            return stored.unwrap_or_default();
        };
        match stored {
            Some(stored) if stored.seed_sha256 == seed.seed_sha256 => stored,
            _ => seed,
        }
    }

    fn read_stored(path: &Path) -> std::io::Result<Self> {
        let (seed_sha256, bytes) = store::unseal(path)?;
        Ok(Self { seed_sha256, bytes })
    }

    /// A seed is either another pitviper's stored cache, or TensorRT's bare bytes.
    fn read_seed(path: &Path) -> Option<Self> {
        let read = match Self::read_stored(path) {
            Ok(stored) => Ok(stored.bytes),
            Err(_) => store::read(path, MAX_TIMING_SEED_BYTES),
        };
        match read {
            Ok(bytes) => Some(Self { seed_sha256: store::sha256_hex(&bytes), bytes }),
            Err(error) => {
                let warning = format!("the timing cache {} is not used: {error}", path.display());
                send_progress(Progress::Warning(warning));
                None
            }
        }
    }
}
