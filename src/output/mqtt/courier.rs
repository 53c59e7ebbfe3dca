//! The MQTT output's main loop: takes messages and the link's news, and keeps the window of publications full.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rumqttc::{AsyncClient, QoS};

use super::backlog::Backlog;
use super::link::{Link, MAX_PAYLOAD, News, WINDOW};
use super::retained::{self, Retained};
use super::selection::Selection;
use super::spool::Topic;
use super::{Input, NAME, Order, Settings, count_lost, report};
use crate::sync::lock;
use crate::telemetry::{Event, Monitor, MqttStatus};

const TICK: Duration = Duration::from_millis(100);
const STATUS_EVERY: Duration = Duration::from_secs(1);
/// How long a stop waits for the broker to take the rest, and then for its goodbye.
const LINGER: Duration = Duration::from_millis(1500);
/// A broker that hangs up this often at the same message, having taken the status before it, will never take it.
const MAX_REFUSALS: u32 = 10;

struct Flight {
    /// From the backlog, as against a retained topic.
    is_record: bool,
    acknowledged: bool,
}

struct Session {
    client: AsyncClient,
    flights: VecDeque<Flight>,
    /// How many publications came before the first of `flights`.
    landed: u64,
}

pub struct Courier {
    settings: Settings,
    monitor: Arc<Monitor>,
    news: SyncSender<Input>,
    link: Option<Link>,
    link_number: u64,
    session: Option<Session>,
    backlog: Backlog,
    selection: Selection,
    retained: Retained,
    refusals: u32,
    connections: u64,
    delivered: u64,
    /// The connection is being closed on purpose.
    leaving: bool,
}

impl Courier {
    pub fn new(settings: Settings, monitor: Arc<Monitor>, news: SyncSender<Input>) -> Self {
        let mut retained = Retained::default();
        retained.configure(&settings);
        Self {
            backlog: Backlog::new(monitor.clone(), settings.spool_file.clone(), settings.spool_limit),
            settings,
            monitor,
            news,
            link: None,
            link_number: 0,
            session: None,
            selection: Selection::default(),
            retained,
            refusals: 0,
            connections: 0,
            delivered: 0,
            leaving: false,
        }
    }

    pub fn run(mut self, inputs: &Receiver<Input>, order: &Mutex<Option<Order>>) {
        let mut status_due = Instant::now();
        loop {
            let order = lock(order).take();
            match order {
                Some(Order::Stop) => return self.stop(inputs),
                Some(Order::Configure(settings)) => self.configure(*settings, inputs),
                None if self.link.is_none() => self.start_link(),
                None => {}
            }
            self.turn(inputs);
            self.backlog.tend(false);
            self.account();
            if self.session.is_some() && Instant::now() >= status_due {
                status_due = Instant::now() + STATUS_EVERY;
                self.retained.status(&self.settings, &self.monitor.status());
            }
        }
    }

    fn start_link(&mut self) {
        let (will, settings) = (retained::offline(&self.monitor.status(), "lost"), self.settings.connection.clone());
        match Link::start(self.link_number, settings, will, self.news.clone()) {
            Ok(link) => self.link = Some(link),
            Err(error) => report(&self.monitor, NAME, Some(format!("cannot start the MQTT connection: {error}"))),
        }
    }

    /// Takes what has come, waiting a moment if nothing has, and sends what it can.
    fn turn(&mut self, inputs: &Receiver<Input>) {
        for input in inputs.recv_timeout(TICK).into_iter().chain(inputs.try_iter().take(super::CAPACITY)) {
            match input {
                Input::News(number, news) if number == self.link_number => self.hear(news),
                Input::News(..) => {}
                Input::Parcel(parcel) => {
                    self.retained.occupancy(&self.settings, &parcel.message.occupancy);
                    for (topic, payload) in self.selection.of(&parcel, &self.settings) {
                        match payload.len() {
                            ..=MAX_PAYLOAD => self.backlog.push(topic, payload, parcel.handed_over),
                            _ => count_lost(&self.monitor, 1, "because it is over 1 MB; raise `model.min_score`"),
                        }
                    }
                }
            }
        }
        self.send();
    }

    fn send(&mut self) {
        let Some(session) = self.session.as_mut().filter(|_| !self.leaving) else { return };
        while session.flights.len() < WINDOW {
            let (topic, payload, is_record) = if let Some((topic, payload)) = self.retained.next() {
                (topic, payload.into_bytes(), false)
            } else if let Some(record) = self.backlog.next() {
                let name = match record.topic {
                    Topic::Detections => "detections",
                    Topic::Events => "events",
                };
                (self.settings.connection.topic(name), record.payload.clone(), true)
            } else {
                return;
            };
            // The client's channel is larger than the window, so this fails only once the connection has ended, and
            // that news is on its way.
            let _ = session.client.try_publish(topic, QoS::AtLeastOnce, !is_record, payload);
            session.flights.push_back(Flight { is_record, acknowledged: false });
        }
    }

    fn hear(&mut self, news: News) {
        let broker = &self.settings.connection.broker;
        match news {
            News::Up(_) | News::Down(_) if self.leaving => self.session = None,
            News::Up(client) => {
                Event::Output.entry().field("OUTPUT", NAME).info(format_args!("connected to the broker {broker}"));
                report(&self.monitor, NAME, None);
                self.session = Some(Session { client, flights: VecDeque::new(), landed: 0 });
                self.connections += 1;
                self.account();
                self.look_for_announcements();
                self.retained.connected();
                self.retained.status(&self.settings, &self.monitor.status());
            }
            News::Down(why) => {
                report(&self.monitor, NAME, Some(format!("no connection to the broker {broker}: {why}")));
                let Some(Session { flights, landed, .. }) = self.session.take() else { return };
                self.refusals += u32::from(landed > 0 && flights.front().is_some_and(|flight| flight.is_record));
                if self.refusals > MAX_REFUSALS && self.backlog.finish_one().is_some() {
                    self.refusals = 0;
                    let why = "because the broker hangs up at it; check the broker's size limit and access list";
                    count_lost(&self.monitor, 1, why);
                }
                self.backlog.rewind();
            }
            News::Holds(topic) => self.retained.found(topic),
            News::Acknowledged(number) => self.acknowledged(number),
        }
    }

    fn acknowledged(&mut self, number: u64) {
        let Some(session) = &mut self.session else { return };
        if let Some(flight) = number.checked_sub(session.landed).and_then(|at| session.flights.get_mut(at as usize)) {
            flight.acknowledged = true;
        }
        while session.flights.front().is_some_and(|flight| flight.acknowledged) {
            session.landed += 1;
            if session.flights.pop_front().is_some_and(|flight| flight.is_record) {
                (self.delivered, self.refusals) = (self.delivered + 1, 0);
                if let Some(handed_over) = self.backlog.finish_one().and_then(|record| record.handed_over) {
                    self.monitor.metrics.delivered(NAME, handed_over.elapsed());
                }
            }
        }
    }

    fn look_for_announcements(&self) {
        if let Some((session, filter)) = self.session.as_ref().zip(retained::announcements(&self.settings)) {
            let _ = session.client.try_subscribe(filter, QoS::AtMostOnce);
        }
    }

    fn account(&self) {
        let (in_memory, spooled, spool_bytes) = self.backlog.depth();
        let mqtt = MqttStatus {
            broker: self.settings.connection.broker.to_string(),
            connected: self.session.is_some(),
            connections: self.connections,
            delivered: self.delivered,
            waiting: in_memory + spooled,
            spooled,
            spool_bytes,
            spool_limit_bytes: self.backlog.limit,
        };
        self.monitor.set_mqtt(Some(mqtt));
    }

    fn configure(&mut self, settings: Settings, inputs: &Receiver<Input>) {
        if settings.connection != self.settings.connection {
            self.leave(inputs);
        }
        let newly_announced = settings.discovery_prefix != self.settings.discovery_prefix;
        self.retained.configure(&settings);
        (self.backlog.limit, self.settings) = (settings.spool_limit, settings);
        if newly_announced {
            self.look_for_announcements();
        }
    }

    /// Says goodbye, so that the broker does not publish the last will, and ends the link.
    fn leave(&mut self, inputs: &Receiver<Input>) {
        self.leaving = true;
        if let Some(Session { client, .. }) = &self.session {
            let goodbye = retained::offline(&self.monitor.status(), "stopped");
            let _ = client.try_publish(self.settings.connection.topic("status"), QoS::AtLeastOnce, true, goodbye);
            let _ = client.try_disconnect();
        }
        self.linger(inputs, |courier| courier.session.is_some());
        (self.link, self.session, self.link_number, self.leaving) = (None, None, self.link_number + 1, false);
        self.backlog.rewind();
    }

    fn linger(&mut self, inputs: &Receiver<Input>, busy: impl Fn(&Self) -> bool) {
        let began = Instant::now();
        while busy(self) && began.elapsed() < LINGER {
            self.turn(inputs);
        }
    }

    fn stop(mut self, inputs: &Receiver<Input>) {
        self.turn(inputs);
        self.linger(inputs, |courier| courier.session.as_ref().is_some_and(|session| !session.flights.is_empty()));
        self.leave(inputs);
        self.backlog.tend(true);
        count_lost(
            &self.monitor,
            self.backlog.depth().0,
            "at the stop, because neither the broker nor a spool took them",
        );
        [NAME, "spool"].into_iter().for_each(|subject| report(&self.monitor, subject, None));
        self.monitor.set_mqtt(None);
    }
}
