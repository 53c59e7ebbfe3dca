//! The CPU back end. Each runner has a thread, so that the two cameras use two cores.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use super::runner::Runner;
use super::{filter::filter, input_tensors};
use crate::domain::{Image, StageTimes, Tensor};
use crate::error::{Error, Result, bad_input, failure};
use crate::gpu::{Candidate, Source, Sources, View, Wiring};
use crate::model::{Description, Reference};

type Pictures = [Option<(Image, View)>; 2];

#[derive(Clone)]
struct Job {
    reference: Reference,
    description: Arc<Description>,
    wiring: Wiring,
}

impl Job {
    fn inputs(&self, sources: &Sources) -> Vec<Tensor> {
        input_tensors(&self.wiring, self.description.inputs.iter().map(|input| &input.tensor), sources)
    }

    fn run(&self, pictures: Pictures) -> Result<(Vec<Tensor>, StageTimes)> {
        let started = Instant::now();
        let inputs = self.inputs(
            &pictures.each_ref().map(|picture| picture.as_ref().map(|(image, view)| Source { image, view: *view })),
        );
        drop(pictures);
        let preprocess = started.elapsed();
        let outputs = self.reference.run(&inputs)?;
        if let Some((_, expected)) =
            outputs.iter().zip(&self.wiring.outputs).find(|((shape, _), expected)| *shape != expected.shape)
        {
            return Err(bad_input!(
                "the shape of the output {expected} changes with the picture; export without post-processing"
            ));
        }
        let times = StageTimes { preprocess, inference: started.elapsed() - preprocess, postprocess: Duration::ZERO };
        Ok((outputs.into_iter().map(|(_, values)| values).collect(), times))
    }
}

pub struct CpuRunner {
    job: Job,
    requests: SyncSender<Pictures>,
    replies: Receiver<Result<(Vec<Tensor>, StageTimes)>>,
    min_score: f32,
    outputs: Vec<Tensor>,
}

fn stopped<T>(_: T) -> Error {
    failure!("the CPU inference thread has stopped")
}

impl CpuRunner {
    pub fn new(reference: Reference, description: Arc<Description>, wiring: Wiring) -> Result<Self> {
        let job = Job { reference, description, wiring };
        let ((requests, queue), (answers, replies), own) = (sync_channel(1), sync_channel(1), job.clone());
        let work = move || _ = queue.iter().try_for_each(|pictures| answers.send(own.run(pictures)));
        crate::thread::spawn("cpu-inference", work)?;
        Ok(Self { job, requests, replies, min_score: 0.0, outputs: Vec::new() })
    }
}

impl Runner for CpuRunner {
    fn start(&mut self, sources: &Sources, min_score: f32) -> Result<()> {
        (self.min_score, self.outputs) = (min_score, Vec::new());
        self.requests
            .send(sources.map(|source| source.map(|source| (source.image.clone(), source.view))))
            .map_err(stopped)
    }

    fn finish(&mut self, candidates: &mut Vec<Candidate>) -> Result<(StageTimes, u32)> {
        let (outputs, times) = self.replies.recv().map_err(stopped)??;
        let started = Instant::now();
        let not_finite = filter(&self.job.wiring.tables, &outputs, self.min_score, candidates);
        self.outputs = outputs;
        Ok((StageTimes { postprocess: started.elapsed(), ..times }, not_finite))
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>> {
        Ok(self.outputs.clone())
    }

    fn time_bare(&mut self, runs: usize, _: bool) -> Result<Vec<Duration>> {
        let inputs = self.job.inputs(&[None, None]);
        let run = |_| {
            let started = Instant::now();
            self.job.reference.run(&inputs).map(|_| started.elapsed())
        };
        (0..runs).map(run).collect()
    }
}
