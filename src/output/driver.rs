//! Runs one output on a thread of its own, behind its queue.
//!
//! Locks: the mutex of the pending settings is held only to put them in or take them out.

use std::ops::ControlFlow;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::contract::{Delivery, Output, OutputServices};
use super::dispatcher::Dispatcher;
use super::queue::{Queue, Waker};
use super::vitals::Stage;
use crate::domain::Timestamp;
use crate::error::{Result, failure};
use crate::sync::{Shutdown, Task, lock};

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
        queue.record(|vitals| vitals.switch = O::SWITCH);
        let pending = PendingChange::<O>::default();
        let thread = OutputThread { queue: queue.clone(), pending: pending.clone(), services: services.clone() };
        let (outcome, confirmation) = channel();
        let first = SettingsChange { settings, outcome };
        let task = Task::spawn(O::NAME, move |shutdown| thread.run(first, shutdown))?;
        Self::confirm(&confirmation, O::OPEN_WITHIN)?;
        dispatcher.connect(O::NAME, queue.clone());
        Ok(Self { queue, pending, task })
    }

    pub fn reconfigure(&self, settings: O::Settings) -> Result<()> {
        let (outcome, confirmation) = channel();
        *lock(&self.pending) = Some(SettingsChange { settings, outcome });
        self.queue.wake();
        Self::confirm(&confirmation, O::RECONFIGURE_WITHIN)
    }

    /// Waits for the outcome of new settings, if this kind of output confirms them.
    fn confirm(confirmation: &Receiver<Result<()>>, within: Option<Duration>) -> Result<()> {
        let Some(patience) = within else { return Ok(()) };
        match confirmation.recv_timeout(patience) {
            Ok(outcome) => outcome,
            Err(_) => Err(failure!("the {} output did not take its settings; restart pitviper", O::NAME)),
        }
    }

    /// Whether the output failed to open, or has lost its destination.
    pub fn has_ended(&self) -> bool {
        self.queue.vitals().stage == Stage::Ended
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
                self.queue.record(|vitals| vitals.stage = Stage::Serving);
                self.answer(&first.outcome, Ok(()));
                self.serve(&mut output, shutdown);
                self.queue.close();
                output.close();
            }
            Err(error) => {
                self.queue.close();
                self.answer(&first.outcome, Err(error));
            }
        }
    }

    fn serve(&self, output: &mut O, shutdown: &Shutdown) {
        loop {
            // Read first, so that the last turn finds every report that came before the request.
            let is_last_turn = shutdown.is_requested();
            if !is_last_turn {
                self.apply_settings(output);
            }
            if self.deliver_waiting(output).is_break() {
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
            self.answer(&change.outcome, output.reconfigure(change.settings));
        }
    }

    /// Records the outcome of new settings, and tells whoever waits for it.
    fn answer(&self, sender: &Sender<Result<()>>, outcome: Result<()>) {
        let error = outcome.as_ref().err().map(ToString::to_string);
        self.queue.record(|vitals| vitals.settings_error = error);
        // This fails if nobody waits.
        let _ = sender.send(outcome);
    }

    /// Delivers at most one queue's worth, so that a steady flow of reports cannot hold off the tick.
    fn deliver_waiting(&self, output: &mut O) -> ControlFlow<()> {
        let monitor = &self.services.monitor;
        for _ in 0..O::CAPACITY {
            let Some(report) = self.queue.pop() else { break };
            let handed_over = report.handed_over;
            let failure = match output.deliver(report) {
                Delivery::Done => {
                    monitor.metrics.delivered(O::NAME, handed_over.elapsed());
                    None
                }
                Delivery::Pending => None,
                Delivery::Failed(failure) => {
                    monitor.output_dropped(O::NAME, 1);
                    Some(failure)
                }
                Delivery::Skipped => continue,
                Delivery::Ended => return ControlFlow::Break(()),
            };
            self.queue.record(|vitals| vitals.failure = failure);
        }
        ControlFlow::Continue(())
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
