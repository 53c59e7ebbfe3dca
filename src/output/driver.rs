//! Runs one output on a thread of its own, behind its queue.
//!
//! Locks: the mutex of the pending settings is held only to put them in or take them out.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::contract::{Delivery, Output, OutputServices};
use super::dispatcher::Dispatcher;
use super::queue::{Queue, Waker};
use crate::domain::Timestamp;
use crate::error::{Result, failure};
use crate::sync::{Shutdown, Task, lock};
use crate::telemetry::Event;

/// The longest wait between two ticks.
const TICK: Duration = Duration::from_millis(100);

/// Settings on their way to the output's thread.
struct SettingsChange<O: Output> {
    settings: O::Settings,
    outcome: Sender<Result<()>>,
}

/// Only the newest settings count, so giving them never waits.
type PendingChange<O> = Arc<Mutex<Option<SettingsChange<O>>>>;

/// The handle of a running output.
pub struct Driver<O: Output> {
    queue: Arc<Queue>,
    pending: PendingChange<O>,
    task: Task,
}

impl<O: Output> Driver<O> {
    /// Opens the output on a new thread, and connects it to the dispatcher.
    pub fn start(settings: O::Settings, services: &OutputServices, dispatcher: &Dispatcher) -> Result<Self> {
        let queue = Arc::new(Queue::new(O::CAPACITY));
        let pending = PendingChange::<O>::default();
        let thread = OutputThread { queue: queue.clone(), pending: pending.clone(), services: services.clone() };
        let (outcome, confirmation) = channel();
        let first = SettingsChange { settings, outcome };
        let task = Task::spawn(O::NAME, move |shutdown| thread.run(first, shutdown))?;
        Self::confirm(&confirmation)?;
        dispatcher.connect(O::NAME, queue.clone());
        Ok(Self { queue, pending, task })
    }

    pub fn reconfigure(&self, settings: O::Settings) -> Result<()> {
        let (outcome, confirmation) = channel();
        *lock(&self.pending) = Some(SettingsChange { settings, outcome });
        self.queue.wake();
        Self::confirm(&confirmation)
    }

    /// Waits for the outcome of new settings, if this kind of output confirms them.
    fn confirm(confirmation: &Receiver<Result<()>>) -> Result<()> {
        let Some(patience) = O::CONFIRM_WITHIN else { return Ok(()) };
        match confirmation.recv_timeout(patience) {
            Ok(outcome) => outcome,
            Err(_) => Err(failure!("the {} output did not take its settings; restart pitviper", O::NAME)),
        }
    }

    /// Asks the output to deliver what waits and then to close. It gets no further reports.
    pub fn request_stop(&self, dispatcher: &Dispatcher) {
        dispatcher.disconnect(O::NAME);
        self.task.request_stop();
        self.queue.wake();
    }

    /// Waits for the thread to end, but not for a reader that has stalled.
    pub fn wait_for_stop(&self) {
        self.task.wait_until(Timestamp::now() + O::STOP_WITHIN);
    }
}

/// What the output's thread has, besides the output.
struct OutputThread<O: Output> {
    queue: Arc<Queue>,
    pending: PendingChange<O>,
    services: OutputServices,
}

impl<O: Output> OutputThread<O> {
    fn run(self, first: SettingsChange<O>, shutdown: &Shutdown) {
        match O::open(first.settings, &self.services, Waker::new(self.queue.clone())) {
            Ok(mut output) => {
                Self::answer(&first.outcome, Ok(()));
                self.serve(&mut output, shutdown);
                self.queue.close();
                output.close();
            }
            Err(error) => Self::answer(&first.outcome, Err(error)),
        }
    }

    fn serve(&self, output: &mut O, shutdown: &Shutdown) {
        loop {
            // Read first, so that the last turn finds every report that came before the request.
            let is_last_turn = shutdown.is_requested();
            if !is_last_turn {
                self.apply_settings(output);
            }
            if self.deliver_waiting(output) == Delivery::Ended {
                return;
            }
            output.tick(Timestamp::now());
            if is_last_turn {
                return;
            }
            self.update_frames(output);
            self.queue.wait(TICK);
        }
    }

    fn apply_settings(&self, output: &mut O) {
        let change = lock(&self.pending).take();
        if let Some(change) = change {
            Self::answer(&change.outcome, output.reconfigure(change.settings));
        }
    }

    /// Tells whoever waits for the outcome of new settings, or else logs an error.
    fn answer(sender: &Sender<Result<()>>, outcome: Result<()>) {
        if O::CONFIRM_WITHIN.is_some() {
            // A caller that has given up has made an error of its own.
            let _ = sender.send(outcome);
        } else if let Err(error) = outcome {
            Event::Output.entry().field("OUTPUT", O::NAME).error(error);
        }
    }

    /// Delivers at most one queue's worth, so that a steady flow of reports cannot hold off the tick.
    fn deliver_waiting(&self, output: &mut O) -> Delivery {
        for _ in 0..O::CAPACITY {
            let Some(report) = self.queue.pop() else { break };
            let handed_over = report.handed_over;
            match output.deliver(report) {
                Delivery::Done => self.services.monitor.metrics.delivered(O::NAME, handed_over.elapsed()),
                Delivery::Pending => {}
                Delivery::Ended => return Delivery::Ended,
            }
        }
        Delivery::Done
    }

    /// Takes frames from an output that must not keep them, and tells the queue whether more are wanted.
    fn update_frames(&self, output: &mut O) {
        if self.queue.is_release_pending() {
            output.release_frames();
            self.queue.confirm_release();
        }
        if output.wants_frames() {
            self.queue.ask_for_frames(Timestamp::now());
        } else {
            output.release_frames();
            self.queue.decline_frames();
        }
    }
}

#[cfg(test)]
mod tests;
