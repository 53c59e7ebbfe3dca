//! The list of outputs, which are started, reconfigured and stopped as the rig file changes.

use std::sync::Arc;
use std::time::Duration;

use super::contract::{Launcher, OutputServices, Style};
use super::dispatcher::Dispatcher;
use super::slot::{OutputSlot, slot};
use crate::config::Config;
use crate::domain::{Arming, Timestamp};
use crate::error::Result;
use crate::sync::Task;
use crate::telemetry::Monitor;

/// How often the outputs are checked for symptoms.
const REVIEW_EVERY: Duration = Duration::from_millis(250);

/// Every kind of output, in the order in which settings are applied.
fn all_outputs() -> Vec<Box<dyn OutputSlot>> {
    vec![
        // First, because a busy port shows only when it is tried, and the others are then still undisturbed.
        slot::<super::http::Http>(),
        slot::<super::rtsp::Rtsp>(),
        slot::<super::mqtt::Publisher>(),
        slot::<super::webhook::Webhook>(),
        slot::<super::evidence::PreRoll>(),
        slot::<super::evidence::Keeper>(),
        slot::<super::stdout::Stdout>(),
        slot::<super::journal::Journal>(),
    ]
}

/// The side of the outputs that the daemon's main loop owns.
pub struct Outputs {
    pub dispatcher: Arc<Dispatcher>,
    services: OutputServices,
    launcher: Launcher,
    slots: Vec<Box<dyn OutputSlot>>,
    /// Checks that the outputs deliver. Absent until they are first configured.
    watch: Option<Task>,
}

impl Outputs {
    /// All outputs are off until [`Self::configure`].
    pub fn new(
        monitor: Arc<Monitor>,
        style: Style,
        under_systemd: bool,
        on_stdout_closed: impl Fn() + Send + Sync + 'static,
        on_arming: impl Fn(Arming) + Send + Sync + 'static,
    ) -> Self {
        let slots = all_outputs();
        let output_names = slots.iter().map(|slot| slot.name()).collect();
        Self {
            dispatcher: Arc::new(Dispatcher::new(monitor.clone())),
            services: OutputServices {
                monitor,
                output_names,
                style,
                on_stdout_closed: Arc::new(on_stdout_closed),
                on_arming: Arc::new(on_arming),
                footage: Arc::default(),
            },
            launcher: if under_systemd { Launcher::Systemd } else { Launcher::Shell },
            slots,
            watch: None,
        }
    }

    /// Starts and stops outputs, and gives the running ones their new settings.
    pub fn configure(&mut self, config: &Config) -> Result<()> {
        if self.watch.is_none() {
            self.watch = Some(watch(self.dispatcher.clone())?);
        }
        // What can fail comes first, so that a bad file disturbs as little as possible.
        for slot in &mut self.slots {
            slot.prepare(config, self.launcher)?;
        }
        for slot in &mut self.slots {
            slot.apply(&self.services, &self.dispatcher)?;
        }
        self.dispatcher.review(Timestamp::now());
        Ok(())
    }

    /// Delivers what is queued, within a few seconds.
    pub fn close(self) {
        for slot in &self.slots {
            slot.request_stop(&self.dispatcher);
        }
        for slot in &self.slots {
            slot.wait_for_stop();
        }
    }
}

fn watch(dispatcher: Arc<Dispatcher>) -> Result<Task> {
    Task::spawn("output-watch", move |shutdown| {
        while !shutdown.is_requested() {
            dispatcher.review(Timestamp::now());
            shutdown.sleep(REVIEW_EVERY);
        }
    })
}

/// Reads the outputs' secrets as a start would. Returns a warning for those that only systemd can provide.
pub fn check_secrets(config: &Config) -> Result<Option<String>> {
    let has_credentials = std::env::var_os("CREDENTIALS_DIRECTORY").is_some();
    let mut warning = None;
    for mut slot in all_outputs() {
        if slot.uses_credentials(config) && !has_credentials {
            warning = Some("the outputs' credentials were not checked, because only systemd provides them".into());
        } else {
            slot.prepare(config, Launcher::Shell)?;
        }
    }
    Ok(warning)
}
