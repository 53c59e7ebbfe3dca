//! The command line: one module for each command.

mod alarms;
mod arguments;
mod arm;
mod bench;
mod build;
mod calibrate;
mod check;
mod commands;
mod demo;
mod doctor;
mod eval;
mod export;
mod generate;
mod init;
mod inspect;
mod record;
mod replay;
mod status;
mod terminal;

use arguments::{RigFile, RigReport};
pub use commands::main;
