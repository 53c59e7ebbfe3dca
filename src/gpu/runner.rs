//! One network run from pixels to candidates, as one CUDA graph on a stream of its own.

use std::collections::VecDeque;
use std::sync::{Arc, Once};
use std::time::Duration;

use super::bindings::Bindings;
use super::cuda::{DeviceMemory, Event, Graph, Pinned, Stream};
use super::format::EngineTensor;
#[cfg(test)]
use super::format::Format;
use super::params::{Counters, Header};
use super::staging::Packing;
use super::tensorrt::{Context, Engine};
use super::{Gpu, Kernels};
use crate::domain::{GpuMemory, StageTimes, Tensor, Timestamp};
use crate::error::{Error, Result, failure};
use crate::netspec::{Candidate, IoSpec, SampledImages};

/// The most packings that are remembered. Each is a few kilobytes, and takes tens of microseconds to work out.
const MAX_PACKINGS: usize = 16;

/// The upload buffers, and the graph that has their addresses in it.
///
/// The graph knows nothing of the images: their formats, sizes and regions are all in the header. So one graph serves
/// any run that fits the buffers.
struct Staging {
    /// Absent if the engine cannot be captured; the same work is then enqueued call by call.
    graph: Option<Graph>,
    host: Pinned,
    /// A copy of `host`. With mapped memory, only the part before the pixels is copied.
    device: DeviceMemory,
    device_length: usize,
}

/// The instants of a run, on the GPU's own clock.
struct Timers {
    started: Event,
    preprocessed: Event,
    inferred: Event,
    filtered: Event,
}

impl Timers {
    fn read(&self) -> Result<StageTimes> {
        Ok(StageTimes {
            preprocess: self.preprocessed.since(&self.started)?,
            inference: self.inferred.since(&self.preprocessed)?,
            postprocess: self.filtered.since(&self.inferred)?,
        })
    }
}

/// Whether work that is put on the stream runs, or is recorded into a graph.
#[derive(Clone, Copy)]
enum Enqueue {
    Directly,
    IntoGraph,
}

/// Runs one engine, one run at a time. Several runners overlap on the GPU.
pub struct GpuRunner {
    staging: Option<Staging>,
    /// The oldest comes first.
    packings: VecDeque<Packing>,
    /// Absent only in tests of the kernels alone.
    context: Option<Context>,
    kernels: Arc<Kernels>,
    /// Whether the kernel reads the pixels where the host wrote them.
    mapped: bool,
    bindings: Bindings,
    /// The counters, then either candidates, which the kernel writes here directly, or the whole outputs.
    results: Pinned,
    timers: Timers,
    /// Lets the host sleep until the run has ended.
    done: Event,
    stream: Stream,
    /// Whether the GPU may still be using this runner's memory.
    running: bool,
    /// How long the host took to pack the last run.
    packing_time: Duration,
    /// When the last run was handed to the GPU.
    launched: Timestamp,
}

impl GpuRunner {
    pub fn new(engine: &Arc<Engine>, kernels: &Arc<Kernels>, spec: &IoSpec, memory: GpuMemory) -> Result<Self> {
        let mut runner = Self::allocate(&engine.tensors, kernels, spec, memory)?;
        let mut context = engine.context()?;
        // SAFETY: the runner keeps both, and waits for its stream before it drops either.
        unsafe { runner.bindings.attach(&mut context) }?;
        runner.context = Some(context);
        // TensorRT finishes setting itself up in its first run, which must not be the captured one.
        runner.infer()?;
        runner.stream.synchronise()?;
        Ok(runner)
    }

    fn allocate(tensors: &[EngineTensor], kernels: &Arc<Kernels>, spec: &IoSpec, memory: GpuMemory) -> Result<Self> {
        let gpu: &'static Gpu = kernels.gpu;
        let stream = Stream::new(gpu)?;
        let bindings = Bindings::new(tensors, spec, &stream)?;
        Ok(Self {
            staging: None,
            packings: VecDeque::new(),
            context: None,
            kernels: kernels.clone(),
            mapped: match memory {
                GpuMemory::Auto => gpu.integrated,
                GpuMemory::Mapped => true,
                GpuMemory::Copied => false,
            },
            results: Pinned::new(gpu, size_of::<Counters>() + bindings.result_bytes())?,
            bindings,
            timers: Timers {
                started: Event::timer(gpu)?,
                preprocessed: Event::timer(gpu)?,
                inferred: Event::timer(gpu)?,
                filtered: Event::timer(gpu)?,
            },
            done: Event::signal(gpu)?,
            stream,
            running: false,
            packing_time: Duration::ZERO,
            launched: Timestamp::default(),
        })
    }

    /// Copies the images and starts the run, without waiting for it.
    pub fn launch(&mut self, images: &SampledImages, min_score: f32) -> Result<()> {
        self.kernels.gpu.bind()?;
        self.wait_until_idle()?;
        let index = self.packing_for(images);
        let packing = &self.packings[index];
        let uploaded = if self.mapped { packing.pixels_start } else { packing.length };
        let mut staging = match self.staging.take() {
            Some(staging) if staging.host.length >= packing.length && staging.device_length >= uploaded => staging,
            // The buffers only grow, so that alternating between two cameras does not make a graph each time.
            Some(small) => self.stage(small.host.length.max(packing.length), small.device_length.max(uploaded))?,
            None => self.stage(packing.length, uploaded)?,
        };
        let started = Timestamp::now();
        // SAFETY: the last run was awaited above.
        packing.pack(images, min_score, unsafe { staging.host.bytes() });
        self.launched = Timestamp::now();
        self.packing_time = self.launched.since(started);
        self.running = true;
        let launched = self.upload_and_run(&staging, uploaded);
        self.staging = Some(staging);
        launched
    }

    /// The index of the packing that suits `images`, which is made if there is none.
    fn packing_for(&mut self, images: &SampledImages) -> usize {
        if let Some(index) = self.packings.iter().position(|packing| packing.suits(images)) {
            return index;
        }
        if self.packings.len() == MAX_PACKINGS {
            self.packings.pop_front();
        }
        let tensor_height = self.bindings.images.iter().map(|(layout, _)| layout.size.height).max();
        self.packings.push_back(Packing::new(images, tensor_height.unwrap_or(0)));
        self.packings.len() - 1
    }

    /// Allocates the upload buffers and records the graph, which takes the time of many runs.
    fn stage(&self, host_length: usize, device_length: usize) -> Result<Staging> {
        let gpu = self.kernels.gpu;
        let host = Pinned::new(gpu, host_length)?;
        let device = DeviceMemory::new(gpu, device_length)?;
        let mut staging = Staging { graph: None, host, device, device_length };
        match self.stream.capture(|| self.enqueue(&staging, Enqueue::IntoGraph)) {
            Ok(graph) => staging.graph = Some(graph),
            Err(error) => log::warn!("this engine runs without a CUDA graph, which is slower: {error}"),
        }
        Ok(staging)
    }

    /// The upload is outside the graph, because its length changes with the images.
    fn upload_and_run(&self, staging: &Staging, uploaded: usize) -> Result<()> {
        debug_assert!(uploaded >= size_of::<Header>());
        self.timers.started.record(&self.stream)?;
        // SAFETY: both buffers hold at least `uploaded` bytes, and the host leaves them alone until the run has ended.
        unsafe { self.stream.upload(staging.device.raw, staging.host.pointer(), uploaded) }?;
        match &staging.graph {
            // SAFETY: the graph names only memory of this runner and of `staging`, and nothing frees either without
            // waiting for the stream.
            Some(graph) => unsafe { graph.launch(&self.stream) }?,
            None => self.enqueue(staging, Enqueue::Directly)?,
        }
        self.done.record(&self.stream)
    }

    /// Puts everything that follows the upload on the stream.
    fn enqueue(&self, staging: &Staging, how: Enqueue) -> Result<()> {
        let record = |timer: &Event| match how {
            Enqueue::Directly => timer.record(&self.stream),
            Enqueue::IntoGraph => timer.record_in_graph(&self.stream),
        };
        let header = staging.device.raw;
        let pixels = if self.mapped { staging.host.device } else { staging.device.raw };
        for (layout, tensor) in &self.bindings.images {
            // SAFETY: `launch` packs the images before each run, and every input layout fits its tensor.
            unsafe { self.kernels.preprocess(&self.stream, layout, header, pixels, tensor) }?;
        }
        record(&self.timers.preprocessed)?;
        self.infer()?;
        record(&self.timers.inferred)?;
        if self.bindings.layouts.is_empty() {
            self.enqueue_download()?;
        } else {
            self.enqueue_filter(staging)?;
        }
        record(&self.timers.filtered)
    }

    fn infer(&self) -> Result<()> {
        let Some(context) = &self.context else { return Ok(()) };
        // SAFETY: `new` gave every tensor an address that lives as long as the context.
        unsafe { context.enqueue(&self.stream) }
    }

    fn enqueue_filter(&self, staging: &Staging) -> Result<()> {
        let header = staging.device.raw;
        let candidates = self.results.device + size_of::<Counters>() as u64;
        for (index, layout) in (0..).zip(&self.bindings.layouts) {
            // SAFETY: every output layout fits its tensors, and `results` has room for all their rows.
            unsafe { self.kernels.filter(&self.stream, index, layout, &self.bindings.outputs, header, candidates) }?;
        }
        // SAFETY: the header and `results` both start with the counters. The host waits for the run before it reads.
        unsafe { self.stream.download(self.results.pointer(), header, size_of::<Counters>()) }
    }

    fn enqueue_download(&self) -> Result<()> {
        let mut offset = size_of::<Counters>();
        for tensor in &self.bindings.outputs {
            let bytes = tensor.form.bytes();
            // SAFETY: `results` has room for all the outputs. The host waits for the run before it reads.
            unsafe { self.stream.download(self.results.pointer().add(offset), tensor.memory.raw, bytes) }?;
            offset += bytes;
        }
        Ok(())
    }

    fn wait_until_idle(&mut self) -> Result<()> {
        if self.running {
            self.stream.synchronise()?;
            self.running = false;
        }
        Ok(())
    }

    /// Sleeps until the run has ended. The times come from CUDA events; packing on the host counts as preprocessing.
    pub fn wait(&mut self) -> Result<StageTimes> {
        self.done.wait()?;
        self.wait_until_idle()?;
        let times = self.timers.read().unwrap_or_else(|error| host_times(self.launched, &error));
        Ok(StageTimes { preprocess: self.packing_time + times.preprocess, ..times })
    }

    /// Appends the last run's candidates, in no order. Returns the number of predictions that were not finite.
    pub fn append_candidates(&mut self, candidates: &mut Vec<Candidate>) -> Result<u32> {
        self.wait_until_idle()?;
        // SAFETY: no run is in flight, and none can start while this borrow lasts.
        let results = unsafe { self.results.bytes() };
        let (counters, rest) = results.split_at(size_of::<Counters>());
        let counters: Counters = bytemuck::pod_read_unaligned(counters);
        let Some(found) = rest.get(..counters.candidates as usize * size_of::<Candidate>()) else {
            return Err(failure!("the GPU reported {} candidates", counters.candidates));
        };
        candidates.extend_from_slice(bytemuck::cast_slice(found));
        Ok(counters.not_finite)
    }

    /// The last run's outputs, whole.
    pub fn outputs(&mut self) -> Result<Vec<Tensor>> {
        if !self.bindings.layouts.is_empty() {
            return self.bindings.outputs.iter().map(|tensor| tensor.read(&self.stream)).collect();
        }
        self.wait_until_idle()?;
        // SAFETY: no run is in flight, and none can start while this borrow lasts.
        let results = unsafe { self.results.bytes() };
        let mut offset = size_of::<Counters>();
        let mut outputs = Vec::new();
        for tensor in &self.bindings.outputs {
            let bytes = &results[offset..][..tensor.form.bytes()];
            outputs.push(tensor.form.decode(bytes));
            offset += bytes.len();
        }
        Ok(outputs)
    }

    /// Times `runs` runs of the engine alone, each as a CUDA graph with the quickest wait.
    pub fn time_engine_as_graph(&mut self, runs: usize) -> Result<Vec<Duration>> {
        self.kernels.gpu.bind()?;
        self.wait_until_idle()?;
        let graph = self.stream.capture(|| self.infer())?;
        // SAFETY: the graph names only this runner's memory, and each run is awaited before the next.
        self.time_runs(runs, || unsafe { graph.launch(&self.stream) })
    }

    /// Times `runs` runs of the engine alone, each by a plain `enqueueV3`.
    pub fn time_engine_enqueued(&mut self, runs: usize) -> Result<Vec<Duration>> {
        self.kernels.gpu.bind()?;
        self.wait_until_idle()?;
        self.time_runs(runs, || self.infer())
    }

    fn time_runs(&self, runs: usize, start: impl Fn() -> Result<()>) -> Result<Vec<Duration>> {
        let mut times = Vec::with_capacity(runs);
        for _ in 0..runs {
            let started = Timestamp::now();
            start()?;
            self.stream.synchronise()?;
            times.push(started.elapsed());
        }
        Ok(times)
    }
}

impl Drop for GpuRunner {
    fn drop(&mut self) {
        // An error means that the context is dead, and then nothing is running either.
        let _ = self.stream.synchronise();
    }
}

/// Stands in for times that the GPU does not give: the whole run, by the host's clock, counts as inference.
fn host_times(launched: Timestamp, cause: &Error) -> StageTimes {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| log::warn!("{cause}. Detection goes on, and all of the GPU's time is shown as inference"));
    StageTimes { inference: launched.elapsed(), ..StageTimes::default() }
}

/// For the tests of the kernels alone.
#[cfg(test)]
impl GpuRunner {
    /// A runner with no network, whose outputs hold `outputs`.
    pub fn without_network(kernels: &Arc<Kernels>, spec: &IoSpec, outputs: &[Tensor], memory: GpuMemory) -> Self {
        Self::in_format(Format::Linear, kernels, spec, outputs, memory)
    }

    /// The same, with all of its tensors stored in `format`.
    pub fn in_format(
        format: Format,
        kernels: &Arc<Kernels>,
        spec: &IoSpec,
        outputs: &[Tensor],
        memory: GpuMemory,
    ) -> Self {
        let infos = spec.inputs.iter().map(|(info, _)| info).chain(&spec.outputs);
        let tensors: Vec<EngineTensor> = infos.map(|info| EngineTensor::new(info.clone(), format).unwrap()).collect();
        let mut runner = Self::allocate(&tensors, kernels, spec, memory).unwrap();
        for (tensor, values) in runner.bindings.outputs.iter_mut().zip(outputs) {
            *tensor = super::bindings::DeviceTensor::new(&tensor.form, values, &runner.stream).unwrap();
        }
        runner
    }

    /// The first image input, as the kernel last wrote it.
    pub fn first_input(&self) -> Tensor {
        let (_, tensor) = &self.bindings.images[0];
        tensor.read(&self.stream).unwrap()
    }

    /// Tells one graph from another.
    pub fn graph_address(&self) -> usize {
        self.staging.as_ref().unwrap().graph.as_ref().unwrap().raw.addr()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a GPU"]
    fn a_run_whose_events_give_no_time_still_ends_well() {
        let kernels = Arc::new(Kernels::load(Gpu::get().unwrap()).unwrap());
        let mut runner = GpuRunner::without_network(&kernels, &IoSpec::default(), &[], GpuMemory::Copied);
        // No run has recorded the events, so the driver refuses to compare them.
        assert!(runner.timers.read().is_err());
        let times = runner.wait().unwrap();
        assert!(times.inference > Duration::ZERO);
        assert_eq!(times.postprocess, Duration::ZERO);
    }
}
