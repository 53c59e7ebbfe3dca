//! Files that the package and the repository carry, made from the code so that they cannot drift from it.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, terminal};
use crate::error::{Result, failure};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum What {
    Man,
    Bash,
    Zsh,
    Fish,
    RigSchema,
    MessageSchema,
}

pub fn run(what: What) -> Result<()> {
    let shown = Cli::command().get_subcommands().filter(|command| !command.is_hide_set()).cloned().collect::<Vec<_>>();
    let about = Cli::command().get_about().cloned().unwrap_or_default();
    let (mut command, mut text) =
        (clap::Command::new("pitviper").version(env!("CARGO_PKG_VERSION")).about(about).subcommands(shown), Vec::new());
    let mut complete =
        |shell: Shell, text: &mut Vec<u8>| clap_complete::generate(shell, &mut command, "pitviper", text);
    match what {
        What::Bash => complete(Shell::Bash, &mut text),
        What::Zsh => complete(Shell::Zsh, &mut text),
        What::Fish => complete(Shell::Fish, &mut text),
        What::Man => manual(&command, &mut text).map_err(|error| failure!("{error}"))?,
        What::RigSchema => return terminal::report(true, &schemars::schema_for!(crate::config::Config), String::new),
        What::MessageSchema => {
            return terminal::report(true, &schemars::schema_for!(crate::domain::Message), String::new);
        }
    }
    terminal::print(String::from_utf8_lossy(&text).trim_end()).map(drop)
}

/// One page, with a section for each command.
fn manual(command: &clap::Command, text: &mut Vec<u8>) -> std::io::Result<()> {
    use std::io::Write;
    let page = clap_mangen::Man::new(command.clone());
    page.render_title(text)?;
    page.render_name_section(text)?;
    writeln!(text, ".SH SYNOPSIS\n\\fBpitviper\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n.SH COMMANDS")?;
    for sub in command.get_subcommands() {
        let mut options = Vec::new();
        clap_mangen::Man::new(sub.clone().disable_help_flag(true)).render_options_section(&mut options)?;
        let options = String::from_utf8_lossy(&options);
        let body = options.split_once(".SH OPTIONS\n").map_or("", |(_, body)| body);
        write!(
            text,
            ".SS {}\n{}.\n{body}",
            sub.get_name(),
            sub.get_about().map(ToString::to_string).unwrap_or_default()
        )?;
    }
    writeln!(text, ".SH EXIT STATUS\n0 success, 78 a bad rig file or model, 2 bad usage, 1 anything else.")?;
    writeln!(
        text,
        ".SH FILES\n.TP\n{}\nThe rig file.\n.TP\n/usr/share/doc/pitviper\nThe manual and sample rig files.",
        crate::config::DEFAULT_PATH
    )
}
