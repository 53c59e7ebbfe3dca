//! Tests of the built binary, as an operator uses it.

mod accuracy;
mod alignment;
mod calibration;
mod cameras;
mod campaign;
mod caps;
mod commands;
mod engines;
mod exits;
mod forms;
mod gpu;
mod labels;
mod layout;
mod models;
mod pairing;
mod regions;
mod reload;
mod secrets;
mod service;
mod simulation;
mod sources;
mod support;
mod tamper;
mod thermal;
