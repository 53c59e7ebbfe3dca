//! Takes secrets out of what goes into a report. The journal holds text that pitviper has not vetted: what libraries
//! printed, and what was logged about rig files that have since changed.

use crate::config::{Address, Config, Source};
use crate::domain::{HIDDEN, redact};

const SCHEMES: [&str; 3] = ["rtsp", "mqtt", "http"];
/// A secret this short is hidden only where it stands by itself. Gaps inside other words would give it away.
const MAX_SHORT_SECRET_BYTES: usize = 5;

/// Knows the secrets of one rig.
#[derive(Default)]
pub struct Scrubber {
    /// What the rig's secret files hold, the longest first.
    secrets: Vec<String>,
    sources: Vec<Source>,
}

impl Scrubber {
    pub fn for_rig(config: Option<&Config>) -> Self {
        let Some(config) = config else { return Self::default() };
        let mut secrets = Vec::new();
        for (_, camera) in config.cameras() {
            secrets.extend(camera.password().ok().flatten().map(String::from));
        }
        let mut files = Vec::new();
        if let Some(mqtt) = &config.outputs.mqtt {
            files.extend([mqtt.password_file.clone(), mqtt.key_file.clone()]);
        }
        files.extend(config.outputs.http().map(|http| http.token_file));
        for content in files.iter().flatten().filter_map(|file| file.read("").ok()) {
            let (text, _encoding, _is_malformed) = encoding_rs::UTF_8.decode(&content);
            secrets.extend(text.lines().map(String::from));
        }
        secrets.retain(|secret| !secret.trim().is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { secrets, sources: config.cameras().map(|(_, camera)| camera.resolved.clone()).collect() }
    }

    /// Every line of the result ends with a line break, and has no other control character than tabs.
    pub fn scrub(&self, text: &str) -> String {
        text.lines().map(|line| self.scrub_line(line) + "\n").collect()
    }

    fn scrub_line(&self, line: &str) -> String {
        let mut line = line.to_owned();
        for secret in &self.secrets {
            line = hide(&line, secret);
        }
        line = redact(&line).split_inclusive(char::is_whitespace).map(with_safe_address).collect();
        for source in &self.sources {
            line = source.without_secrets(&line);
        }
        line.replace(|character: char| character.is_control() && character != '\t', " ")
    }
}

fn hide(line: &str, secret: &str) -> String {
    if secret.len() > MAX_SHORT_SECRET_BYTES {
        return line.replace(secret, HIDDEN);
    }
    let mut hidden = String::new();
    let mut rest = line;
    while let Some((before, after)) = rest.split_once(secret) {
        let is_inside_word = before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        hidden += before;
        hidden += if is_inside_word { secret } else { HIDDEN };
        rest = after;
    }
    hidden + rest
}

/// `word` with only the safe parts of any address in it.
fn with_safe_address(word: &str) -> String {
    let Some((before, _)) = word.split_once("://") else { return word.into() };
    let lower_case = before.to_ascii_lowercase();
    let Some(start) = SCHEMES.iter().filter_map(|scheme| lower_case.rfind(scheme)).max() else { return word.into() };
    let text =
        word[start..].trim_end_matches(|character: char| character.is_whitespace() || ").,:;'\"`".contains(character));
    // Advice may name a scheme alone.
    if text.ends_with("://") && text.matches(':').count() == 1 {
        return word.into();
    }
    let shown = Address::parse(text).map_or_else(|| HIDDEN.into(), |address| address.shown_to_strangers());
    format!("{}{shown}{}", &word[..start], &word[start + text.len()..])
}
