//! Notifications to systemd. Outside it they go nowhere, and a failed one changes nothing here.

use sd_notify::NotifyState;

/// Each report during a start or a reload buys this much more time, so that slow work meets no timeout.
const EXTENSION_US: u32 = 60_000_000;
const MAX_STATUS_BYTES: usize = 500;

fn notify(states: &[NotifyState]) {
    let _ = sd_notify::notify(states);
}

pub fn ready() {
    notify(&[NotifyState::Ready]);
}

pub fn reloading() {
    let mut states = vec![NotifyState::Reloading];
    states.extend(NotifyState::monotonic_usec_now());
    notify(&states);
}

pub fn stopping() {
    notify(&[NotifyState::Stopping]);
}

/// The line that `systemctl status` shows.
pub fn status(line: &str) {
    let line = line.replace('\n', " ");
    notify(&[NotifyState::Status(&line[..line.floor_char_boundary(MAX_STATUS_BYTES)])]);
}

pub fn extend_timeout() {
    notify(&[NotifyState::ExtendTimeoutUsec(EXTENSION_US)]);
}

/// Feeds the watchdog.
pub fn alive() {
    notify(&[NotifyState::Watchdog]);
}
