//! Files that survive a power cut: bounded reads, atomic writes, and a checksummed container.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// Half-written files start with this, so that a later run can clear them away.
pub const TEMPORARY: &str = ".partial-";

const MAGIC: &[u8; 8] = b"PITVIPER";
/// The version of the container and of the headers inside it.
const FORMAT: u32 = 1;
const MAX_SEALED_BYTES: u64 = 4 << 30;
const CHECKSUM_BYTES: usize = 32;
/// How many hexadecimal digits of a SHA-256 make a key.
const KEY_DIGITS: usize = 24;
/// How many hexadecimal digits of a name's hash tell it from others that are spelt alike.
const HASH_DIGITS: usize = 8;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// A short name that changes with any part of `value`.
pub fn key_of(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    sha256_hex(&json)[..KEY_DIGITS].to_owned()
}

/// A name in characters that are safe in a file's name and in any MQTT topic. Different names stay different.
pub fn identifier(name: &str) -> String {
    let is_forbidden = |character: char| !character.is_ascii_alphanumeric() && character != '-' && character != '_';
    let plain = name.replace(is_forbidden, "_");
    if plain == name {
        return plain;
    }
    let hash = key_of(&name);
    format!("{plain}-{}", &hash[..HASH_DIGITS])
}

/// Reads a regular file of at most `limit` bytes. A larger one is refused before any of it is read.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Err(io::Error::other("it is a folder"));
    }
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit {
        let why = format!("it has {} bytes, and the limit is {limit}", metadata.len());
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, why));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(metadata.len() as usize)?;
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads text in UTF-8 or, where a byte order mark says so, UTF-16. Every line ending becomes `\n`.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let bytes = read(path, limit)?;
    let (text, _encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let before_error = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let line = before_error.split('\n').count();
        return Err(io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8")));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// When root makes something in the service's folder, the service must still be able to replace it.
pub fn give_to_folder_owner(path: &Path) -> io::Result<()> {
    if rustix::process::geteuid().is_root() {
        let owner = fs::metadata(parent(path))?;
        std::os::unix::fs::lchown(path, Some(owner.uid()), Some(owner.gid()))?;
    }
    Ok(())
}

/// Makes a folder, with any that are missing above it.
pub fn create_folder(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        if let Some(above) = path.parent().filter(|above| !above.as_os_str().is_empty() && !above.exists()) {
            create_folder(above)?;
        }
        fs::create_dir_all(path)?;
        // Some file systems have no owners.
        let _ = give_to_folder_owner(path);
    }
    Ok(())
}

/// Whether there is nothing at `path`, or only an empty folder.
pub fn is_vacant(path: &Path) -> bool {
    fs::read_dir(path).map_or_else(|_| !path.exists(), |mut entries| entries.next().is_none())
}

/// The room that is left on the disk that holds `folder`. Some file systems give no size, and then have no limit.
pub fn free_bytes(folder: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok(if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize) })
}

/// The folder that holds `path`, which is `.` for a bare name.
pub fn parent(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    }
}

/// Whether both paths lead to one file that exists.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    let Ok(first) = first.canonicalize() else { return false };
    let Ok(second) = second.canonicalize() else { return false };
    first == second
}

/// Writes `parts` one after another. After a crash the file is whole, in its old form or its new one.
pub fn write(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let folder = parent(path);
    create_folder(folder)?;
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY)
        .permissions(fs::Permissions::from_mode(0o644))
        .tempfile_in(folder)?;
    for part in parts {
        file.write_all(part)?;
    }
    // Some file systems have no owners.
    let _ = give_to_folder_owner(file.path());
    file.as_file().sync_all()?;
    file.persist(path)?;
    // The new name is on the disk only once the folder is.
    File::open(folder)?.sync_all()
}

/// Writes a sealed file: the magic, the format version, the header's length, the header as JSON, the body, and the
/// SHA-256 of all that. The two numbers are little-endian, in four bytes each.
pub fn seal(path: &Path, header: &impl Serialize, body: &[u8]) -> io::Result<()> {
    let header = serde_json::to_vec(header)?;
    let header_length = header.len() as u32;
    let start = [MAGIC.as_slice(), &FORMAT.to_le_bytes(), &header_length.to_le_bytes(), &header].concat();
    let checksum = Sha256::new().chain_update(&start).chain_update(body).finalize();
    write(path, &[&start, body, &checksum])
}

/// The header and body of a sealed file. Any change to its bytes is an error.
pub fn unseal<T: DeserializeOwned>(path: &Path) -> io::Result<(T, Vec<u8>)> {
    let damaged = |why: &str| io::Error::new(io::ErrorKind::InvalidData, why);
    let mut bytes = read(path, MAX_SEALED_BYTES)?;
    let Some((content, checksum)) = bytes.split_last_chunk::<CHECKSUM_BYTES>() else {
        return Err(damaged("it is empty or cut short"));
    };
    if Sha256::digest(content)[..] != checksum[..] {
        return Err(damaged("its checksum does not match"));
    }
    let Some((header_length, rest)) = split_preamble(content) else {
        return Err(damaged("a later version wrote it"));
    };
    let Some((header, body)) = rest.split_at_checked(header_length) else {
        return Err(damaged("its header is cut short"));
    };
    let header = serde_json::from_slice(header)?;

    // The body may be a whole engine, so it is cut out of the buffer in place and not copied to a second one.
    let body_end = content.len();
    let body_start = body_end - body.len();
    bytes.truncate(body_end);
    bytes.drain(..body_start);
    Ok((header, bytes))
}

/// The header's length and all that follows it, or `None` if the magic or the format version is not this program's.
fn split_preamble(content: &[u8]) -> Option<(usize, &[u8])> {
    let after_magic = content.strip_prefix(MAGIC)?;
    let after_format = after_magic.strip_prefix(&FORMAT.to_le_bytes())?;
    let (header_length, rest) = after_format.split_first_chunk()?;
    Some((u32::from_le_bytes(*header_length) as usize, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cut_and_every_flipped_byte_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sealed");
        seal(&path, &"header", b"body").unwrap();
        assert_eq!(unseal::<String>(&path).unwrap(), ("header".into(), b"body".to_vec()));
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped[..], &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(unseal::<String>(&path).unwrap_err().kind(), io::ErrorKind::InvalidData);
            }
        }
    }

    #[test]
    fn format_1_is_laid_out_as_documented() {
        let folder = tempfile::tempdir().unwrap();
        let content = b"PITVIPER\x01\0\0\0\x02\0\0\0{}plan";
        let path = folder.path().join("old");
        fs::write(&path, [&content[..], &Sha256::digest(content)].concat()).unwrap();
        let (_header, body) = unseal::<serde_json::Value>(&path).unwrap();
        assert_eq!(body, b"plan");
    }

    #[test]
    fn text_is_read_as_windows_saves_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("text");
        for bytes in [&b"\xef\xbb\xbfa\r\nb"[..], b"\xff\xfea\0\r\0\n\0b\0"] {
            fs::write(&path, bytes).unwrap();
            assert_eq!(read_text(&path, 100).unwrap(), "a\nb");
        }
        fs::write(&path, b"a\ncaf\xe9").unwrap();
        assert!(read_text(&path, 100).unwrap_err().to_string().starts_with("line 2 is not UTF-8"));
    }
}
