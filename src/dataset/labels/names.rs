//! How labelling tools rename the pictures that they export.

use std::path::Path;

use percent_encoding::percent_decode_str;

/// Label Studio puts this many hexadecimal digits before a file's name.
const PREFIX_DIGITS: usize = 8;

/// A file's name without its folders, which may be Windows's, and without its extension.
pub fn stem(name: &str) -> String {
    let name = name.rsplit('\\').next().unwrap_or(name);
    Path::new(name).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The stems that a file may have had before tools renamed it. A date can look like Label Studio's prefix, so each
/// step back is listed.
pub fn originals(exported: &str) -> Vec<String> {
    // Label Studio takes a name from the picture's address.
    let decoded = percent_decode_str(exported).decode_utf8_lossy();
    let before_encoding = Some(&*decoded).filter(|&decoded| decoded != exported);
    let before_roboflow = without_roboflow_suffix(&decoded);
    let before_label_studio = without_label_studio_prefix(before_roboflow.unwrap_or(&decoded));
    [before_encoding, before_roboflow, before_label_studio].into_iter().flatten().map(String::from).collect()
}

/// The number in CVAT's name for a video's frame, such as `frame_000012`. It counts from 0.
pub fn frame_number(stem: &str) -> Option<u64> {
    stem.strip_prefix("frame_")?.parse().ok()
}

/// The letters and digits of a stem, with a hyphen between groups. Each tool replaces the rest in its own way.
pub fn plain(stem: &str) -> String {
    let words = stem.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

/// Roboflow turns `name.jpg` into `name_jpg.rf.HASH.jpg`.
fn without_roboflow_suffix(stem: &str) -> Option<&str> {
    const EXTENSIONS: [&str; 8] = ["jpg", "jpeg", "png", "bmp", "tif", "tiff", "webp", "pgm"];
    let (mut name, _hash) = stem.split_once(".rf.")?;
    // A picture that was exported and uploaded again has several.
    while let Some((before, extension)) = name.rsplit_once('_')
        && EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
    {
        name = before;
    }
    Some(name)
}

/// An upload becomes `1a2b3c4d-name`, and a file from elsewhere `1a2b3c4d__name`.
fn without_label_studio_prefix(stem: &str) -> Option<&str> {
    let (prefix, rest) = stem.split_at_checked(PREFIX_DIGITS)?;
    let name = rest.strip_prefix('-').or(rest.strip_prefix("__"))?;
    prefix.bytes().all(|digit| digit.is_ascii_hexdigit()).then_some(name)
}
