//! Sets one key in a YAML text, and keeps the rest of it as it was written.
//!
//! YAML can be written in too many ways to trust an edit. So the likely edits are tried in turn, the neatest first, and
//! one counts only if its result reads as the original does, apart from that key.

use std::ops::Range;

use serde_json::Value;

use super::outline::{Entry, Kind, Node};

const INDENT: &str = "  ";
const LINE_BREAKS: [char; 2] = ['\r', '\n'];

/// `text` with `key`, a path such as `fusion.calibration`, set to the scalar `value`. `None` if that would change
/// anything else, as it does in a section that an alias repeats elsewhere.
pub fn set(text: &str, key: &str, value: &Value) -> Option<String> {
    let path: Vec<&str> = key.split('.').collect();
    let mut wanted: Value = serde_saphyr::from_str(text).ok()?;
    *place_of(&mut wanted, &path)? = value.clone();

    let editor = Editor { text, value: scalar_text(value) };
    let splices = editor.splices(&Node::parse(text)?, &path);
    let mut results = splices.iter().filter_map(|splice| splice.apply(text));
    results.find(|result| serde_saphyr::from_str::<Value>(result).is_ok_and(|read| read == wanted))
}

/// How `value` is written: a file's name as it is, and any other text as JSON, which is also YAML.
pub fn scalar_text(value: &Value) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-./".contains(character);
    match value.as_str() {
        Some(name) if name.ends_with(".yaml") && name.chars().all(is_plain) => name.into(),
        _ => value.to_string(),
    }
}

/// The value at `path`, with any missing sections made.
fn place_of<'a>(top: &'a mut Value, path: &[&str]) -> Option<&'a mut Value> {
    let mut place = top;
    for part in path {
        if place.is_null() {
            *place = Value::Object(Default::default());
        }
        place = place.as_object_mut()?.entry(*part).or_insert(Value::Null);
    }
    Some(place)
}

/// Some bytes of a text, and what to put in their place.
struct Splice {
    bytes: Range<usize>,
    text: String,
}

impl Splice {
    fn insert(at: usize, text: String) -> Self {
        Self { bytes: at..at, text }
    }

    fn apply(&self, text: &str) -> Option<String> {
        Some([text.get(..self.bytes.start)?, &self.text, text.get(self.bytes.end..)?].concat())
    }
}

/// Proposes edits that put `value` into `text`.
struct Editor<'a> {
    text: &'a str,
    value: String,
}

impl Editor<'_> {
    fn splices(&self, mapping: &Node, path: &[&str]) -> Vec<Splice> {
        let Kind::Mapping { is_flow, .. } = mapping.kind else { return Vec::new() };
        let Some((name, rest)) = path.split_first() else { return Vec::new() };
        match mapping.entry(name) {
            Some(entry) if matches!(entry.value.kind, Kind::Mapping { .. }) => self.splices(entry.value, rest),
            Some(entry) => self.replace_value(&entry, rest, is_flow),
            None if is_flow => self.add_to_flow(mapping, path),
            None => self.add_to_block(mapping, path),
        }
    }

    fn replace_value(&self, entry: &Entry, rest: &[&str], is_in_flow: bool) -> Vec<Splice> {
        let Entry { key, value } = entry;
        let mut new = self.flow_value(rest);
        if matches!(value.kind, Kind::Alias) && !rest.is_empty() {
            let alias = self.text.get(value.bytes.clone()).unwrap_or_default();
            new = format!("{{<<: {alias}, {}}}", self.flow_entry(rest));
        }

        let mut splices = Vec::new();
        if !is_in_flow && !rest.is_empty() {
            let indent = self.indent_at(key.bytes.start) + INDENT;
            splices.push(self.add_lines(key.bytes.end, &indent, rest));
        }
        let end = self.end_of_content(value.bytes.end);
        if value.bytes.start < end {
            splices.push(Splice { bytes: value.bytes.start..end, text: new.clone() });
        }
        // An empty value has no place of its own, and a tag or the sign of a block scalar stands before a value's.
        let after_key = self.text.get(key.bytes.end..).unwrap_or_default();
        let colon = self.text.len() - after_key.trim_start().len();
        for end in [colon + 1, end.max(key.bytes.end), key.bytes.end] {
            splices.push(Splice { bytes: key.bytes.end..end, text: format!(": {new}") });
        }
        splices
    }

    fn add_to_flow(&self, mapping: &Node, path: &[&str]) -> Vec<Splice> {
        let entry = self.flow_entry(path);
        let after_brace = mapping.bytes.start + 1;
        let Some(last) = mapping.children().last() else { return vec![Splice::insert(after_brace, entry)] };
        vec![Splice::insert(last.bytes.end, format!(", {entry}")), Splice::insert(after_brace, format!("{entry}, "))]
    }

    fn add_to_block(&self, mapping: &Node, path: &[&str]) -> Vec<Splice> {
        let first_line = self.line_start(mapping.bytes.start);
        let indent = self.indent_at(mapping.bytes.start);
        let after_last = self.add_lines(self.end_of_content(mapping.bytes.end), &indent, path);
        // A line after a block scalar can change how that ends.
        let before_first = Splice::insert(first_line, self.block_entry(&indent, path) + self.line_ending());
        vec![after_last, before_first]
    }

    /// Adds the entry below the line that holds the byte `at`.
    fn add_lines(&self, at: usize, indent: &str, path: &[&str]) -> Splice {
        let to_line_end = self.text.get(at..).and_then(|rest| rest.find(LINE_BREAKS));
        let line_end = to_line_end.map_or(self.text.len(), |length| at + length);
        Splice::insert(line_end, format!("{}{}", self.line_ending(), self.block_entry(indent, path)))
    }

    fn block_entry(&self, indent: &str, path: &[&str]) -> String {
        let line = |(depth, part): (usize, &&str)| format!("{indent}{}{part}:", INDENT.repeat(depth));
        let lines: Vec<String> = path.iter().enumerate().map(line).collect();
        format!("{} {}", lines.join(self.line_ending()), self.value)
    }

    fn flow_entry(&self, path: &[&str]) -> String {
        format!("{}: {}", path[0], self.flow_value(&path[1..]))
    }

    fn flow_value(&self, path: &[&str]) -> String {
        if path.is_empty() { self.value.clone() } else { format!("{{{}}}", self.flow_entry(path)) }
    }

    fn before(&self, at: usize) -> &str {
        self.text.get(..at).unwrap_or_default()
    }

    /// `end`, less the white space before it, which a block scalar takes for its own.
    fn end_of_content(&self, end: usize) -> usize {
        self.before(end).trim_end().len()
    }

    fn line_start(&self, at: usize) -> usize {
        self.before(at).rfind(LINE_BREAKS).map_or(0, |line_break| line_break + 1)
    }

    fn indent_at(&self, at: usize) -> String {
        self.text[self.line_start(at)..].chars().take_while(|&character| character == ' ').collect()
    }

    fn line_ending(&self) -> &'static str {
        ["\r\n", "\r"].into_iter().find(|ending| self.text.contains(ending)).unwrap_or("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calibrated(text: &str) -> Option<String> {
        set(text, "fusion.calibration", &"c.yaml".into())
    }

    /// In these `@` stands for the new key and its value.
    const EDITS: [[&str; 2]; 24] = [
        ["a: 1 # é\n# end\n", "a: 1 # é\nfusion:\n  @\n# end\n"],
        ["a: 1", "a: 1\nfusion:\n  @"],
        ["---\n  a: [1,\n    2]\n...\n", "---\n  a: [1,\n    2]\n  fusion:\n    @\n...\n"],
        ["a:\n- b: 1\n  c:\n", "a:\n- b: 1\n  c:\nfusion:\n  @\n"],
        ["a: |\n  text\nfusion:\n", "a: |\n  text\nfusion:\n  @\n"],
        ["a: |+\n  text\n\n", "fusion:\n  @\na: |+\n  text\n\n"],
        ["fusion: # why\n  # mode: blend\na: 1\n", "fusion: # why\n  @\n  # mode: blend\na: 1\n"],
        ["fusion: ~ # why\n", "fusion: {@} # why\n"],
        ["fusion: null\n", "fusion: {@}\n"],
        ["fusion:\n    mode: late # why\n\na: 1\n", "fusion:\n    mode: late # why\n    @\n\na: 1\n"],
        ["fusion: &f\n  mode: late\n", "fusion: &f\n  mode: late\n  @\n"],
        ["fusion: {}\n", "fusion: {@}\n"],
        ["fusion: { mode: late, } # why\n", "fusion: { mode: late, @, } # why\n"],
        ["{\"a\": {\"b\": [1]}}", "{\"a\": {\"b\": [1]}, fusion: {@}}"],
        ["{a: 1, fusion}", "{a: 1, fusion: {@}}"],
        ["fusion:\n  calibration: old.yaml  # why\n", "fusion:\n  @  # why\n"],
        ["'fusion': {calibration: 'it''s', mode: late}", "'fusion': {@, mode: late}"],
        ["fusion:\n  calibration: \"old\" # why\n", "fusion:\n  @ # why\n"],
        ["fusion:\n  calibration: # why\n  mode: late\n", "fusion:\n  @ # why\n  mode: late\n"],
        ["fusion:\n  calibration: >-\n    old\n\na: 1\n", "fusion:\n  calibration: >-\n    c.yaml\n\na: 1\n"],
        ["a: &a old\nfusion: {calibration: *a}\n", "a: &a old\nfusion: {@}\n"],
        ["a: &a {mode: late}\nfusion: *a\n", "a: &a {mode: late}\nfusion: {<<: *a, @}\n"],
        ["a: &a {calibration: old}\nfusion:\n  <<: *a\n", "a: &a {calibration: old}\nfusion:\n  <<: *a\n  @\n"],
        ["# fusion:\na: {fusion: 'fusion:'}\n", "# fusion:\na: {fusion: 'fusion:'}\nfusion:\n  @\n"],
    ];

    #[test]
    fn only_the_key_changes_however_the_file_is_written() {
        let mut wrong = Vec::new();
        for ending in ["\n", "\r\n", "\r"] {
            for [before, after] in EDITS {
                let ending = if before.contains('\n') { ending } else { "\n" };
                let after = after.replace('@', "calibration: c.yaml").replace('\n', ending);
                let edited = calibrated(&before.replace('\n', ending));
                if edited.as_ref() != Some(&after) {
                    wrong.push(format!("{edited:?} is not {after:?}"));
                }
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    #[test]
    fn an_edit_that_would_show_elsewhere_is_refused() {
        assert_eq!(calibrated("fusion: &f {mode: late}\na: *f\n"), None);
        assert_eq!(calibrated("fusion: {calibration: &c old}\na: *c\n"), None);
        assert_eq!(calibrated("fusion: [1]\n"), None);
    }

    #[test]
    fn any_name_stays_text() {
        for name in ["true", "1.5", "a: b #c.yaml", "x\"}\n.yaml", "*é.yaml"] {
            let edited = set("fusion: {}", "fusion.calibration", &name.into()).unwrap();
            assert_eq!(serde_saphyr::from_str::<Value>(&edited).unwrap()["fusion"]["calibration"], name);
        }
    }
}
