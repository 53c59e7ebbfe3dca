//! The commands and their flags.

use std::process::Command;

use super::listing::{Listing, assert_kept};
use crate::support::*;

/// What the hidden command `generate` prints for packagers.
const GENERATED: [&str; 6] = ["man", "bash", "zsh", "fish", "rig-schema", "message-schema"];

/// The first column of each row under `heading`, such as `-c, --config <FILE>`.
fn first_column<'a>(help: &'a str, heading: &str) -> Vec<&'a str> {
    // Descriptions that wrap are indented further than any row.
    const WRAPPED: &str = "       ";
    let section = help.lines().skip_while(|&line| line != heading).skip(1);
    let rows = section.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with(WRAPPED));
    rows.map(|row| row.trim_start().split("  ").next().unwrap()).collect()
}

fn add_arguments(listing: &mut Listing, command: &str, help: &str) {
    for index in 0..first_column(help, "Arguments:").len() {
        listing.insert(format!("{command} ARGUMENT{}", index + 1));
    }
    for option in first_column(help, "Options:") {
        let value = if option.contains('<') { " VALUE" } else { "" };
        for flag in option.split([',', ' ']).filter(|word| word.starts_with('-')) {
            listing.insert(format!("{command} {flag}{value}"));
        }
    }
}

#[test]
fn every_command_keeps_its_flags() {
    let mut listing = Listing::new();
    let overview = run(Command::new(binary()).arg("-h"));
    add_arguments(&mut listing, "pitviper", &overview);
    for command in first_column(&overview, "Commands:").into_iter().filter(|&command| command != "help") {
        let help = run(Command::new(binary()).args([command, "-h"]));
        add_arguments(&mut listing, &format!("pitviper {command}"), &help);
    }
    for what in GENERATED {
        assert!(!run(Command::new(binary()).args(["generate", what])).is_empty());
        listing.insert(format!("pitviper generate {what}"));
    }
    assert_kept("commands.txt", &listing);
}
