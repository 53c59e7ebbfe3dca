//! The daemon's main loop: signals, timers, reload, and the news from the other threads.

use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{Receiver, channel};
use tokio::time::MissedTickBehavior;

use super::arming::ArmingWatch;
use super::heap::Heap;
use super::reload::{self, ReloadRefusal};
use super::restart::{RestartBudget, restart};
use super::verdict::HealthReporter;
use super::{control, lending, systemd};
use crate::config::Config;
use crate::domain::{FrameSet, FrameSizes, Symptom, Timestamp};
use crate::error::{Error, Result, failure};
use crate::models::{DetectorChange, FrameSource, JobNews, JobServices, ModelManager};
use crate::output::{Outputs, Style};
use crate::rig::{Command, FrameSampler, Playback, Rig, RigServices, new_run_id};
use crate::sync::Task;
use crate::telemetry::{Event, Monitor, Phase, jetson, logging};

const TICK: Duration = Duration::from_millis(500);
const SENSORS_EVERY: Duration = Duration::from_secs(5);
/// The most notices that wait for the main loop. Past it, their senders wait.
const MAX_NOTICES: usize = 16;
/// The inference thread and a model job get this long to leave CUDA in good order. A hung GPU must not delay the exit.
const GPU_PATIENCE: Duration = Duration::from_secs(4);

/// What other threads tell the main loop.
enum Notice {
    Model(JobNews),
    /// The reload of that number has read and checked the rig file.
    RigFile(u64, Result<Box<Config>, ReloadRefusal>),
    /// The daemon is done, for a good reason or a bad one.
    Ended(Result<()>),
    /// Only a new process can bring a camera back.
    RestartNeeded(Error),
}

/// How the main loop ends, unless it fails.
enum Exit {
    Stop,
    Restart(Error),
}

/// Everything that the main loop owns.
struct Service {
    config: Config,
    monitor: Arc<Monitor>,
    outputs: Outputs,
    rig: Rig,
    models: ModelManager,
    health: HealthReporter,
    notices: Receiver<Notice>,
    tell: Arc<dyn Fn(Notice) + Send + Sync>,
    /// Counts the reloads. Only the last one's rig file is applied.
    reloads: u64,
    reload_check: Option<Task>,
    _arming: Task,
    heap: Heap,
    restarts: RestartBudget,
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
    logging::never_block()?;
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
    if let Exit::Restart(cause) = result? {
        return Err(restart(cause));
    }
    Event::Stopped.entry().info("stopped");
    Ok(())
}

impl FrameSource for FrameSampler {
    fn live_frames(&self) -> Vec<FrameSet> {
        self.take()
    }

    fn recorded_frames(&self, config: &Config) -> Vec<FrameSet> {
        Playback::sample(config)
    }

    fn live_sizes(&self) -> FrameSizes {
        self.sizes()
    }

    fn recorded_sizes(&self, config: &Config) -> FrameSizes {
        Playback::measure(config)
    }

    fn awaits_a_camera(&self) -> bool {
        self.is_opening()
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
        let (commander, arming_commands) = sync_channel(MAX_NOTICES);
        // Commands that come faster than they can be stored are dropped.
        let on_arming = move |arming| _ = commander.try_send(arming);
        let outputs = Outputs::new(monitor.clone(), style, logging::under_systemd(), on_stdout_closed, on_arming);

        let tell_of_rig = tell.clone();
        let tell_of_camera = tell.clone();
        let services = RigServices {
            monitor: monitor.clone(),
            dispatcher: outputs.dispatcher.clone(),
            on_end: Box::new(move |result| tell_of_rig(Notice::Ended(result))),
            on_restart_needed: Box::new(move |cause| tell_of_camera(Notice::RestartNeeded(cause))),
        };
        let rig = Rig::start(&config, run_id, services)?;
        let arming = ArmingWatch::start(config.alarms_folder(), monitor.clone(), arming_commands, rig.armer())?;

        let tell_of_model = tell.clone();
        let models = ModelManager::new(JobServices {
            monitor: monitor.clone(),
            frames: Arc::new(rig.sampler()),
            tell: Arc::new(move |news| tell_of_model(Notice::Model(news))),
        });
        let now = Timestamp::now();
        Ok(Self {
            restarts: RestartBudget::open(&config),
            config,
            health: HealthReporter::new(monitor.clone()),
            monitor,
            outputs,
            rig,
            models,
            notices,
            tell: Arc::new(tell),
            reloads: 0,
            reload_check: None,
            _arming: arming,
            heap,
            ready: false,
            turns: 0,
            summary_logged: now,
            sensors_due: now,
        })
    }

    async fn serve(&mut self) -> Result<Exit> {
        let listen = |kind| signal(kind).map_err(|error| failure!("cannot listen for signals: {error}"));
        let mut terminate = listen(SignalKind::terminate())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        let mut hangup = listen(SignalKind::hangup())?;
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.start()?;
        loop {
            tokio::select! {
                _ = terminate.recv() => return Ok(Exit::Stop),
                _ = interrupt.recv() => return Ok(Exit::Stop),
                _ = hangup.recv() => self.begin_reload(),
                _ = ticks.tick() => self.tick()?,
                Some(notice) = self.notices.recv() => match notice {
                    Notice::Ended(result) => return result.map(|()| Exit::Stop),
                    Notice::RestartNeeded(cause) => {
                        if self.restarts.spend(&cause) {
                            return Ok(Exit::Restart(cause));
                        }
                    }
                    Notice::RigFile(reload, _) if reload != self.reloads => {}
                    Notice::RigFile(_, checked) => self.finish_reload(checked),
                    Notice::Model(news) => {
                        let changes = self.models.take_news(&self.config, news)?;
                        self.change_detector(changes)?;
                    }
                },
            }
            self.health.update(&self.config, self.rig.evidence());
        }
    }

    fn start(&mut self) -> Result<()> {
        let version = env!("CARGO_PKG_VERSION");
        Event::Started.entry().info(format_args!("pitviper {version} starts the rig `{}`", self.config.name));
        let listening = control::serve(&self.config, self.monitor.clone());
        if let Err(error) = listening.and_then(|()| lending::serve(&self.config.path, self.rig.sampler())) {
            Event::Started.entry().warn(format_args!(
                "`pitviper status` will not reach this daemon; another may be running with the same rig file: {error}"
            ));
        }
        reload::check_sources(&self.config)?;
        warn_if_uncalibrated(&self.config);
        self.health.update(&self.config, self.rig.evidence());
        self.outputs.configure(&self.config)?;
        self.rig.configure(&self.config)?;
        if !self.config.has_model() {
            self.rig.command(Command::ServeWithoutModel);
            self.monitor.set_phase(Phase::Running);
            return self.become_ready();
        }
        self.configure_models()
    }

    fn configure_models(&mut self) -> Result<()> {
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
            self.monitor.log_summary();
        }
        if !self.config.has_model() {
            return Ok(());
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
            if !self.ready || self.reload_check.is_some() {
                systemd::extend_timeout();
            }
        }
    }

    fn read_sensors(&self) {
        if !jetson::is_jetson() {
            return;
        }
        let sensors = jetson::Sensors::read(&jetson::root());
        if sensors.throttled {
            let cause = "the Jetson is slowing down to cool itself";
            self.monitor.symptoms.raise(Symptom::new("temperature", cause, "check its fan and airflow"));
        } else {
            self.monitor.symptoms.clear("temperature");
        }
        self.monitor.set_sensors(sensors);
    }

    /// The rig runs on as it is while the new file is checked, which takes minutes for a large new model.
    fn begin_reload(&mut self) {
        if self.ready {
            systemd::reloading();
        }
        self.reloads += 1;
        let number = self.reloads;
        let running = self.config.clone();
        let tell = self.tell.clone();
        let check = Task::spawn("reload", move |shutdown| {
            tell(Notice::RigFile(number, reload::read_checked(&running, shutdown).map(Box::new)));
        });
        match check {
            Ok(task) => self.reload_check = Some(task),
            Err(error) => self.report_reload(Err(error)),
        }
    }

    fn finish_reload(&mut self, checked: Result<Box<Config>, ReloadRefusal>) {
        self.reload_check = None;
        let result = match checked {
            Ok(config) => self.apply(*config),
            Err(ReloadRefusal::RigFile(error)) => Err(error),
            Err(ReloadRefusal::Model(error)) => {
                self.models.report_refusal(&error);
                Err(error.about("its model was REJECTED"))
            }
        };
        self.report_reload(result);
    }

    fn report_reload(&mut self, result: Result<(), Error>) {
        match &result {
            Ok(()) => self.monitor.symptoms.clear("reload"),
            Err(error) => {
                let cause = format!("the reload FAILED, and the previous settings stay: {error}");
                self.monitor.symptoms.raise(Symptom::new("reload", cause, "reload again when that is corrected"));
            }
        }
        // Whoever sees the end of the reload, in the log or from systemd, finds it in the status too.
        self.health.update(&self.config, self.rig.evidence());
        match result {
            Ok(()) => Event::Reloaded.entry().info("the rig file was reloaded"),
            Err(error) => Event::ReloadFailed
                .entry()
                .error(format_args!("the reload FAILED, and the previous settings stay: {error}")),
        }
        if self.ready {
            systemd::ready();
        }
    }

    /// Only the outputs can still refuse, such as for a port that is taken, so they come first.
    fn apply(&mut self, config: Config) -> Result<()> {
        if let Err(error) = self.outputs.configure(&config) {
            // The old settings worked a moment ago; the first error is the one to tell.
            let _ = self.outputs.configure(&self.config);
            return Err(error);
        }
        warn_if_uncalibrated(&config);
        self.rig.configure(&config)?;
        self.config = config;
        if self.config.has_model() { self.configure_models() } else { Ok(()) }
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

fn warn_if_uncalibrated(config: &Config) {
    if config.calibration.is_none() && config.cameras().count() == 2 && !config.is_recorded() {
        Event::Alignment.entry().warn(
            "there is no calibration, so both cameras are taken to show the same view. \
             10 px of error cancel the gain of fusion: run `pitviper calibrate`",
        );
    }
}
