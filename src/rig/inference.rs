//! The inference thread: takes frames from the inbox, and publishes a report for each set.

use std::sync::atomic::Ordering::Relaxed;

use super::context::Context;
use super::inbox::{Command, Next};
use super::pipeline::Pipeline;
use crate::detect::Detector;
use crate::domain::{
    Camera, CameraState, Check, DropCause, Fault, FaultKind, FrameSet, Message, ModelState, Timestamp,
};
use crate::error::Result;
use crate::health::DetectorPhase;
use crate::output::ReportFrames;
use crate::sync::{Shutdown, lock, spawn};
use crate::telemetry::Event;

struct Serving {
    detector: Box<Detector>,
    model: ModelState,
}

/// Everything that the inference thread owns.
pub struct Inference<'a> {
    context: &'a Context,
    pipeline: Pipeline,
    /// Absent until the first model is ready, and while a build needs its memory.
    serving: Option<Serving>,
}

impl<'a> Inference<'a> {
    pub fn new(context: &'a Context, pipeline: Pipeline) -> Self {
        Self { context, pipeline, serving: None }
    }

    /// Runs until it is asked to stop, or the recordings end. An error, such as a dead CUDA context, ends the process.
    pub fn run(mut self, shutdown: &Shutdown) -> Result<()> {
        while !shutdown.is_requested() {
            self.context.turns.fetch_add(1, Relaxed);
            match self.context.inbox.next() {
                Next::Command(command) => self.carry_out(command),
                Next::Frames(set) => self.process(set)?,
                Next::Idle => {}
                Next::Finished => break,
            }
        }
        Ok(())
    }

    fn carry_out(&mut self, command: Command) {
        match command {
            Command::Serve { detector, model } => {
                if self.serving.is_none() {
                    lock(&self.context.achieved).detector = DetectorPhase::Serving(Timestamp::now());
                }
                if let Some(retired) = self.serving.replace(Serving { detector, model }) {
                    // Freeing an engine takes many frames' time. If no thread can be had, it is freed here.
                    let _ = spawn("retire", move || drop(retired));
                }
            }
            Command::Pause => {
                self.serving = None;
                lock(&self.context.achieved).detector = DetectorPhase::Paused;
            }
            Command::MarkFailed => {
                if let Some(serving) = &mut self.serving {
                    serving.model.check = Check::Failed;
                }
            }
            Command::Configure(config) => self.pipeline.configure(&config),
        }
    }

    fn process(&mut self, set: FrameSet) -> Result<()> {
        let message = match &mut self.serving {
            Some(serving) => {
                let mut message = self.pipeline.process(&mut serving.detector, &serving.model, &set)?;
                self.account_for(&set, &mut message);
                Some(message)
            }
            None => {
                self.pipeline.fuser.geometry.observe(&set);
                for (camera, _) in set.present().filter(|(_, slot)| !slot.reused) {
                    self.context.services.monitor.count_drop(camera, DropCause::NoModel);
                }
                None
            }
        };
        let from_infrared = self.pipeline.fuser.geometry.infrared_to_space();
        self.context.services.dispatcher.publish(message, ReportFrames { set, from_infrared });
        Ok(())
    }

    /// Counts a message, for the status and as evidence of health.
    fn account_for(&mut self, set: &FrameSet, message: &mut Message) {
        let mut not_finite = false;
        for Fault { camera, .. } in message.faults.iter().filter(|fault| fault.kind == FaultKind::NotFinite) {
            not_finite = true;
            Event::NotFinite.about(*camera).error(format_args!(
                "the network gave NaN or infinity for the {camera} frame of message {}, so that frame's objects are \
                 unknown. If this goes on, set `model.engine.precision: fp32`",
                message.seq
            ));
        }
        let missing = Camera::BOTH.into_iter().find(|&camera| set[camera].is_none());
        let state_of_missing = missing.and_then(|camera| self.context.inbox.camera_state(camera));
        if let Some(camera) = missing
            && state_of_missing == Some(CameraState::Shutter)
        {
            message.faults.push(Fault { kind: FaultKind::Shutter, camera });
        }
        self.context.sees_objects.store(!message.detections.is_empty(), Relaxed);
        self.context.services.monitor.count_message(message, self.pipeline.take_over_cap());

        let mut achieved = lock(&self.context.achieved);
        achieved.messages += 1;
        // A still may simply have no partner in the other folder.
        if state_of_missing == Some(CameraState::Streaming) && !set.is_still() {
            achieved.unpaired += 1;
        }
        if not_finite {
            achieved.not_finite += 1;
        }
        achieved.last_message = Some(Timestamp::now());
        achieved.latency = message.latency_ms;
        achieved.symptoms = self.pipeline.symptoms().to_vec();
    }
}
