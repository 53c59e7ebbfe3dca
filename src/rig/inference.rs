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
    Camera, CameraState, Check, DropCause, EndReason, Fault, FaultKind, FrameSet, Message, ModelState, Timestamp,
};
use crate::error::Result;
use crate::health::DetectorPhase;
use crate::output::log_alarms;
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
    /// The rig has no model, and makes its messages without one.
    needs_no_model: bool,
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
        Self {
            context,
            pipeline,
            serving: None,
            needs_no_model: false,
            scene_memory,
            tamper_memory,
            silence: Silence::default(),
        }
    }

    /// Runs until it is asked to stop, or the recordings end. An error, such as a dead CUDA context, ends the process.
    pub fn run(mut self, shutdown: &Shutdown) -> Result<()> {
        self.recall_scene();
        let result = self.serve(shutdown);
        self.vacate(EndReason::Stopped);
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
            Command::ServeWithoutModel => {
                self.needs_no_model = true;
                lock(&self.context.achieved).detector = DetectorPhase::Serving(Timestamp::now());
            }
            Command::Arm(arming) => self.pipeline.alarms.judge.set_arming(arming),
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
        self.show_alarms();
    }

    fn show_alarms(&self) {
        let judge = &self.pipeline.alarms.judge;
        self.context.services.monitor.set_alarms(judge.arming(), judge.rules());
    }

    fn recall_scene(&mut self) {
        if let Some(size) = self.scene_memory.recall() {
            self.pipeline.fuser.recall_scene_size(size);
        }
    }

    /// Empties the zones and ends the objects' alarms once no frame has come for longer than a track lasts.
    fn notice_silence(&mut self) {
        let now = Timestamp::now();
        if self.serving.is_some() || self.needs_no_model {
            let frames = self.context.inbox.cameras().present().map(|(_, camera)| camera.frames).sum();
            self.silence.count_frames(frames, now);
        }
        if self.silence.has_outlasted(self.pipeline.fuser.max_track_age(), now) {
            self.context.sees_objects.store(false, Relaxed);
            self.vacate(EndReason::Blind);
        }
    }

    /// Its message is made from no frames, so it is not counted as evidence of health.
    fn vacate(&mut self, reason: EndReason) {
        if let Some(message) = self.pipeline.vacate(reason) {
            self.publish(Some(message), FrameSet::default());
        }
    }

    fn publish(&mut self, message: Option<Message>, set: FrameSet) {
        let services = &self.context.services;
        if let Some(message) = &message {
            log_alarms(message);
            services.monitor.count_near_misses(message);
            self.show_alarms();
        }
        let best_views = std::mem::take(&mut self.pipeline.alarms.best_views);
        services.dispatcher.publish(message, self.pipeline.report_frames(set), best_views);
    }

    fn process(&mut self, set: FrameSet) -> Result<()> {
        let mut message = match &mut self.serving {
            Some(serving) => Some(self.pipeline.process(&mut serving.detector, &serving.model, &set)?),
            None if self.needs_no_model => Some(self.pipeline.process_without_model(&set)),
            None => None,
        };
        match &mut message {
            Some(message) => {
                self.account_for(&set, message);
                self.silence.hear(&set, Timestamp::now());
            }
            None => {
                self.notice_silence();
                message = self.pipeline.await_model(&set);
                for (camera, _) in set.present().filter(|(_, slot)| !slot.reused) {
                    self.context.services.monitor.count_drop(camera, DropCause::NoModel);
                }
            }
        }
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
