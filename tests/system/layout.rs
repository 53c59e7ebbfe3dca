//! The source keeps its layout: only `daemon` and `cli` join the stages.

use std::path::{Path, PathBuf};

use crate::support::repository;

const STAGES: [&str; 5] = ["capture", "pairing", "detect", "fusion", "output"];
/// What the stages build on. A stage named here would be imported by all the others.
const BASE: [&str; 5] = ["config", "domain", "gpu", "model", "telemetry"];

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn no_stage_imports_another() {
    for module in STAGES.iter().chain(&BASE) {
        let mut sources = files(&repository("src").join(module));
        sources.retain(|file| file.extension().is_some_and(|kind| kind == "rs") && !file.ends_with("tests.rs"));
        assert!(!sources.is_empty());
        for file in sources {
            let text = std::fs::read_to_string(&file).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests").next().unwrap();
            let code = || product.lines().filter(|line| !line.trim_start().starts_with("//"));
            for other in STAGES.iter().chain(&["daemon", "cli"]).filter(|other| *other != module) {
                assert_eq!(code().find(|line| line.contains(&format!("crate::{other}"))), None, "{}", file.display());
            }
        }
    }
}
