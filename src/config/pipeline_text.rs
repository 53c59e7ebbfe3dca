//! Shows an operator's GStreamer pipeline without its secrets, however it is quoted or mistyped.
//!
//! The text is cut into stages at each `!` that stands alone. Within a stage, nothing after a possible secret is
//! trusted but the properties that are known to be harmless.

use super::address::Address;
use crate::domain::{HIDDEN, names_a_secret, quotable};

/// Sources that log in nowhere.
const LOCAL_SOURCES: [&str; 5] = ["videotestsrc", "v4l2src", "nvarguscamerasrc", "filesrc", "multifilesrc"];
/// The properties of other sources whose values are shown.
const HARMLESS_PROPERTIES: [&str; 11] = [
    "latency",
    "protocols",
    "host",
    "port",
    "name",
    "device",
    "is-live",
    "do-timestamp",
    "drop-on-latency",
    "timeout",
    "tcp-timeout",
];
/// The names that are shown even after a possible secret, though their values are not.
const LOGIN_PROPERTIES: [&str; 4] = ["location", "uri", "user-id", "user-pw"];
/// A name that is this like a known one is taken for a misspelling of it.
const MIN_LIKENESS: f64 = 0.7;

pub fn shown(pipeline: &str) -> String {
    let words = words(pipeline);
    let stages: Vec<&[&str]> = words.split(|word| *word == "!").collect();
    let mut shown_stages = Vec::new();
    for (index, stage) in stages.iter().enumerate() {
        let shown = shown_stage(stage, index == 0);
        // A later `@` that is in no address of its own shows that this stage's login goes on.
        let mut later = stages[index + 1..].iter().copied().flatten();
        let goes_on = shown.contains(HIDDEN) && later.any(|word| word.contains('@') && !word.contains("://"));
        shown_stages.push(shown);
        if goes_on {
            break;
        }
    }
    shown_stages.join(" ! ")
}

/// Splits at white space, except within quotes or after a backslash. An open quote runs to the end.
fn words(pipeline: &str) -> Vec<&str> {
    let mut open_quote = None;
    let mut is_escaped = false;
    let ends_word = |character: char| {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            _ if open_quote == Some(character) => open_quote = None,
            _ if open_quote.is_some() => {}
            '"' | '\'' => open_quote = Some(character),
            _ => return character.is_whitespace(),
        }
        false
    };
    pipeline.split(ends_word).filter(|word| !word.is_empty()).collect()
}

fn shown_stage(stage: &[&str], is_first: bool) -> String {
    let is_source = |word: &&str| word.contains("src") || word.contains("uri");
    let is_local = stage.first().is_some_and(|element| LOCAL_SOURCES.contains(element));
    let may_log_in = !is_local && (is_first || stage.iter().any(is_source));
    let mut shown: Vec<String> = Vec::new();
    let mut follows_secret = false;
    for (index, word) in stage.iter().enumerate() {
        let login_goes_on = stage[index + 1..].iter().any(|later| later.contains('@'));
        let is_open = !follows_secret && (!may_log_in || (index == 0 && !word.contains('=')));
        let shown_word = if is_open && is_harmless(word) {
            word.to_string()
        } else {
            shown_property(word, follows_secret, login_goes_on)
        };
        follows_secret |= shown_word.contains(HIDDEN);
        if shown_word != HIDDEN || shown.last().is_none_or(|last| !last.ends_with(HIDDEN)) {
            shown.push(shown_word);
        }
    }
    shown.join(" ")
}

/// Whether a word outside a network source, such as an element, caps or a property, has no sign of a secret.
fn is_harmless(word: &str) -> bool {
    let has_address = word.contains(['@', '?']) || word.contains(":/");
    let has_secret_name = word.rsplit_once('=').is_some_and(|(names, _)| names.split('=').any(names_a_secret));
    let is_stray_name = !word.contains('=') && (word.contains("-pw") || word.starts_with("pass"));
    !has_address && !has_secret_name && !is_stray_name
}

fn shown_property(word: &str, follows_secret: bool, login_goes_on: bool) -> String {
    let Some((name, value)) = word.split_once('=') else { return HIDDEN.into() };
    let is_name = name.chars().all(|character| character.is_ascii_lowercase() || matches!(character, '-' | '_'));
    let mut known_names = HARMLESS_PROPERTIES.iter().chain(&LOGIN_PROPERTIES);
    let is_like_known = known_names.any(|known| strsim::normalized_damerau_levenshtein(name, known) >= MIN_LIKENESS);
    if !is_name || (follows_secret && !is_like_known) {
        return HIDDEN.into();
    }
    let value = value.trim_matches(['"', '\'']);
    match Address::parse(value) {
        Some(address) if matches!(name, "location" | "uri") && !login_goes_on => format!("{name}={address}"),
        _ if HARMLESS_PROPERTIES.contains(&name) => format!("{name}={}", quotable(value)),
        _ => format!("{name}={HIDDEN}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipeline_without_a_login_is_shown_whole() {
        for pipeline in [
            "videotestsrc pattern=ball ! video/x-raw(memory:NVMM), width=640 ! videocrop left=320",
            "rtspsrc location=rtsp://cam/live latency=0 ! rtph264depay ! avdec_h264",
        ] {
            assert_eq!(shown(pipeline), pipeline);
        }
    }

    #[test]
    fn a_secret_is_left_out_with_what_may_be_the_rest_of_it() {
        for (pipeline, expected) in [
            (r#"rtspsrc user-pw="a ! b" latency=0 ! queue"#, "rtspsrc user-pw=*** latency=0 ! queue"),
            ("rtspsrc usr-pv=a b c=d ! queue", "rtspsrc usr-pv=*** ! queue"),
            ("rtspsrc user-pw='a ! queue", "rtspsrc user-pw=***"),
            ("rtspsrc location=rtsp://me:12 b@cam ! queue", "rtspsrc location=*** ! queue"),
            ("rtspsrc location=rtsp://me:a ! b ! c@cam ! queue", "rtspsrc location=***"),
        ] {
            assert_eq!(shown(pipeline), expected);
        }
    }
}
