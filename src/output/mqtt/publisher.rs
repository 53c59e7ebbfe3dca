//! The MQTT output: takes reports and the link's news, and keeps the window of publications full.

use std::sync::Arc;
use std::time::Duration;

use rumqttc::AsyncClient;

use super::discovery;
use super::explain::no_answer;
use super::lanes::{Lane, Lanes};
use super::link::{Link, LinkNews, MAX_NEWS, MAX_PAYLOAD};
use super::pace::ReplayPace;
use super::problems::{self, NAME, Trend};
use super::retained::{Retained, offline_status};
use super::selection::Selection;
use super::session::{Origin, Session};
use super::settings::MqttSettings;
use crate::config::Config;
use crate::domain::{AlarmState, Arming, Symptom, Timestamp};
use crate::error::Result;
use crate::output::backlog::{Loss, Topic};
use crate::output::contract::{CAPACITY_FOR_ALARMS, Delivery, Launcher, Output, OutputServices};
use crate::output::payload::payload;
use crate::output::picture::AlarmPicture;
use crate::output::problem::{clear_problem, set_problem};
use crate::output::queue::Waker;
use crate::output::report::Report;
use crate::output::vitals::STALLED_AFTER;
use crate::telemetry::{Event, Monitor, MqttStatus};

/// How often the rig's status is checked for a change.
const STATUS_EVERY: Duration = Duration::from_secs(1);
/// How long a stop waits for the broker to take the rest, and then for it to close the connection.
const LINGER: Duration = Duration::from_millis(1500);
/// The longest single wait for the link's news.
const NEWS_WAIT: Duration = Duration::from_millis(100);
/// A connection is given up when an acknowledgement is owed for twice the keep-alive, or for this long. A dead network
/// shows sooner, by its pings.
const MAX_ACKNOWLEDGEMENT_WAIT: Duration = Duration::from_secs(30);
/// A broker that stops this often at the same message, having taken the status before it, will never take it.
const MAX_REFUSALS: u32 = 10;

/// The output that publishes to an MQTT broker.
pub struct Publisher {
    settings: MqttSettings,
    monitor: Arc<Monitor>,
    waker: Waker,
    /// Absent until the next tick, after a start or a change of the connection's settings.
    link: Option<Link>,
    /// Present while the broker is connected.
    session: Option<Session>,
    /// The connection is being closed on purpose.
    disconnecting: bool,
    link_started: Timestamp,
    /// Why the last connection failed. It lasts until the broker takes messages again.
    link_symptom: Option<Symptom>,
    pace: ReplayPace,
    trend: Trend,
    lanes: Lanes,
    on_arming: Arc<dyn Fn(Arming) + Send + Sync>,
    /// For Home Assistant. It is made after its alarm has been sent.
    picture: Option<Arc<AlarmPicture>>,
    selection: Selection,
    retained: Retained,
    status_due: Timestamp,
    /// How often the broker has stopped at the backlog's oldest message.
    refusals: u32,
    /// Connections made, since the output started.
    connections: u64,
    /// Messages and events that the broker took, since the output started.
    delivered: u64,
}

impl Output for Publisher {
    type Settings = MqttSettings;
    const NAME: &'static str = NAME;
    const CAPACITY: usize = CAPACITY_FOR_ALARMS;
    const STOP_WITHIN: Duration = Duration::from_secs(6);
    const EXCLUSIVE: bool = true;
    /// Opening cannot fail, and the rig does not wait for that check.
    const OPEN_WITHIN: Option<Duration> = None;

    fn read_settings(config: &Config, _: Launcher) -> Result<Option<MqttSettings>> {
        let Some(mqtt) = &config.outputs.mqtt else { return Ok(None) };
        Ok(Some(MqttSettings::read(config, mqtt)?))
    }

    fn uses_credentials(config: &Config) -> bool {
        config.outputs.mqtt.as_ref().is_some_and(|mqtt| mqtt.has_credentials())
    }

    fn open(settings: MqttSettings, services: &OutputServices, waker: Waker) -> Result<Self> {
        let now = Timestamp::now();
        let monitor = services.monitor.clone();
        let lanes = Lanes::open(&monitor, &settings, now);
        let mut retained = Retained::default();
        retained.configure(&settings);
        Ok(Self {
            settings,
            monitor,
            waker,
            link: None,
            session: None,
            disconnecting: false,
            link_started: now,
            link_symptom: None,
            pace: ReplayPace::default(),
            trend: Trend::new(now),
            lanes,
            on_arming: services.on_arming.clone(),
            picture: None,
            selection: Selection::default(),
            retained,
            status_due: now,
            refusals: 0,
            connections: 0,
            delivered: 0,
        })
    }

    /// Adds to the backlog. The tick that follows sends it.
    fn deliver(&mut self, report: Report) -> Delivery {
        let Some(message) = &report.message else { return Delivery::Pending };
        self.retained.update_occupancy(&self.settings, &message.occupancy);
        self.retained.update_temperatures(&self.settings, &message.zone_temperatures_c, report.handed_over);
        for alarm in &message.alarms {
            self.lanes.get(Lane::Alarms).push(Topic::Alarms, payload(message, alarm), report.handed_over);
            self.status_due = Timestamp::default();
            if alarm.state == AlarmState::Start && self.settings.discovery_prefix.is_some() {
                self.picture.clone_from(&report.picture);
            }
        }
        if self.selection.admit(message, &self.settings, report.handed_over) {
            self.enqueue(Topic::Detections, report.json().into(), report.handed_over);
        }
        for event in &message.events {
            self.enqueue(Topic::Events, payload(message, event), report.handed_over);
        }
        Delivery::Pending
    }

    fn tick(&mut self, now: Timestamp) {
        if self.link.is_none() {
            self.start_link(now);
        }
        self.exchange(Duration::ZERO);
        self.give_up_if_unacknowledged(now);
        self.lanes.maintain(self.session.is_some(), now);
        if let Some(picture) = self.picture.take() {
            self.retained.update_picture(&self.settings, picture.jpeg());
        }
        self.trend.update(self.lanes.depth().waiting(), now);
        self.report_symptom(now);
        self.update_monitor();
        if self.session.is_some() && now >= self.status_due {
            self.status_due = now + STATUS_EVERY;
            self.retained.update_status(&self.settings, &self.monitor.status(), now);
        }
    }

    /// Nothing that waits is lost, and the connection stays unless its own settings changed.
    fn reconfigure(&mut self, settings: MqttSettings) -> Result<()> {
        if settings.connection != self.settings.connection {
            self.disconnect();
            self.pace = ReplayPace::default();
        }
        let topics_changed = settings.discovery_prefix != self.settings.discovery_prefix
            || settings.rules.is_empty() != self.settings.rules.is_empty();
        self.retained.configure(&settings);
        for backlog in self.lanes.both() {
            backlog.spool_limit = settings.spool_limit;
        }
        self.settings = settings;
        if topics_changed {
            self.subscribe();
        }
        Ok(())
    }

    /// Delivers or spools what waits.
    fn close(mut self) {
        self.exchange(NEWS_WAIT);
        self.linger_while(|publisher| !publisher.is_drained());
        self.disconnect();
        for backlog in self.lanes.both() {
            backlog.close(Timestamp::now());
        }
        clear_problem(&self.monitor, NAME);
        self.monitor.set_mqtt(None);
    }
}

impl Publisher {
    fn enqueue(&mut self, topic: Topic, payload: Vec<u8>, handed_over: Timestamp) {
        let backlog = self.lanes.get(Lane::Messages);
        if payload.len() > MAX_PAYLOAD {
            backlog.losses.count(1, Loss::TooLarge, handed_over);
            return;
        }
        backlog.push(topic, payload, handed_over);
    }

    fn start_link(&mut self, now: Timestamp) {
        self.link_started = now;
        let will = offline_status(&self.monitor.status(), "lost");
        match Link::start(self.settings.connection.clone(), will, self.waker.clone()) {
            Ok(link) => self.link = Some(link),
            Err(error) => {
                let cause = format!("cannot start the MQTT connection: {error}");
                self.link_symptom =
                    Some(Symptom::new(NAME, cause, "check the machine's memory and limit of open files"));
            }
        }
    }

    /// Takes the link's news, waiting at most `patience` for the first, and sends what it can.
    fn exchange(&mut self, mut patience: Duration) {
        for _ in 0..MAX_NEWS {
            let Some(link) = &self.link else { break };
            let Some(news) = link.next_news(patience) else { break };
            self.take_news(news);
            patience = Duration::ZERO;
        }
        self.fill_window(Timestamp::now());
    }

    fn fill_window(&mut self, now: Timestamp) {
        if self.disconnecting {
            return;
        }
        let Some(session) = &mut self.session else { return };
        while let Some(permit) = session.permit(&mut self.pace, now) {
            let mut publish_from = |lane: Lane, session: &mut Session| {
                let Some(message) = self.lanes.get(lane).next_to_send(now) else { return false };
                let topic = self.settings.connection.topic(message.topic.name());
                session.publish(Origin::Backlog(lane), permit, topic, message.payload.clone());
                true
            };
            if let Some((topic, payload)) = self.retained.next_to_send() {
                session.publish(Origin::Retained, permit, topic, payload.into_bytes());
            } else if !Lane::BOTH.into_iter().any(|lane| publish_from(lane, session)) {
                return;
            }
        }
    }

    fn take_news(&mut self, news: LinkNews) {
        match news {
            LinkNews::Connected(_) | LinkNews::Disconnected(_) if self.disconnecting => self.session = None,
            LinkNews::Connected(client) => self.on_connected(client),
            LinkNews::Disconnected(why) => {
                self.end_session(problems::no_connection(&self.settings.connection.broker, why))
            }
            LinkNews::FoundRetained(topic) => self.retained.withdraw_if_stale(topic),
            LinkNews::Acknowledged(number) => self.on_acknowledged(number),
            LinkNews::Command(command) => match String::from_utf8_lossy(&command).trim().trim_matches('"').parse() {
                Ok(arming) => (self.on_arming)(arming),
                Err(why) => {
                    Event::Output.entry().field("OUTPUT", NAME).warn(format_args!("a command is ignored: {why}"))
                }
            },
        }
    }

    fn on_connected(&mut self, client: AsyncClient) {
        let broker = &self.settings.connection.broker;
        Event::Output.entry().field("OUTPUT", NAME).info(format_args!("connected to the broker {broker}"));
        let now = Timestamp::now();
        self.session = Some(Session::new(client, self.settings.connection.retain, now));
        self.trend = Trend::new(now);
        self.connections += 1;
        self.update_monitor();
        self.subscribe();
        self.retained.resend_all();
        self.retained.update_status(&self.settings, &self.monitor.status(), now);
    }

    /// MQTT allows a publication to be sent again only on a new connection, which the next tick starts.
    fn give_up_if_unacknowledged(&mut self, now: Timestamp) {
        let Some(session) = &self.session else { return };
        let patience = (2 * self.settings.connection.keep_alive).min(MAX_ACKNOWLEDGEMENT_WAIT);
        if session.waited(now) < patience {
            return;
        }
        if let Some(permit) = session.stopped_at() {
            self.pace.discarded(permit, now);
        }
        self.link = None;
        self.end_session(problems::unacknowledged(&self.settings.connection.broker));
    }

    fn end_session(&mut self, why: Symptom) {
        self.link_symptom = Some(why);
        let Some(session) = self.session.take() else { return };
        if let Some(lane) = session.stands_in() {
            self.refusals += 1;
            let backlog = self.lanes.get(lane);
            if self.refusals > MAX_REFUSALS && backlog.remove_oldest().is_some() {
                self.refusals = 0;
                backlog.losses.count(1, Loss::Refused, Timestamp::now());
            }
        }
        self.lanes.rewind();
    }

    fn on_acknowledged(&mut self, number: u64) {
        let Some(session) = &mut self.session else { return };
        let completed = session.acknowledge(number, &mut self.pace, Timestamp::now());
        for &lane in &completed {
            self.delivered += 1;
            self.refusals = 0;
            if let Some(message) = self.lanes.get(lane).remove_oldest()
                && let Some(handed_over) = message.handed_over
            {
                self.monitor.metrics.delivered(NAME, handed_over.elapsed());
            }
        }
        if !completed.is_empty() || self.is_drained() {
            self.link_symptom = None;
        }
    }

    fn is_drained(&self) -> bool {
        self.session.as_ref().is_some_and(Session::is_idle) && self.lanes.depth().waiting() == 0
    }

    fn report_symptom(&self, now: Timestamp) {
        set_problem(&self.monitor, NAME, self.lanes.add_losses_to(self.broker_symptom(now), now));
    }

    fn broker_symptom(&self, now: Timestamp) -> Option<Symptom> {
        let broker = &self.settings.connection.broker;
        match &self.session {
            Some(session) if session.waited(now) >= STALLED_AFTER => Some(problems::unacknowledged(broker)),
            _ if self.link_symptom.is_some() => self.link_symptom.clone(),
            Some(_) if self.trend.is_growing => Some(problems::falling_behind(broker)),
            None if now.since(self.link_started) >= STALLED_AFTER => Some(problems::no_connection(broker, no_answer())),
            _ => None,
        }
    }

    /// To commands, and to announcements: the broker answers with those it retains, so stale ones can be withdrawn.
    fn subscribe(&self) {
        let Some(session) = &self.session else { return };
        if let Some(filter) = discovery::announcement_filter(&self.settings) {
            session.subscribe(filter);
        }
        if self.settings.connection.takes_commands && !self.settings.rules.is_empty() {
            session.subscribe(self.settings.connection.command_topic());
        }
    }

    fn update_monitor(&self) {
        let depth = self.lanes.depth();
        self.monitor.set_mqtt(Some(MqttStatus {
            broker: self.settings.connection.broker.to_string(),
            connected: self.session.is_some(),
            connections: self.connections,
            delivered: self.delivered,
            waiting: depth.waiting(),
            spooled: depth.spooled,
            spool_bytes: depth.spool_bytes,
            spool_limit_bytes: self.settings.spool_limit,
        }));
    }

    /// Closes the connection in good order, and ends the link.
    fn disconnect(&mut self) {
        self.disconnecting = true;
        if let Some(session) = &self.session {
            let status = offline_status(&self.monitor.status(), "stopped");
            session.disconnect(self.settings.connection.status_topic(), status);
        }
        self.linger_while(|_| true);
        self.link = None;
        self.session = None;
        self.disconnecting = false;
        self.lanes.rewind();
    }

    /// Goes on exchanging while there is a session and `is_busy` holds, for at most [`LINGER`].
    fn linger_while(&mut self, is_busy: impl Fn(&Self) -> bool) {
        let began = Timestamp::now();
        while self.session.is_some() && is_busy(self) && began.elapsed() < LINGER {
            self.exchange(NEWS_WAIT);
        }
    }
}
