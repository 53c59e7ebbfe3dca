//! The inference thread: takes frames from the inbox, and publishes a report for each set.

use std::sync::atomic::Ordering::Relaxed;

use super::context::Context;
use super::inbox::{Command, Next};
use super::pipeline::Pipeline;
use super::scene_memory::SceneMemory;
use super::silence::Silence;
use super::tamper_memory::TamperMemory;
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
    scene_memory: SceneMemory,
    tamper_memory: TamperMemory,
    silence: Silence,
}

impl<'a> Inference<'a> {
    pub fn new(
        context: &'a Context,
        pipeline: Pipeline,
        scene_memory: SceneMemory,
        tamper_memory: TamperMemory,
    ) -> Self {
        Self { context, pipeline, serving: None, scene_memory, tamper_memory, silence: Silence::default() }
    }

    /// Runs until it is asked to stop, or the recordings end. An error, such as a dead CUDA context, ends the process.
    pub fn run(mut self, shutdown: &Shutdown) -> Result<()> {
        self.recall_scene();
        let result = self.serve(shutdown);
        self.vacate_zones();
        self.scene_memory.close();
        self.tamper_memory.close();
        result
    }

    fn serve(&mut self, shutdown: &Shutdown) -> Result<()> {
        while !shutdown.is_requested() {
            self.context.turns.fetch_add(1, Relaxed);
            match self.context.inbox.next() {
                Next::Command(command) => self.carry_out(command),
                Next::Frames(set) => self.process(set)?,
                Next::Idle => self.notice_silence(),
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
            Command::Configure(config) => {
                self.pipeline.configure(&config);
                self.scene_memory.configure(&config);
                self.recall_scene();
            }
        }
    }

    fn recall_scene(&mut self) {
        if let Some(size) = self.scene_memory.recall() {
            self.pipeline.fuser.recall_scene_size(size);
        }
    }

    /// Empties the zones once the detector has had no frame for longer than a track lasts.
    fn notice_silence(&mut self) {
        let now = Timestamp::now();
        if self.serving.is_some() {
            let frames = self.context.inbox.cameras().present().map(|(_, camera)| camera.frames).sum();
            self.silence.count_frames(frames, now);
        }
        if self.silence.has_outlasted(self.pipeline.fuser.max_track_age(), now) {
            self.context.sees_objects.store(false, Relaxed);
            self.vacate_zones();
        }
    }

    /// Its message is made from no frames, so it is not counted as evidence of health.
    fn vacate_zones(&mut self) {
        if let Some(message) = self.pipeline.vacate_zones() {
            self.publish(Some(message), FrameSet::default());
        }
    }

    fn publish(&self, message: Option<Message>, set: FrameSet) {
        let from_infrared = self.pipeline.fuser.geometry.infrared_to_space();
        let from_scene = self.pipeline.fuser.scene_to_space();
        self.context.services.dispatcher.publish(message, ReportFrames { set, from_infrared, from_scene });
    }

    fn process(&mut self, set: FrameSet) -> Result<()> {
        let message = match &mut self.serving {
            Some(serving) => {
                let mut message = self.pipeline.process(&mut serving.detector, &serving.model, &set)?;
                self.account_for(&set, &mut message);
                self.silence.hear(&set, Timestamp::now());
                Some(message)
            }
            None => {
                self.pipeline.fuser.observe(&set);
                self.notice_silence();
                for (camera, _) in set.present().filter(|(_, slot)| !slot.reused) {
                    self.context.services.monitor.count_drop(camera, DropCause::NoModel);
                }
                None
            }
        };
        if let Some(size) = self.pipeline.fuser.learnt_scene_size() {
            self.scene_memory.remember(size);
        }
        self.tamper_memory.remember(&self.pipeline.tamper);
        self.publish(message, set);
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
