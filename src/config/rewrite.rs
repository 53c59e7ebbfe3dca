//! Changes keys of an operator's rig file in place, and keeps its comments, layout, encoding, owner and permissions.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use rustix::fs::XattrFlags;
use serde_json::Value;

use super::rig::Config;
use super::yaml;
use crate::store;

/// The attribute in which `setfacl` keeps who else may read a file.
const ACCESS_LIST: &str = "system.posix_acl_access";
const MAX_ACCESS_LIST_BYTES: usize = 1 << 16;

/// A key of the rig file, and the value to give it.
pub struct Setting {
    /// A path such as `fusion.calibration`.
    pub key: &'static str,
    pub value: Value,
}

impl std::fmt::Display for Setting {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (section, name) = self.key.rsplit_once('.').unwrap_or_default();
        write!(formatter, "`{name}: {}` under `{section}`", yaml::scalar_text(&self.value))
    }
}

/// Writes all of the settings into the rig file, or leaves it as it is.
pub fn rewrite(rig_file: &Path, settings: &[Setting]) -> io::Result<()> {
    let bytes = store::read(rig_file, yaml::MAX_FILE_BYTES)?;
    let (encoding, mark_length) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    let (mark, content) = bytes.split_at(mark_length);
    let text = encoding.decode_without_bom_handling_and_without_replacement(content);
    let mut text = text.ok_or_else(|| io::Error::other("it is not UTF-8"))?.into_owned();

    for Setting { key, value } in settings {
        let refusal = || io::Error::other(format!("`{key}` cannot be set without changing something else in it"));
        text = yaml::set(&text, key, value).ok_or_else(refusal)?;
    }
    check(rig_file, &text)?;
    // A link stays a link.
    replace(&rig_file.canonicalize()?, &[mark, &encode(&text, encoding)].concat())
}

fn check(rig_file: &Path, text: &str) -> io::Result<()> {
    let mut config: Config = serde_saphyr::from_str(text).map_err(|_| io::Error::other("it has a mistake"))?;
    config.path = rig_file.to_owned();
    config.complete().map_err(|invalid| io::Error::other(format!("`{}`: {}", invalid.key, invalid.message)))
}

fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_16LE {
        return text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    }
    if encoding == UTF_16BE {
        return text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    }
    text.into()
}

/// After a crash the file is whole, in its old form or its new one.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = store::parent(path);
    let old = path.metadata()?;
    let mut new = tempfile::Builder::new().prefix(store::TEMPORARY).tempfile_in(folder)?;
    new.write_all(bytes)?;
    std::os::unix::fs::fchown(&new, Some(old.uid()), Some(old.gid()))?;
    new.as_file().set_permissions(old.permissions())?;
    let mut access_list = vec![0; MAX_ACCESS_LIST_BYTES];
    if let Ok(length) = rustix::fs::getxattr(path, ACCESS_LIST, &mut access_list[..]) {
        rustix::fs::fsetxattr(&new, ACCESS_LIST, &access_list[..length], XattrFlags::empty())?;
    }
    new.as_file().sync_all()?;
    new.persist(path)?;
    File::open(folder)?.sync_all()
}
