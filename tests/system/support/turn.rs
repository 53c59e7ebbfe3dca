//! Lets the GPU's tests build one at a time, and pass on what they have built.
//!
//! On an H200, a build that took 35 s alone took over 160 s beside two others.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Rig;

/// The engine files that this run has built, by name.
type Engines = BTreeMap<OsString, Vec<u8>>;

static ENGINES: Mutex<Engines> = Mutex::new(Engines::new());

/// The right to build or to train, which one test has at a time.
pub struct Turn {
    engines: MutexGuard<'static, Engines>,
}

impl Turn {
    pub fn take() -> Self {
        Self { engines: ENGINES.lock().unwrap_or_else(PoisonError::into_inner) }
    }

    /// For a test that is not about building: builds those of the rig's engines that no earlier turn has.
    /// Gives the number of engines that the rig uses.
    pub fn provide_engines(&mut self, rig: &Rig) -> usize {
        for (name, bytes) in self.engines.iter() {
            rig.write(&format!("state/pitviper/engines/{}", name.display()), bytes);
        }
        let report = rig.run("build --json").json();
        self.pass_on(rig);
        super::list(&report["engines"]).len()
    }

    /// Keeps the rig's engines for later turns. If its file names one [`timing_cache`], that gains the new timings.
    pub fn pass_on(&mut self, rig: &Rig) {
        for engine in rig.cached("engine") {
            self.engines.insert(engine.file_name().unwrap().into(), std::fs::read(&engine).unwrap());
        }
        let text = rig.read("rig.yaml");
        let seeds: Vec<&str> = text.lines().filter_map(|line| line.trim().strip_prefix("timing_cache: ")).collect();
        if let ([seed], [grown]) = (&seeds[..], &rig.cached("timing")[..]) {
            std::fs::copy(grown, seed).unwrap();
        }
    }
}

/// A timing cache that lasts from one run of the tests to the next. It begins as the test data's, if there is one.
pub fn timing_cache(data: &Path, name: &str) -> PathBuf {
    static COPYING: Mutex<()> = Mutex::new(());
    let _copying = COPYING.lock().unwrap_or_else(PoisonError::into_inner);
    let file = format!("timing-cache/{name}.cache");
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join(&file);
    std::fs::create_dir_all(cache.parent().unwrap()).unwrap();
    if !cache.exists()
        && let Ok(bytes) = std::fs::read(data.join(&file))
    {
        std::fs::write(&cache, bytes).unwrap();
    }
    cache
}
