//! Zones, lines and masks. Their points are in the pixels of the messages' boxes.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use super::yaml::{Checked, Problem, check_name, in_range};

const MAX_REGIONS: usize = 64;
const MAX_POINTS: usize = 256;

/// An area. An object is in it when the middle of its box's lower edge is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Zone {
    pub name: Arc<str>,
    pub polygon: Vec<[f32; 2]>,
    /// The default is all classes.
    #[serde(default)]
    pub classes: Vec<String>,
    /// An object that stays this long gives one `dwell` event.
    #[serde(default)]
    pub dwell_s: Option<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Line {
    pub name: Arc<str>,
    pub from: [f32; 2],
    pub to: [f32; 2],
    #[serde(default)]
    pub classes: Vec<String>,
}

/// An area in which objects are ignored, judged by the centre of their box.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mask {
    pub polygon: Vec<[f32; 2]>,
    #[serde(default)]
    pub classes: Vec<String>,
}

fn check_points(key: &str, points: &[[f32; 2]]) -> Checked {
    points.iter().flatten().try_for_each(|&value| in_range(key, value, -100_000.0..=100_000.0))?;
    if points.iter().flatten().all(|value| (0.0..=1.0).contains(value)) {
        return Err(Problem::at(key, "these look like fractions of the picture; write pixels"));
    }
    Ok(())
}

fn check_polygon(key: &str, points: &[[f32; 2]]) -> Checked {
    if !(3..=MAX_POINTS).contains(&points.len()) {
        return Err(Problem::at(
            key,
            format!("there are {} points; write 3 to {MAX_POINTS}, each as [x, y]", points.len()),
        ));
    }
    check_points(key, points)?;
    let [x, y] = points[0];
    if points.windows(2).all(|pair| (pair[0][0] - x) * (pair[1][1] - y) == (pair[1][0] - x) * (pair[0][1] - y)) {
        return Err(Problem::at(key, "the points lie on one line; write an area"));
    }
    Ok(())
}

pub(super) fn check(config: &Config) -> Checked {
    let Config { zones, lines, masks, .. } = config;
    for (key, count) in [("zones", zones.len()), ("lines", lines.len()), ("masks", masks.len())] {
        if count > MAX_REGIONS {
            return Err(Problem::at(key, format!("there are {count}; keep at most {MAX_REGIONS}")));
        }
        if count > 0 && key != "masks" && !config.tracking.enabled {
            return Err(Problem::at(key, "these need tracks; remove `enabled: false` from `tracking`"));
        }
    }
    let mut names = std::collections::HashSet::new();
    let mut check_unique = |key: String, name: &Arc<str>| {
        check_name(&key, name)?;
        if names.insert(name.clone()) {
            Ok(())
        } else {
            Err(Problem::at(&key, format!("`{name}` is used twice; rename one")))
        }
    };
    for (index, zone) in zones.iter().enumerate() {
        check_unique(format!("zones.{index}.name"), &zone.name)?;
        check_polygon(&format!("zones.{index}.polygon"), &zone.polygon)?;
        in_range(&format!("zones.{index}.dwell_s"), zone.dwell_s, 0.0..=604_800.0)?;
    }
    for (index, line) in lines.iter().enumerate() {
        check_unique(format!("lines.{index}.name"), &line.name)?;
        check_points(&format!("lines.{index}.to"), &[line.from, line.to])?;
        if line.from == line.to {
            return Err(Problem::at(
                &format!("lines.{index}.to"),
                "the line has no length; write two different points",
            ));
        }
    }
    masks
        .iter()
        .enumerate()
        .try_for_each(|(index, mask)| check_polygon(&format!("masks.{index}.polygon"), &mask.polygon))
}

impl Config {
    /// Every class name that a zone, line or mask filters by.
    pub fn region_classes(&self) -> impl Iterator<Item = &String> {
        let zones = self.zones.iter().flat_map(|zone| &zone.classes);
        zones
            .chain(self.lines.iter().flat_map(|line| &line.classes))
            .chain(self.masks.iter().flat_map(|mask| &mask.classes))
    }
}
