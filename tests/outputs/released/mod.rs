//! What release 1 offered keeps working. tests/stored/README.md says how its interface and files were recorded.

mod commands;
mod files;
mod listing;
mod rig_file;
mod service;
