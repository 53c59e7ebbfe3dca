//! A model's class names: the value of `model.labels`, and the files that it may name.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::yaml::Mistake;
use crate::error::{Error, Result, bad_input};
use crate::store;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A file with one name on each line, or the names themselves.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Labels {
    File(PathBuf),
    Names(Vec<String>),
}

/// By hand, because a derived untagged enum would not say what is expected.
impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LabelsVisitor)
    }
}

struct LabelsVisitor;

impl<'de> Visitor<'de> for LabelsVisitor {
    type Value = Labels;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a file name or a list of names")
    }

    fn visit_str<E>(self, path: &str) -> Result<Labels, E> {
        Ok(Labels::File(path.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Labels, A::Error> {
        let names = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        Ok(Labels::Names(names))
    }
}

/// Reads one name from each line, or the `names` of a YAML data set description.
pub fn read_labels(path: &Path) -> Result<Vec<String>> {
    let unreadable = |error| Error::unreadable(path.display(), &error, "Name a text file of class names");
    let text = store::read_text(path, MAX_FILE_BYTES).map_err(unreadable)?;
    let names = match data_set_names(&text) {
        Some(names) => names,
        None if is_meant_as_yaml(path, &text) => return Err(bad_input!("{}", explain_bad_data_set(path, &text))),
        None => names_by_line(&text),
    };
    if names.is_empty() {
        return Err(bad_input!("{} has no names; write one class name on each line", path.display()));
    }
    Ok(names)
}

/// The `names` of a data set description, which are a list or a map from class numbers.
fn data_set_names(text: &str) -> Option<Vec<String>> {
    #[derive(Deserialize)]
    struct DataSet<Names> {
        names: Names,
    }
    if let Ok(listed) = serde_saphyr::from_str::<DataSet<Vec<String>>>(text) {
        return Some(listed.names);
    }
    let numbered = serde_saphyr::from_str::<DataSet<BTreeMap<u32, String>>>(text).ok()?;
    Some(numbered.names.into_values().collect())
}

/// Whether the file's lines would be pieces of YAML and not class names.
fn is_meant_as_yaml(path: &Path, text: &str) -> bool {
    if text.lines().any(|line| line.trim_start().starts_with("names:")) {
        return true;
    }
    let extension = path.extension().unwrap_or_default();
    let has_yaml_extension = extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml");
    // To YAML, a file with one name on each line is a single string.
    has_yaml_extension && serde_saphyr::from_str::<String>(text).is_err()
}

fn explain_bad_data_set(path: &Path, text: &str) -> String {
    match serde_saphyr::from_str::<IgnoredAny>(text) {
        Err(error) => Mistake::explain(text, &error, "Correct the YAML in that file").in_file(path),
        Ok(_) => format!(
            "{} has no usable `names`; write `names: [person, car]`, or `names: {{0: person, 1: car}}`",
            path.display()
        ),
    }
}

fn names_by_line(text: &str) -> Vec<String> {
    let lines = text.lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file_name: &str, text: &str) -> Result<Vec<String>, String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(file_name);
        std::fs::write(&path, text).unwrap();
        read_labels(&path).map_err(|error| error.message)
    }

    #[test]
    fn names_come_from_lines_or_from_a_data_set_description() {
        for (file_name, text) in [
            ("classes.txt", "# Two classes\nperson\n\n car \n"),
            ("classes.yaml", "person\ncar\n"),
            ("data.yaml", "nc: 2\nnames: [person, car]\n"),
            ("data.txt", "names:\n  1: car\n  0: person\n"),
        ] {
            assert_eq!(read(file_name, text).unwrap(), ["person", "car"], "{text}");
        }
    }

    #[test]
    fn a_line_of_a_text_file_need_not_be_valid_yaml() {
        assert_eq!(read("classes.txt", "sign: stop\n[other\n").unwrap(), ["sign: stop", "[other"]);
    }

    #[test]
    fn broken_yaml_does_not_become_class_names() {
        for (file_name, text, words) in [
            ("data.yaml", "nc: 2\nnames: [person, car]]\n", "data.yaml, line 2"),
            ("data.txt", "names:\n\t- person\n", "line 2: YAML does not allow tabs"),
            ("data.YML", "nc: 2\nnames [person, car]\n", "Correct the YAML"),
            ("data.yaml", "nc: 2\nclasses: [person, car]\n", "no usable `names`"),
            ("data.yaml", "names: {first: person}\n", "no usable `names`"),
        ] {
            let message = read(file_name, text).unwrap_err();
            assert!(message.contains(words), "{message}");
        }
    }
}
