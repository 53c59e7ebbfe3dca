//! The webhook as an output: takes alarms, and has them tried until the server takes them.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

use super::courier::{Courier, Receipt};
use super::settings::WebhookSettings;
use crate::config::Config;
use crate::domain::{Alarm, AlarmState, Symptom, Timestamp};
use crate::error::Result;
use crate::output::backlog::{Backlog, Destination, Loss, SAVE_ALARMS_AFTER, Topic};
use crate::output::contract::{CAPACITY_FOR_ALARMS, Delivery, Launcher, Output, OutputServices};
use crate::output::payload::payload;
use crate::output::problem::{clear_problem, set_problem};
use crate::output::queue::Waker;
use crate::output::report::Report;
use crate::output::vitals::Failure;
use crate::telemetry::{Monitor, WebhookStatus};

const NAME: &str = "webhook";
static SERVER: Destination =
    Destination { output: NAME, spool_problem: "spool_webhook", title: "webhook", receiver: "the server" };
const MIN_RETRY_PAUSE: Duration = Duration::from_millis(500);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(10);
/// An alarm that the server objects to this often is given up, so that it does not hold up the later ones.
const MAX_REFUSALS: u32 = 6;
/// How long a stop waits for the server to take the rest.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Serialize)]
struct Pictured<'a> {
    #[serde(flatten)]
    alarm: &'a Alarm,
    #[serde(skip_serializing_if = "Option::is_none")]
    snapshot_jpeg_base64: Option<String>,
}

/// The output that posts alarms.
pub struct Webhook {
    settings: WebhookSettings,
    monitor: Arc<Monitor>,
    backlog: Backlog,
    courier: Courier,
    is_sending: bool,
    /// Why the last request failed. It lasts until one works.
    failure: Option<Failure>,
    pause: Duration,
    retry_at: Timestamp,
    refusals: u32,
    delivered: u64,
}

impl Output for Webhook {
    type Settings = WebhookSettings;
    const NAME: &'static str = NAME;
    const CAPACITY: usize = CAPACITY_FOR_ALARMS;
    const STOP_WITHIN: Duration = Duration::from_secs(5);
    const EXCLUSIVE: bool = true;
    const OPEN_WITHIN: Option<Duration> = None;

    fn read_settings(config: &Config, _: Launcher) -> Result<Option<WebhookSettings>> {
        config.outputs.webhook.as_ref().map(|webhook| WebhookSettings::read(config, webhook)).transpose()
    }

    fn uses_credentials(config: &Config) -> bool {
        config.outputs.webhook.as_ref().is_some_and(|webhook| webhook.has_credentials())
    }

    fn open(settings: WebhookSettings, services: &OutputServices, waker: Waker) -> Result<Self> {
        let now = Timestamp::now();
        let monitor = services.monitor.clone();
        Ok(Self {
            backlog: Backlog::open(&SERVER, monitor.clone(), settings.spool_file.clone(), settings.spool_limit, now),
            settings,
            monitor,
            courier: Courier::start(waker)?,
            is_sending: false,
            failure: None,
            pause: MIN_RETRY_PAUSE,
            retry_at: now,
            refusals: 0,
            delivered: 0,
        })
    }

    fn deliver(&mut self, report: Report) -> Delivery {
        let Some(message) = &report.message else { return Delivery::Skipped };
        for alarm in &message.alarms {
            let picture = report.picture.as_ref().filter(|_| self.settings.picture && alarm.state == AlarmState::Start);
            let snapshot_jpeg_base64 = picture.map(|picture| STANDARD.encode(picture.jpeg()));
            let body = payload(message, &Pictured { alarm, snapshot_jpeg_base64 });
            self.backlog.push(Topic::Alarms, body, report.handed_over);
        }
        Delivery::Pending
    }

    fn tick(&mut self, now: Timestamp) {
        self.exchange(Duration::ZERO);
        let patience = if self.failure.is_some() { Duration::ZERO } else { SAVE_ALARMS_AFTER };
        self.backlog.maintain(patience, now);
        set_problem(&self.monitor, NAME, self.backlog.losses.add_to(self.symptom(), now));
        let waiting = self.backlog.depth().waiting();
        let status = WebhookStatus { url: self.settings.server.clone(), delivered: self.delivered, waiting };
        self.monitor.set_webhook(Some(status));
    }

    /// What waits is tried at once, with the new settings.
    fn reconfigure(&mut self, settings: WebhookSettings) -> Result<()> {
        self.backlog.spool_limit = settings.spool_limit;
        self.settings = settings;
        self.retry_at = Timestamp::default();
        Ok(())
    }

    fn close(mut self) {
        let began = Timestamp::now();
        while self.is_sending && began.elapsed() < LINGER {
            self.exchange(LINGER.saturating_sub(began.elapsed()));
        }
        self.backlog.close(Timestamp::now());
        clear_problem(&self.monitor, NAME);
        self.monitor.set_webhook(None);
    }
}

impl Webhook {
    /// Takes the receipt that is owed, waiting at most `patience` for it, and sends the next alarm.
    fn exchange(&mut self, patience: Duration) {
        if self.is_sending {
            let Some(receipt) = self.courier.receipt(patience) else { return };
            self.is_sending = false;
            self.take_receipt(receipt, Timestamp::now());
        }
        let now = Timestamp::now();
        if now >= self.retry_at
            && let Some(alarm) = self.backlog.next_to_send(now)
        {
            self.courier.send(self.settings.endpoint.clone(), alarm.payload.clone());
            self.is_sending = true;
        }
    }

    fn take_receipt(&mut self, receipt: Receipt, now: Timestamp) {
        match receipt {
            Receipt::Taken => {
                self.delivered += 1;
                self.failure = None;
                if let Some(handed_over) = self.move_on() {
                    self.monitor.metrics.delivered(NAME, now.since(handed_over));
                }
            }
            Receipt::Refused(failure) if self.refusals + 1 == MAX_REFUSALS => {
                self.failure = Some(failure);
                self.move_on();
                self.backlog.losses.count(1, Loss::Rejected, now);
            }
            Receipt::Refused(failure) => {
                self.refusals += 1;
                self.try_later(failure, now);
            }
            Receipt::Undelivered(failure) => self.try_later(failure, now),
        }
    }

    /// Lets go of the oldest alarm, and gives the time at which it was handed over, if that is known.
    fn move_on(&mut self) -> Option<Timestamp> {
        self.refusals = 0;
        self.pause = MIN_RETRY_PAUSE;
        self.backlog.remove_oldest()?.handed_over
    }

    fn try_later(&mut self, failure: Failure, now: Timestamp) {
        self.failure = Some(failure);
        self.backlog.rewind();
        self.retry_at = now + self.pause;
        self.pause = (self.pause * 2).min(MAX_RETRY_PAUSE);
    }

    fn symptom(&self) -> Option<Symptom> {
        let Failure { cause, fix } = self.failure.as_ref()?;
        Some(Symptom::new(NAME, format!("alarms do not reach the webhook at {}: {cause}", self.settings.server), fix))
    }
}
