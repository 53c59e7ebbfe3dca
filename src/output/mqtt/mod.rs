//! Messages to an MQTT broker, at least once and in order.
//!
//! Two threads do the work. The `link` keeps a connection and reports what happens on it. The `courier` holds every
//! message in the `backlog` until the broker acknowledges it, and moves those that wait too long to the `spool`.

mod backlog;
mod courier;
mod link;
mod retained;
mod selection;
mod settings;
mod spool;
mod tls;

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use settings::Settings;

use super::queue::{Inlet, Parcel};
use crate::error::Result;
use crate::sync::lock;
use crate::telemetry::{Event, Monitor};

const NAME: &str = "mqtt";
/// Minutes of messages, because checking a large spool after a power cut holds the courier up.
const CAPACITY: usize = 8192;
const STOP_WITHIN: Duration = Duration::from_secs(6);

enum Input {
    Parcel(Arc<Parcel>),
    /// From the link of that number.
    News(u64, link::News),
}

enum Order {
    Configure(Box<Settings>),
    Stop,
}

impl Inlet for SyncSender<Input> {
    fn offer(&self, parcel: &Arc<Parcel>) -> bool {
        self.try_send(Input::Parcel(parcel.clone())).is_ok()
    }
}

pub struct Mqtt {
    /// Only the last order counts, so giving one never waits.
    order: Arc<Mutex<Option<Order>>>,
    finished: Receiver<()>,
}

impl Mqtt {
    pub fn start(settings: Settings, monitor: Arc<Monitor>) -> Result<(Box<dyn Inlet>, Self)> {
        let ((inlet, inputs), (done, finished)) = (sync_channel(CAPACITY), sync_channel(0));
        let order = Arc::new(Mutex::new(None));
        let (news, orders) = (inlet.clone(), order.clone());
        crate::sync::spawn(NAME, move || {
            courier::Courier::new(settings, monitor, news).run(&inputs, &orders);
            drop(done);
        })?;
        Ok((Box::new(inlet), Self { order, finished }))
    }

    /// Nothing that waits is lost, and the connection stays unless its own settings changed.
    pub fn configure(&self, settings: Settings) {
        *lock(&self.order) = Some(Order::Configure(Box::new(settings)));
    }

    /// Delivers or spools what waits.
    pub async fn stop(self) {
        *lock(&self.order) = Some(Order::Stop);
        let _ = tokio::task::spawn_blocking(move || self.finished.recv_timeout(STOP_WITHIN)).await;
    }
}

fn report(monitor: &Monitor, subject: &'static str, problem: Option<String>) {
    monitor.report(subject, problem, || Event::Output.entry().field("OUTPUT", subject));
}

fn count_lost(monitor: &Monitor, count: u64, why: &str) {
    if count > 0 {
        monitor.output_dropped(NAME, count);
        Event::Output.entry().field("OUTPUT", "mqtt_loss").warn(format_args!("MQTT messages lost: {count}, {why}"));
    }
}
