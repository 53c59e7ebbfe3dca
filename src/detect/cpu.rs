//! Runs a network on the CPU. Each runner has a thread, so that the two cameras use two cores.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use super::filter::{borrowed, filter};
use super::runner::{Finished, Launch, Runner};
use crate::domain::{StageTimes, Tensor, Timestamp};
use crate::error::{Error, Result, bad_input, failure};
use crate::imaging::input_tensors;
use crate::model::Reference;
use crate::netspec::{Candidate, IoSpec, SampledImages};

/// The outputs of a run, before they are filtered.
struct Inferred {
    outputs: Vec<Tensor>,
    times: StageTimes,
}

/// The handle of a thread that preprocesses and infers. The thread ends when this is dropped.
pub struct CpuRunner {
    reference: Reference,
    spec: IoSpec,
    requests: SyncSender<SampledImages>,
    replies: Receiver<Result<Inferred>>,
    min_score: f32,
    /// Of the last run.
    outputs: Vec<Tensor>,
}

impl CpuRunner {
    pub fn new(reference: Reference, spec: IoSpec) -> Result<Self> {
        let (requests, request_queue) = sync_channel(1);
        let (reply_queue, replies) = sync_channel(1);
        let thread_reference = reference.clone();
        let thread_spec = spec.clone();
        crate::sync::spawn("cpu-inference", move || {
            for images in request_queue {
                if reply_queue.send(infer(&thread_reference, &thread_spec, images)).is_err() {
                    break;
                }
            }
        })?;
        Ok(Self { reference, spec, requests, replies, min_score: 0.0, outputs: Vec::new() })
    }
}

fn infer(reference: &Reference, spec: &IoSpec, images: SampledImages) -> Result<Inferred> {
    let started = Timestamp::now();
    let inputs = input_tensors(spec, &images);
    // The images hold the cameras' buffers.
    drop(images);
    let preprocessed = Timestamp::now();
    let mut outputs = Vec::new();
    for ((shape, values), expected) in reference.run(&inputs)?.into_iter().zip(&spec.outputs) {
        if shape != expected.shape {
            return Err(bad_input!(
                "the shape of the output {expected} changes with the picture; export without post-processing"
            ));
        }
        outputs.push(values);
    }
    let times = StageTimes {
        preprocess: preprocessed.since(started),
        inference: preprocessed.elapsed(),
        postprocess: Duration::ZERO,
    };
    Ok(Inferred { outputs, times })
}

fn thread_stopped() -> Error {
    failure!("the CPU inference thread has stopped")
}

impl Runner for CpuRunner {
    fn start(&mut self, images: &SampledImages, min_score: f32) -> Result<()> {
        self.min_score = min_score;
        self.outputs = Vec::new();
        self.requests.send(images.clone()).map_err(|_| thread_stopped())
    }

    fn finish(&mut self, candidates: &mut Vec<Candidate>) -> Result<Finished> {
        let Inferred { outputs, mut times } = self.replies.recv().map_err(|_| thread_stopped())??;
        let started = Timestamp::now();
        let not_finite = filter(&self.spec.layouts, &borrowed(&outputs), self.min_score, candidates);
        times.postprocess = started.elapsed();
        self.outputs = outputs;
        Ok(Finished { times, not_finite })
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>> {
        Ok(self.outputs.clone())
    }

    fn time_bare(&mut self, runs: usize, _: Launch) -> Result<Vec<Duration>> {
        let inputs = input_tensors(&self.spec, &[None, None]);
        let mut times = Vec::with_capacity(runs);
        for _ in 0..runs {
            let started = Timestamp::now();
            self.reference.run(&inputs)?;
            times.push(started.elapsed());
        }
        Ok(times)
    }
}
