//! One network run from pixels to candidates, as one CUDA graph on a stream of its own. Lanes overlap on the GPU.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::bindings::Bindings;
use super::cuda::{DeviceMemory, Event, Graph, Pinned, Stream};
use super::params::{Candidate, Sources, Wiring};
use super::rows::Rows;
use super::staging::Layout;
use super::tensorrt::{Context, Engine};
use super::{Gpu, Kernels, Tuning};
use crate::domain::{DataType, StageTimes, Tensor, TensorInfo};
use crate::error::{Result, failure, lock};

/// The results start with the header's two counters.
const COUNTERS: usize = 8;
/// One lane may be shown either camera or both, by turns, and making a graph takes the time of many runs.
const MAX_SHAPES: usize = 3;

/// The buffers and the graph for pictures of one shape.
struct Staged {
    layout: Layout,
    /// Absent if the engine cannot be captured; the same work is then enqueued call by call.
    graph: Option<Graph>,
    host: Pinned,
    device: DeviceMemory,
}

pub struct Lane {
    /// The last one used comes last.
    staged: Vec<Staged>,
    /// Absent only in tests of the kernels alone.
    context: Option<Context>,
    kernels: Arc<Kernels>,
    tuning: Arc<Tuning>,
    bindings: Bindings,
    /// The counters, then either candidates, which the kernel writes here directly, or the whole outputs.
    results: Pinned,
    marks: [Event; 4],
    done: Event,
    stream: Stream,
    running: bool,
    packing: Duration,
    /// See [`Tuning::hurries`].
    hurried: bool,
}

impl Lane {
    pub fn new(engine: &Arc<Engine>, kernels: &Arc<Kernels>, wiring: &Wiring, tuning: &Arc<Tuning>) -> Result<Self> {
        let mut lane = Self::bind(Some(engine.context()?), &engine.tensors, kernels, wiring, tuning)?;
        // TensorRT finishes setting itself up in its first run, which must not be the captured one.
        lane.infer()?;
        lane.stream.synchronise()?;
        lane.running = false;
        Ok(lane)
    }

    /// A lane with no network, whose outputs hold `outputs`.
    #[cfg(test)]
    pub fn without_network(
        kernels: &Arc<Kernels>,
        tensors: &[TensorInfo],
        wiring: &Wiring,
        outputs: &[Tensor],
        tuning: &Arc<Tuning>,
    ) -> Result<Self> {
        let mut lane = Self::bind(None, tensors, kernels, wiring, tuning)?;
        for (bound, values) in lane.bindings.outputs.iter_mut().zip(outputs) {
            assert_eq!(values.len(), bound.info.elements());
            bound.memory = DeviceMemory::holding(&lane.stream, &bound.info.data_type.encode(values))?;
        }
        Ok(lane)
    }

    fn bind(
        mut context: Option<Context>,
        tensors: &[TensorInfo],
        kernels: &Arc<Kernels>,
        wiring: &Wiring,
        tuning: &Arc<Tuning>,
    ) -> Result<Self> {
        let gpu: &'static Gpu = kernels.gpu;
        let stream = Stream::new(gpu)?;
        // SAFETY: the lane keeps both, and on an error neither.
        let bindings = unsafe { Bindings::new(context.as_mut(), tensors, wiring, &stream) }?;
        Ok(Self {
            staged: Vec::new(),
            context,
            kernels: kernels.clone(),
            tuning: tuning.clone(),
            results: Pinned::new(gpu, COUNTERS + bindings.result_bytes())?,
            bindings,
            marks: [Event::timer(gpu)?, Event::timer(gpu)?, Event::timer(gpu)?, Event::timer(gpu)?],
            done: Event::signal(gpu)?,
            stream,
            running: false,
            packing: Duration::ZERO,
            hurried: tuning.hurries(gpu, Duration::MAX),
        })
    }

    /// Copies the pictures and starts the run, without waiting for it.
    pub fn launch(&mut self, sources: &Sources, min_score: f32) -> Result<()> {
        self.kernels.gpu.bind()?;
        self.settle()?;
        let mut staged = match self.staged.iter().position(|staged| staged.layout.suits(sources)) {
            Some(index) => self.staged.remove(index),
            None => {
                self.staged.drain(..self.staged.len().saturating_sub(MAX_SHAPES - 1));
                self.stage(sources)?
            }
        };
        let started = Instant::now();
        // SAFETY: the last run was awaited above.
        let pieces = staged.layout.pack(sources, min_score, unsafe { staged.host.bytes() });
        self.copy(pieces);
        self.packing = started.elapsed();
        self.running = true;
        let launched = match &staged.graph {
            // SAFETY: the graph names only memory of this lane and of `staged`, and both outlive the run: nothing
            // frees them without `settle`.
            Some(graph) => unsafe { graph.launch(&self.stream) },
            None => self.enqueue(&staged, false),
        };
        self.staged.push(staged);
        launched?;
        if self.hurried { Ok(()) } else { self.done.record(&self.stream, false) }
    }

    fn copy<'a>(&self, pieces: impl Iterator<Item = Rows<'a>> + Send) {
        if self.hurried {
            let pieces = Mutex::new(pieces);
            self.tuning.with_crew(&|| std::iter::from_fn(|| lock(&pieces).next()).for_each(Rows::copy));
        } else {
            pieces.for_each(Rows::copy);
        }
    }

    fn stage(&self, sources: &Sources) -> Result<Staged> {
        let gpu = self.kernels.gpu;
        let layout =
            Layout::new(sources, self.bindings.pictures.iter().map(|(fill, _)| fill.height).max().unwrap_or(0));
        let (host, device) = (Pinned::new(gpu, layout.length)?, DeviceMemory::new(gpu, self.uploaded(&layout))?);
        let mut staged = Staged { layout, graph: None, host, device };
        match self.stream.capture(|| self.enqueue(&staged, true)) {
            Ok(graph) => staged.graph = Some(graph),
            Err(error) => log::warn!("this engine runs without a CUDA graph, which is slower: {error}"),
        }
        Ok(staged)
    }

    fn uploaded(&self, layout: &Layout) -> usize {
        if self.tuning.maps(self.kernels.gpu) { layout.pixels_start } else { layout.length }
    }

    fn enqueue(&self, staged: &Staged, capturing: bool) -> Result<()> {
        let (stream, header) = (&self.stream, staged.device.raw);
        let base = if self.tuning.maps(self.kernels.gpu) { staged.host.device } else { header };
        let pixels = base + staged.layout.pixels_start as u64;
        let mark = |index: usize| self.marks[index].record(stream, capturing);
        let typed = |index: u32| {
            let bound = &self.bindings.outputs[index as usize];
            (bound.memory.raw, bound.info.data_type)
        };
        // SAFETY: `stage` sized both upload buffers for the layout that `launch` packs. Every fill and table fits its
        // tensors, and `bind` sized `results` for them. The host touches none of it until `settle`.
        unsafe {
            mark(0)?;
            stream.upload(header, staged.host.pointer(), self.uploaded(&staged.layout))?;
            for (fill, bound) in &self.bindings.pictures {
                self.kernels.preprocess(stream, fill, [header, pixels, bound.memory.raw])?;
            }
            mark(1)?;
            self.infer()?;
            mark(2)?;
            for (index, table) in (0..).zip(&self.bindings.tables) {
                let tensors = [typed(table.scores.tensor), typed(table.boxes.tensor)];
                self.kernels.filter(
                    stream,
                    (index, table),
                    tensors,
                    [header, self.results.device + COUNTERS as u64],
                )?;
            }
            if self.bindings.tables.is_empty() {
                let mut to = self.results.pointer().add(COUNTERS);
                for bound in &self.bindings.outputs {
                    stream.download(to, bound.memory.raw, bound.info.bytes())?;
                    to = to.add(bound.info.bytes());
                }
            } else {
                stream.download(self.results.pointer(), header, COUNTERS)?;
            }
            mark(3)
        }
    }

    fn infer(&self) -> Result<()> {
        // SAFETY: `bind` gave every tensor an address that lives as long as the context.
        self.context.as_ref().map_or(Ok(()), |context| unsafe { context.enqueue(&self.stream) })
    }

    fn settle(&mut self) -> Result<()> {
        if self.running {
            self.stream.synchronise()?;
            self.running = false;
        }
        Ok(())
    }

    /// Waits for the run's end. The times come from CUDA events; packing on the host counts as preprocessing.
    pub fn wait(&mut self) -> Result<StageTimes> {
        if !self.hurried {
            self.done.wait()?;
        }
        self.settle()?;
        let [start, filled, inferred, end] = &self.marks;
        let (preprocess, inference, postprocess) =
            (filled.since(start)?, inferred.since(filled)?, end.since(inferred)?);
        self.hurried = self.tuning.hurries(self.kernels.gpu, preprocess + inference + postprocess);
        Ok(StageTimes { preprocess: self.packing + preprocess, inference, postprocess })
    }

    fn results(&mut self) -> Result<&[u8]> {
        self.settle()?;
        // SAFETY: no run is in flight, and starting one needs the borrow that this slice holds.
        Ok(unsafe { self.results.bytes() })
    }

    /// The last run's candidates, in no order, and the number of rows whose scores were not finite.
    pub fn candidates(&mut self) -> Result<(&[Candidate], u32)> {
        let (counters, rest) = self.results()?.split_at(COUNTERS);
        let [count, not_finite]: [u32; 2] = bytemuck::pod_read_unaligned(counters);
        let bytes = rest.get(..count as usize * size_of::<Candidate>());
        Ok((bytemuck::cast_slice(bytes.ok_or_else(|| failure!("the GPU reported {count} candidates"))?), not_finite))
    }

    /// The last run's outputs, whole.
    pub fn outputs(&mut self) -> Result<Vec<Tensor>> {
        if !self.bindings.tables.is_empty() {
            return self.bindings.outputs.iter().map(|bound| bound.read(&self.stream)).collect();
        }
        let kinds: Vec<_> =
            self.bindings.outputs.iter().map(|bound| (bound.info.data_type, bound.info.bytes())).collect();
        let mut rest = &self.results()?[COUNTERS..];
        let split =
            |(data_type, bytes): (DataType, usize)| data_type.decode(rest.split_off(..bytes).unwrap_or_default());
        Ok(kinds.into_iter().map(split).collect())
    }

    /// The picture inputs as the kernel last wrote them.
    #[cfg(test)]
    pub fn inputs(&self) -> Result<Vec<Tensor>> {
        self.bindings.pictures.iter().map(|(_, bound)| bound.read(&self.stream)).collect()
    }

    /// The addresses of the upload buffers, the last one used last.
    #[cfg(test)]
    pub fn buffers(&self) -> Vec<u64> {
        self.staged.iter().map(|staged| staged.host.device).collect()
    }

    /// Times `runs` runs of the engine alone, each as a CUDA graph with the quickest wait, or by a plain `enqueueV3`.
    pub fn time_bare_engine(&mut self, runs: usize, as_graph: bool) -> Result<Vec<Duration>> {
        self.kernels.gpu.bind()?;
        self.settle()?;
        let graph = as_graph.then(|| self.stream.capture(|| self.infer())).transpose()?;
        let run = |_| {
            let started = Instant::now();
            match &graph {
                // SAFETY: the graph names only this lane's memory, and the run is awaited on the next line.
                Some(graph) => unsafe { graph.launch(&self.stream) },
                None => self.infer(),
            }?;
            self.stream.synchronise().map(|()| started.elapsed())
        };
        (0..runs).map(run).collect()
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // An error means that the context is dead, and then nothing is running either.
        let _ = self.stream.synchronise();
    }
}
