//! The daemon's main loop: signals, timers, reload, and the news from the other threads.

use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{Receiver, channel};
use tokio::time::MissedTickBehavior;

use super::heap::Heap;
use super::{control, systemd};
use crate::config::Config;
use crate::domain::{DropCause, FrameSet, Timestamp};
use crate::error::{Result, bad_input, failure};
use crate::models::{DetectorChange, FrameSource, JobNews, JobServices, ModelManager};
use crate::output::{Outputs, Style};
use crate::rig::{Command, FrameSampler, Playback, Rig, RigServices, new_run_id};
use crate::sync::Task;
use crate::telemetry::{Event, Monitor, Phase, Summary, jetson, logging};

const TICK: Duration = Duration::from_millis(500);
const SENSORS_EVERY: Duration = Duration::from_secs(5);
/// The most notices that wait for the main loop. Past it, their senders wait.
const MAX_NOTICES: usize = 16;
/// The inference thread and a model job get this long to leave CUDA in good order. A hung GPU must not delay the exit.
const GPU_PATIENCE: Duration = Duration::from_secs(4);

/// What other threads tell the main loop.
enum Notice {
    Model(JobNews),
    /// The daemon is done, for a good reason or a bad one.
    Ended(Result<()>),
}

/// Everything that the main loop owns.
struct Service {
    config: Config,
    monitor: Arc<Monitor>,
    outputs: Outputs,
    rig: Rig,
    models: ModelManager,
    notices: Receiver<Notice>,
    heap: Heap,
    /// Whether a model has served, and systemd has been told.
    ready: bool,
    /// The inference thread's count of turns, at the last tick.
    turns: u64,
    summary_logged: Timestamp,
    sensors_due: Timestamp,
}

/// Runs the daemon until it is stopped, its recordings end, or it fails.
pub fn run(config: Config, style: Style) -> Result<()> {
    let heap = Heap::limit();
    logging::name_rig(&config.name);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| failure!("cannot start: {error}"))?;
    let result = runtime.block_on(async {
        let mut service = Service::new(config, style, heap)?;
        let result = service.serve().await;
        service.shut_down();
        result
    });
    runtime.shutdown_background();
    if result.is_ok() {
        Event::Stopped.entry().info("stopped");
    }
    result
}

impl FrameSource for FrameSampler {
    fn live_frames(&self) -> Vec<FrameSet> {
        self.take()
    }

    fn recorded_frames(&self, config: &Config) -> Vec<FrameSet> {
        Playback::sample(config)
    }
}

impl Service {
    fn new(config: Config, style: Style, heap: Heap) -> Result<Self> {
        let run_id = new_run_id();
        let monitor = Arc::new(Monitor::new(&config.name, &run_id));
        let (sender, notices) = channel(MAX_NOTICES);
        let tell = move |notice: Notice| {
            // Once the main loop has ended, nobody needs to know.
            let _ = sender.blocking_send(notice);
        };

        let tell_of_stdout = tell.clone();
        let on_stdout_closed = move || tell_of_stdout(Notice::Ended(Ok(())));
        let outputs = Outputs::new(monitor.clone(), style, logging::under_systemd(), on_stdout_closed);

        let tell_of_rig = tell.clone();
        let services = RigServices {
            monitor: monitor.clone(),
            dispatcher: outputs.dispatcher.clone(),
            on_end: Box::new(move |result| tell_of_rig(Notice::Ended(result))),
        };
        let rig = Rig::start(&config, run_id, services)?;

        let models = ModelManager::new(JobServices {
            monitor: monitor.clone(),
            frames: Arc::new(rig.sampler()),
            tell: Arc::new(move |news| tell(Notice::Model(news))),
        });
        let now = Timestamp::now();
        Ok(Self {
            config,
            monitor,
            outputs,
            rig,
            models,
            notices,
            heap,
            ready: false,
            turns: 0,
            summary_logged: now,
            sensors_due: now,
        })
    }

    async fn serve(&mut self) -> Result<()> {
        let listen = |kind| signal(kind).map_err(|error| failure!("cannot listen for signals: {error}"));
        let mut terminate = listen(SignalKind::terminate())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        let mut hangup = listen(SignalKind::hangup())?;
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.start()?;
        loop {
            tokio::select! {
                _ = terminate.recv() => return Ok(()),
                _ = interrupt.recv() => return Ok(()),
                _ = hangup.recv() => self.reload(),
                _ = ticks.tick() => self.tick()?,
                Some(notice) = self.notices.recv() => match notice {
                    Notice::Ended(result) => return result,
                    Notice::Model(news) => {
                        let changes = self.models.take_news(&self.config, news)?;
                        self.change_detector(changes)?;
                    }
                },
            }
        }
    }

    fn start(&mut self) -> Result<()> {
        let version = env!("CARGO_PKG_VERSION");
        Event::Started.entry().info(format_args!("pitviper {version} starts the rig `{}`", self.config.name));
        if let Err(error) = control::serve(&self.config.path, self.monitor.clone()) {
            Event::Started.entry().warn(format_args!(
                "`pitviper status` will not reach this daemon; another may be running with the same rig file: {error}"
            ));
        }
        review(&self.config)?;
        self.outputs.configure(&self.config)?;
        self.rig.configure(&self.config)?;
        let changes = self.models.configure(&self.config)?;
        self.change_detector(changes)
    }

    fn change_detector(&mut self, changes: Vec<DetectorChange>) -> Result<()> {
        for change in changes {
            match change {
                DetectorChange::Pause => self.rig.command(Command::Pause),
                DetectorChange::MarkFailed => self.rig.command(Command::MarkFailed),
                DetectorChange::Serve { detector, model } => {
                    self.rig.command(Command::Serve { detector, model });
                    if !self.ready {
                        self.become_ready()?;
                    }
                }
            }
        }
        Ok(())
    }

    fn become_ready(&mut self) -> Result<()> {
        self.ready = true;
        self.monitor.restart_period();
        self.summary_logged = Timestamp::now();
        self.rig.play_recordings(&self.config)?;
        systemd::ready();
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        let now = Timestamp::now();
        self.notify_systemd();
        if now >= self.sensors_due {
            self.sensors_due = now + SENSORS_EVERY;
            self.heap.trim_if_grown(jetson::resident_mb());
            self.read_sensors();
        }
        // Half a tick early is nearer to the asked time than half a tick late.
        let summary_age = now.since(self.summary_logged) + TICK / 2;
        if self.ready && summary_age.as_secs_f64() >= self.config.outputs.summary_s {
            self.summary_logged = now;
            let summary = self.monitor.log_summary();
            self.monitor.report("pairing", pairing_problem(&summary), || Event::Unpaired.entry());
        }
        let changes = self.models.tick(&self.config, self.rig.sees_objects())?;
        self.change_detector(changes)
    }

    fn notify_systemd(&mut self) {
        // The watchdog is fed only while the inference thread turns, so that a hung GPU ends in a restart.
        let turns = self.rig.turns();
        if turns != self.turns {
            self.turns = turns;
            systemd::alive();
        }
        if logging::under_systemd() {
            systemd::status(&self.monitor.status().headline());
            if !self.ready {
                systemd::extend_start_timeout();
            }
        }
    }

    fn read_sensors(&self) {
        if !jetson::is_jetson() {
            return;
        }
        let sensors = jetson::Sensors::read(&jetson::root());
        let advice = "the Jetson is slowing down to cool itself; check its fan and airflow";
        let problem = sensors.throttled.then(|| advice.to_owned());
        self.monitor.report("temperature", problem, || Event::Throttled.entry());
        self.monitor.set_sensors(sensors);
    }

    fn reload(&mut self) {
        if self.ready {
            systemd::reloading();
        }
        match self.take_rig_file() {
            Ok(()) => {
                Event::Reloaded.entry().info("the rig file was reloaded");
                self.monitor.set_problem("reload", None);
            }
            Err(error) => {
                let problem = format!("the reload FAILED, and the previous settings stay: {error}");
                Event::ReloadFailed.entry().error(&problem);
                self.monitor.set_problem("reload", Some(problem));
            }
        }
        if self.ready {
            systemd::ready();
        }
    }

    fn take_rig_file(&mut self) -> Result<()> {
        let config = Config::load(&self.config.path)?;
        if config.name != self.config.name || config.state_dir != self.config.state_dir {
            return Err(bad_input!("`name` and `state_dir` cannot change while the daemon runs; restart it"));
        }
        review(&config)?;
        if let Err(error) = self.outputs.configure(&config) {
            // The old settings worked a moment ago; the first error is the one to tell.
            let _ = self.outputs.configure(&self.config);
            return Err(error);
        }
        self.rig.configure(&config)?;
        self.config = config;
        let changes = self.models.configure(&self.config)?;
        self.change_detector(changes)
    }

    fn shut_down(mut self) {
        systemd::stopping();
        self.monitor.set_phase(Phase::Stopping);
        self.notices.close();
        let gpu_users = std::iter::once(self.rig.inference()).chain(self.models.job());
        Task::stop_all(gpu_users, GPU_PATIENCE);
        if self.ready {
            self.monitor.log_summary();
        }
        self.rig.stop_cameras();
        self.outputs.close();
    }
}

/// Whether most of the slower camera's frames found no partner near enough in time.
fn pairing_problem(summary: &Summary) -> Option<String> {
    const ADVICE: &str = "both cameras stream, but their frames are too far apart in time to fuse; \
                          check `time_offset_ms` and `fusion.max_skew_ms`";
    let slowest_fps = summary.frames_per_second.values().copied().fold(f32::MAX, f32::min);
    let unpaired = summary.drops.get(&DropCause::Skew).copied().unwrap_or(0);
    (unpaired >= 10 && unpaired as f32 > slowest_fps * summary.seconds / 2.0).then(|| ADVICE.to_owned())
}

/// Refuses a pipeline that can never work, and warns of a live rig that was never calibrated.
fn review(config: &Config) -> Result<()> {
    for (camera, settings) in config.cameras().filter(|(_, settings)| settings.gstreamer.is_some()) {
        crate::capture::check_pipeline(camera, settings)
            .map_err(|error| bad_input!("`cameras.{camera}.gstreamer`: {error}"))?;
    }
    if config.calibration.is_none() && config.cameras().count() == 2 && !config.is_recorded() {
        Event::Alignment.entry().warn(
            "there is no calibration, so both cameras are taken to show the same view. \
             10 px of error cancel the gain of fusion: run `pitviper calibrate`",
        );
    }
    Ok(())
}
