//! Keeps secrets out of text that is shown or logged.

const HIDDEN: &str = "***";
/// Keys of the rig file whose values are hidden.
const SECRET_KEYS: [&str; 2] = ["password:", "token:"];
/// Pipeline properties and URL parameters whose values are hidden, in lower case.
const SECRET_PARAMETERS: [&str; 6] = ["user-pw=", "password=", "passwd=", "pwd=", "passphrase=", "token="];

/// Hides the passwords in addresses and in pipeline properties. Every log line and error passes through this.
pub fn redact(text: &str) -> String {
    let mut redacted = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let line = hide_quoted_setting(line);
        for word in line.split_inclusive(char::is_whitespace) {
            let mut word = word.to_owned();
            hide_url_password(&mut word);
            hide_parameters(&mut word);
            redacted.push_str(&word);
        }
    }
    redacted
}

/// An error in the rig file quotes its line, as in `12 | password: x`. That may be a secret that was written where its
/// file's name belongs.
fn hide_quoted_setting(line: &str) -> String {
    let after_number = line.trim_start().trim_start_matches(|character: char| character.is_ascii_digit());
    if !after_number.starts_with(" | ") {
        return line.to_owned();
    }
    let Some(value_start) = SECRET_KEYS.iter().filter_map(|key| end_of(key, line)).min() else {
        return line.to_owned();
    };
    let ending = if line.ends_with('\n') { "\n" } else { "" };
    format!("{} {HIDDEN}{ending}", &line[..value_start])
}

fn hide_url_password(word: &mut String) {
    // A password may itself hold `@` or `/`, so it is taken to run to the last `@`.
    if let Some(login_start) = end_of("://", word)
        && let Some(login_end) = word.rfind('@')
        && let Some(login) = word.get(login_start..login_end)
        && let Some(password_offset) = end_of(":", login)
    {
        word.replace_range(login_start + password_offset..login_end, HIDDEN);
    }
}

fn hide_parameters(word: &mut String) {
    let ends_value = |character: char| character == '&' || character.is_whitespace();
    for parameter in SECRET_PARAMETERS {
        if let Some(start) = end_of(parameter, &word.to_ascii_lowercase()) {
            let rest = &word[start..];
            let length = rest.find(ends_value).unwrap_or(rest.len());
            word.replace_range(start..start + length, HIDDEN);
        }
    }
}

/// The position just after the first `pattern` in `text`.
fn end_of(pattern: &str, text: &str) -> Option<usize> {
    let start = text.find(pattern)?;
    Some(start + pattern.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_go_and_the_rest_stays() {
        assert_eq!(
            redact("open rtsp://admin:p@ss/w0rd@10.0.0.9:554/live failed"),
            "open rtsp://admin:***@10.0.0.9:554/live failed"
        );
        assert_eq!(redact("rtspsrc user-pw=secret ! x"), "rtspsrc user-pw=*** ! x");
        assert_eq!(redact("rtsp://cam/a?user=u&Password=secret&b=1"), "rtsp://cam/a?user=u&Password=***&b=1");
        assert_eq!(redact("rtsp://cam:554/live pitviper@gate"), "rtsp://cam:554/live pitviper@gate");
    }
}
