//! The outputs, tried from outside: the real binary on the simulated rig, with Mosquitto, promtool and Chromium.

mod support;

// Tests start in the order of their names, and this module has the longest.
mod broker_outages;
mod delivery;
mod health;
mod http;
mod metrics;
mod mqtt;
mod page;
mod released;
mod settings;
mod spool;
mod tls;
