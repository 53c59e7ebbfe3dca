//! Files that the package and the repository carry, made from the code so that they cannot drift from it.

use std::io::{self, Write};

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use super::terminal;
use crate::capture::simulated::{Renderer, SECONDS};
use crate::config::{Config, DEFAULT_PATH};
use crate::domain::{Camera, Message};
use crate::error::{Result, failure};
use crate::process::stdout;

/// The file to print.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum What {
    Man,
    Bash,
    Zsh,
    Fish,
    RigSchema,
    MessageSchema,
    // Raw frames of the simulated rig, for tests that play cameras.
    SimulatedFrames,
}

/// `program` is the definition of the whole command line.
pub fn run(what: What, program: &Command) -> Result<()> {
    let program = without_hidden_commands(program);
    let bytes = match what {
        What::Man => manual_page(&program).map_err(|error| failure!("{error}"))?,
        What::Bash => completions(Shell::Bash, program),
        What::Zsh => completions(Shell::Zsh, program),
        What::Fish => completions(Shell::Fish, program),
        What::RigSchema => return terminal::print_json(&schemars::schema_for!(Config)),
        What::MessageSchema => return terminal::print_json(&schemars::schema_for!(Message)),
        What::SimulatedFrames => return simulated_frames(),
    };
    terminal::print(String::from_utf8_lossy(&bytes).trim_end())?;
    Ok(())
}

/// For each tenth of a second, the visible frame in RGB and then the infrared one in 16-bit little-endian grey.
fn simulated_frames() -> Result<()> {
    let renderers = Camera::BOTH.map(Renderer::new);
    for tenth in 0..SECONDS as u32 * 10 {
        for renderer in &renderers {
            let image = renderer.render(tenth as f32 / 10.0)?;
            stdout::write(image.bytes()).map_err(|error| failure!("cannot write a frame: {error}"))?;
        }
    }
    Ok(())
}

fn without_hidden_commands(program: &Command) -> Command {
    let about = program.get_about().cloned().unwrap_or_default();
    let shown = program.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    Command::new("pitviper").version(env!("CARGO_PKG_VERSION")).about(about).subcommands(shown)
}

fn completions(shell: Shell, mut program: Command) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "pitviper", &mut script);
    script
}

/// One page in roff, with a section for each command.
fn manual_page(program: &Command) -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    let manual = Man::new(program.clone());
    manual.render_title(&mut page)?;
    manual.render_name_section(&mut page)?;
    writeln!(page, ".SH SYNOPSIS")?;
    writeln!(page, "\\fBpitviper\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]")?;
    writeln!(page, ".SH COMMANDS")?;
    for command in program.get_subcommands() {
        write_command_section(&mut page, command)?;
    }
    writeln!(page, ".SH EXIT STATUS")?;
    writeln!(page, "0 success, 78 a bad rig file or model, 2 bad usage, 1 anything else.")?;
    writeln!(page, ".SH FILES")?;
    writeln!(page, ".TP\n{DEFAULT_PATH}\nThe rig file.")?;
    writeln!(page, ".TP\n/usr/share/doc/pitviper\nThe manual and sample rig files.")?;
    Ok(page)
}

fn write_command_section(page: &mut Vec<u8>, command: &Command) -> io::Result<()> {
    let about = command.get_about().cloned().unwrap_or_default();
    writeln!(page, ".SS {}", command.get_name())?;
    writeln!(page, "{about}.")?;

    let mut options = Vec::new();
    let manual = Man::new(command.clone().disable_help_flag(true));
    manual.render_options_section(&mut options)?;
    // The options belong under the command's heading, so their own is cut off.
    if let Some((_, body)) = String::from_utf8_lossy(&options).split_once(".SH OPTIONS\n") {
        write!(page, "{body}")?;
    }
    Ok(())
}
