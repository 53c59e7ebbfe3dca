//! The list of commands, and the program's entry point, which runs one of them.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use super::arguments::{RigFile, RigReport};
use super::{
    alarms, arm, bench, build, calibrate, check, demo, doctor, eval, export, generate, init, inspect, record, replay,
    status,
};
use crate::domain::HIDDEN;
use crate::error::{Result, failure};
use crate::output::Style;
use crate::telemetry::{Event, jetson, logging};
use crate::{daemon, engine, process};

/// Detects objects and raises alarms with a visible and an infrared camera, on NVIDIA Jetson.
#[derive(Parser)]
#[command(
    name = "pitviper",
    version,
    after_help = "Exit status: 0 success, 78 a bad rig file or model, 2 bad usage, 1 anything else."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon
    Run(RigFile),
    /// Detect in every frame of a rig's recordings, and print the messages as JSON lines
    Replay(replay::Arguments),
    /// Validate the rig file and its model, without cameras or a GPU
    Check(RigReport),
    /// Show what a model is, how it will be fed and read, and what would stop it building
    Inspect(Box<inspect::Arguments>),
    /// Build and verify the TensorRT engine now
    Build(RigReport),
    /// Find the alignment of the two cameras from ordinary scenes
    Calibrate(calibrate::Arguments),
    /// Save synchronised pairs with the model's boxes, to measure and train with
    Record(record::Arguments),
    /// Write labelled pairs as a network is fed them, in Ultralytics' layout
    Export(export::Arguments),
    /// Measure the accuracy of each camera and of the fusion on labelled pictures, and compare models
    Eval(eval::Arguments),
    /// Time each stage beside the bare engine
    Bench(bench::Arguments),
    /// Write a rig file for the cameras found or named
    Init(init::Arguments),
    /// Diagnose this device
    Doctor(doctor::Arguments),
    /// Show the running daemon's state
    Status(RigReport),
    /// List the stored alarms, newest first
    Alarms(alarms::Arguments),
    /// Arm the alarms, whatever their schedules say
    Arm(arm::Arguments),
    /// Disarm the alarms, whatever their schedules say
    Disarm(RigFile),
    /// Try pitviper with no hardware
    Demo(demo::Arguments),
    /// Print the manual page, shell completions or a JSON Schema
    #[command(hide = true)]
    Generate { what: generate::What },
    #[command(hide = true)]
    Worker { parent: i32 },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    process::preload_libraries();
    if jetson::is_jetson() {
        process::forget_display();
    }
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) => return refuse_arguments(&error),
    };
    logging::install();
    let exit_code = match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            Event::Fatal.entry().error(&error);
            ExitCode::from(error.exit_status())
        }
    };
    log::logger().flush();
    exit_code
}

/// Prints the help or the mistake. A mistake quotes its argument, which may be a camera's address with its password.
fn refuse_arguments(error: &clap::Error) -> ExitCode {
    let text = error.to_string();
    let mut safe_text = text.clone();
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        if let Some((_, after_scheme)) = argument.split_once(":/")
            && !after_scheme.is_empty()
        {
            safe_text = safe_text.replace(after_scheme, HIDDEN);
        }
    }
    if !error.use_stderr() || safe_text == text {
        error.exit();
    }
    eprint!("{safe_text}");
    ExitCode::from(error.exit_code() as u8)
}

fn run(command: Command) -> Result<()> {
    process::stdout::reserve().map_err(|error| failure!("cannot set standard output aside: {error}"))?;
    match command {
        Command::Run(rig) => daemon::run(rig.load()?, Style::Json),
        Command::Replay(arguments) => replay::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Inspect(arguments) => inspect::run(&arguments),
        Command::Build(arguments) => build::run(&arguments),
        Command::Calibrate(arguments) => calibrate::run(&arguments),
        Command::Record(arguments) => record::run(&arguments),
        Command::Export(arguments) => export::run(&arguments),
        Command::Eval(arguments) => eval::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Init(arguments) => init::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Status(arguments) => status::run(&arguments),
        Command::Alarms(arguments) => alarms::run(&arguments),
        Command::Arm(arguments) => arm::arm(&arguments),
        Command::Disarm(rig) => arm::disarm(&rig),
        Command::Demo(arguments) => demo::run(&arguments),
        Command::Generate { what } => generate::run(what, &Cli::command()),
        Command::Worker { parent } => engine::worker_main(parent),
    }
}
