//! The outputs, tried from outside: the real binary on the simulated rig, with Mosquitto, promtool and Chromium.

mod support;

// Tests start in the order of their names, and the first two modules have the longest.
mod alarms;
mod broker_outages;
mod delivery;
mod evidence;
mod health;
mod http;
mod metrics;
mod mqtt;
mod page;
mod released;
mod settings;
mod spool;
mod tls;
mod video;
