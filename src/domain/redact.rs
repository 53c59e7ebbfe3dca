/// Hides the passwords in addresses and in pipeline properties. Every log line and error passes through this.
pub fn redact(text: &str) -> String {
    text.split_inclusive('\n')
        .flat_map(|line| setting(line).split_inclusive(char::is_whitespace).map(word).collect::<Vec<_>>())
        .collect()
}

/// An error in the rig file quotes its line, which may be a secret that was written where its file's name belongs.
fn setting(line: &str) -> String {
    let quoted = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(" | ");
    let value = ["password:", "token:"].iter().filter_map(|key| Some(line.find(key)? + key.len())).min();
    match value.filter(|_| quoted) {
        Some(start) => format!("{} ***{}", &line[..start], if line.ends_with('\n') { "\n" } else { "" }),
        None => line.to_owned(),
    }
}

fn word(word: &str) -> String {
    let mut word = word.to_owned();
    // A password may itself hold `@` or `/`, so it is taken to run to the last `@`.
    if let Some(start) = word.find("://").map(|at| at + 3)
        && let Some(end) = word.rfind('@')
        && let Some(colon) = word.get(start..end).and_then(|login| login.find(':'))
    {
        word.replace_range(start + colon + 1..end, "***");
    }
    for key in ["user-pw=", "password=", "passwd=", "pwd=", "passphrase=", "token="] {
        if let Some(start) = word.to_ascii_lowercase().find(key).map(|at| at + key.len()) {
            let end =
                word[start..].find(|c: char| c == '&' || c.is_whitespace()).map_or(word.len(), |length| start + length);
            word.replace_range(start..end, "***");
        }
    }
    word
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
