//! A daemon that detects objects with a visible and an infrared camera. Its interface is the command line, the rig
//! file and the message; the library has only the entry point.
//!
//! A frame goes one way: `capture`, `pairing`, `detect`, `fusion`, `alarms`, `output`. `rig` joins those stages. The
//! modules stand in rows, and each imports only from the rows below its own: `docs/architecture.md` has the map.

mod alarms;
mod calibrate;
mod capture;
mod cli;
mod config;
mod daemon;
mod dataset;
mod detect;
mod domain;
mod engine;
mod error;
mod fusion;
mod gpu;
mod health;
mod history;
mod imaging;
mod model;
mod models;
mod netspec;
mod output;
mod pairing;
mod process;
mod reading;
mod rig;
mod store;
mod sync;
mod tailoring;
mod telemetry;
mod video;

#[cfg(test)]
#[path = "../tests/common/mod.rs"]
mod testing;

pub use cli::main;
