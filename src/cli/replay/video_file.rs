//! The file that `replay --video` writes.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::config::{Config, Source};
use crate::domain::Timestamp;
use crate::error::{Blame, Error, Result, failure};
use crate::store;
use crate::video::{self, Filming, Muxer, Shot, View};

const MAX_HEIGHT: u32 = 720;
/// It sets the bit rate and the distance of key frames. Every frame is written, at its own time.
const USUAL_FPS: u32 = 30;

/// An MP4 file with the cameras side by side. It plays as far as it has been written.
pub struct VideoFile {
    path: PathBuf,
    /// Made at the first picture, so that a replay that cannot start leaves an earlier file alone.
    file: Option<File>,
    filming: Filming,
    muxer: Muxer,
    pictures: u32,
    /// For unrelated pictures, which have no times of their own.
    first: Option<Timestamp>,
}

impl VideoFile {
    pub fn new(path: &Path, config: &Config) -> Result<Self> {
        let is_recording = |source: &Source| matches!(source, Source::Video(file) if store::is_same_file(file, path));
        if config.cameras().any(|(_, camera)| is_recording(&camera.resolved)) {
            return Err(usage(format!(
                "{} is one of the rig's recordings; name another file for --video",
                path.display()
            )));
        }
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mp4")) {
            return Err(usage("--video writes MP4; name a file that ends in .mp4".into()));
        }
        video::encoder_names()?;
        let views = config.cameras().map(|(camera, _)| View::Camera(camera)).collect();
        let filming = Filming::new(views, MAX_HEIGHT, USUAL_FPS);
        Ok(Self { path: path.into(), file: None, filming, muxer: Muxer::start()?, pictures: 0, first: None })
    }

    /// The first shot decides the size. Each unrelated picture is shown for a second.
    pub fn add(&mut self, mut shot: Shot) -> Result<()> {
        if self.first.is_none() {
            self.filming.fit(&shot);
        }
        let first = *self.first.get_or_insert(shot.time);
        if shot.set.is_still() {
            shot.time = first.shifted(self.pictures.into());
        }
        self.pictures = self.pictures.saturating_add(1);
        let picture = self.filming.paint(&shot);
        for packet in self.filming.encode(picture, shot.time)? {
            self.muxer.push(&packet)?;
        }
        append(&mut self.file, &self.path, &self.muxer.take_fragments())
    }

    pub fn finish(mut self) -> Result<()> {
        for packet in self.filming.finish() {
            self.muxer.push(&packet)?;
        }
        append(&mut self.file, &self.path, &self.muxer.finish())
    }
}

fn usage(message: String) -> Error {
    Error { blame: Blame::Usage, message }
}

fn append(file: &mut Option<File>, path: &Path, fragments: &[u8]) -> Result<()> {
    let cannot_write = |error: io::Error| -> Error { failure!("cannot write {}: {error}", path.display()) };
    let file = match file {
        Some(file) => file,
        None => file.insert(File::create(path).map_err(cannot_write)?),
    };
    file.write_all(fragments).map_err(cannot_write)
}
