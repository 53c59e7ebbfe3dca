//! What the lines above the points in a file say about its columns.

use crate::domain::{Camera, PerCamera};

const VISIBLE_NAMES: [&str; 12] =
    ["vis", "visible", "visual", "vi", "rgb", "bgr", "color", "colour", "optical", "eo", "day", "daylight"];
const INFRARED_NAMES: [&str; 14] = [
    "ir", "infrared", "infra", "thermal", "therm", "thermo", "th", "tir", "lwir", "mwir", "swir", "nir", "flir", "heat",
];
/// The names of x, and of y.
const AXIS_NAMES: [[&str; 4]; 2] = [["x", "u", "col", "column"], ["y", "v", "row", "line"]];
/// Words that may stand in a header and say nothing about a column.
const FILLERS: [&str; 7] = ["px", "pixel", "pixels", "camera", "image", "point", "points"];
const COORDINATES: usize = 4;

/// Where the coordinates are on each line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Columns {
    /// The columns of each camera's x and y, counted from 0.
    pub places: PerCamera<[usize; 2]>,
    /// How many columns there are, with any that are not read.
    pub count: usize,
}

impl Columns {
    fn starting_with(first: Camera) -> Self {
        Self { places: PerCamera::from_fn(|camera| if camera == first { [0, 1] } else { [2, 3] }), count: COORDINATES }
    }

    pub fn has_only_coordinates(&self) -> bool {
        self.count == COORDINATES
    }
}

/// What a word, or the name of a column, tells.
#[derive(Clone, Copy, Default)]
struct Meaning {
    camera: Option<Camera>,
    /// 0 for x and 1 for y.
    axis: Option<usize>,
}

impl Meaning {
    /// A word may hold both, as `irx` and `xRgb` do.
    fn of_word(word: &str) -> Self {
        for (axis, letter) in ['x', 'y'].into_iter().enumerate() {
            let mut rests = [word.strip_prefix(letter), word.strip_suffix(letter)].into_iter().flatten();
            if let Some(camera) = rests.find_map(camera_named) {
                return Self { camera: Some(camera), axis: Some(axis) };
            }
        }
        Self { camera: camera_named(word), axis: AXIS_NAMES.iter().position(|names| names.contains(&word)) }
    }

    fn of_name(name: &str) -> Self {
        let meanings: Vec<Self> = words(name).iter().map(|word| Self::of_word(word)).collect();
        Self {
            camera: meanings.iter().find_map(|meaning| meaning.camera),
            axis: meanings.iter().find_map(|meaning| meaning.axis),
        }
    }

    fn is_something(&self) -> bool {
        self.camera.is_some() || self.axis.is_some()
    }
}

fn camera_named(word: &str) -> Option<Camera> {
    if VISIBLE_NAMES.contains(&word) {
        return Some(Camera::Visible);
    }
    INFRARED_NAMES.contains(&word).then_some(Camera::Infrared)
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_alphabetic());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// The cells of a line, empty ones included. A separator between quotes is text.
pub fn cells(line: &str) -> Vec<&str> {
    let separator = [';', '\t', ','].into_iter().find(|&separator| line.contains(separator));
    let mut is_quoted = false;
    let parts = line.split(|letter: char| {
        is_quoted ^= letter == '"';
        !is_quoted && separator.map_or(letter.is_whitespace(), |separator| letter == separator)
    });
    let cells = parts.map(|cell| cell.trim().trim_matches('"').trim());
    cells.filter(|cell| separator.is_some() || !cell.is_empty()).collect()
}

/// The columns, if this line names each coordinate once. One camera's name may be left out, as in `ir_x,ir_y,x,y`.
pub fn named_columns(line: &str) -> Option<Columns> {
    let names = cells(line.strip_prefix("# ").unwrap_or(line));
    let meanings: Vec<Meaning> = names.iter().map(|name| Meaning::of_name(name)).collect();
    let only_column = |camera: Option<Camera>, axis: usize| {
        let fits = |&column: &usize| meanings[column].camera == camera && meanings[column].axis == Some(axis);
        let columns: Vec<usize> = (0..meanings.len()).filter(fits).collect();
        (columns.len() == 1).then(|| columns[0])
    };
    let columns_of = |camera| Some([only_column(camera, 0)?, only_column(camera, 1)?]);
    let places = match (columns_of(Some(Camera::Visible)), columns_of(Some(Camera::Infrared))) {
        (Some(visible), Some(infrared)) => PerCamera { visible, infrared },
        (Some(visible), None) => PerCamera { visible, infrared: columns_of(None)? },
        (None, Some(infrared)) => PerCamera { visible: columns_of(None)?, infrared },
        (None, None) => return None,
    };
    Some(Columns { places, count: names.len() })
}

/// The columns under `lines`, which hold no header that [`named_columns`] reads. `None` if they leave a doubt.
///
/// Titles say nothing. The cameras may be named above their axes, or with spaces between all the words.
pub fn implied_columns(lines: &[&str]) -> Option<Columns> {
    let headers: Vec<&str> = lines.iter().copied().filter(|line| is_header(line)).collect();
    if headers.is_empty() {
        return Some(Columns::starting_with(Camera::Infrared));
    }
    let header = headers.join(" ");
    if !has_only_known_words(&header) {
        return None;
    }
    let meanings: Vec<Meaning> = words(&header).iter().map(|word| Meaning::of_word(word)).collect();
    let axes: Vec<usize> = meanings.iter().filter_map(|meaning| meaning.axis).collect();
    let mut cameras: Vec<Camera> = meanings.iter().filter_map(|meaning| meaning.camera).collect();
    cameras.dedup();
    let is_in_order = cameras.len() == 2 && (axes.is_empty() || axes == [0, 1, 0, 1]);
    is_in_order.then(|| Columns::starting_with(cameras[0]))
}

/// Whether a line seems to be about the columns, and is not a title.
fn is_header(line: &str) -> bool {
    let meanings: Vec<Meaning> = words(line).iter().map(|word| Meaning::of_word(word)).collect();
    let names = cells(line).iter().filter(|cell| !cell.is_empty()).count();
    let is_table_row = line.contains([';', '\t', ',']) && names >= COORDINATES;
    let names_axes = meanings.iter().filter(|meaning| meaning.axis.is_some()).count() >= COORDINATES;
    let names_cameras = meanings.iter().any(Meaning::is_something) && has_only_known_words(line);
    let starts_with_visible = meanings.first().is_some_and(|meaning| meaning.camera == Some(Camera::Visible));
    is_table_row || names_axes || names_cameras || starts_with_visible
}

fn has_only_known_words(text: &str) -> bool {
    words(text).iter().all(|word| Meaning::of_word(word).is_something() || FILLERS.contains(&word.as_str()))
}
