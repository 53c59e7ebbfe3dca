//! Tests of the built binary, as an operator uses it.

mod accuracy;
mod calibration;
mod cameras;
mod caps;
mod commands;
mod engines;
mod forms;
mod gpu;
mod layout;
mod models;
mod service;
mod simulation;
mod support;
