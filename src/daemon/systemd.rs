//! Notifications to systemd. Outside it they go nowhere, and a failed one changes nothing here.

use sd_notify::NotifyState;

/// Each report during start-up buys this much more time, so that no build runs into the start timeout.
const EXTENSION_US: u32 = 60_000_000;

fn notify(states: &[NotifyState]) {
    let _ = sd_notify::notify(states);
}

pub fn ready() {
    notify(&[NotifyState::Ready]);
}

pub fn reloading() {
    notify(&[NotifyState::Reloading].into_iter().chain(NotifyState::monotonic_usec_now()).collect::<Vec<_>>());
}

pub fn stopping() {
    notify(&[NotifyState::Stopping]);
}

pub fn status(line: &str, starting: bool) {
    let line = line.replace('\n', " ");
    let states =
        [NotifyState::Status(&line[..line.floor_char_boundary(500)]), NotifyState::ExtendTimeoutUsec(EXTENSION_US)];
    notify(&states[..1 + usize::from(starting)]);
}

pub fn alive() {
    notify(&[NotifyState::Watchdog]);
}
