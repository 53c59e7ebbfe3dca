//! A daemon that detects objects with a visible and an infrared camera. Its interface is the command line, the rig
//! file and the message; the library has only the entry point.
//!
//! A frame goes one way: `capture`, `pairing`, `detect`, `fusion`, `output`. `daemon` joins those stages.

mod capture;
mod choice;
mod cli;
mod config;
mod daemon;
mod detect;
mod domain;
mod engine;
mod error;
mod fusion;
mod gpu;
mod model;
mod output;
mod pairing;
mod store;
mod telemetry;
mod thread;

#[cfg(test)]
#[path = "../tests/common/mod.rs"]
mod testing;

pub use cli::main;
