//! Zones, lines and masks. Their points are in the pixels of the scene, whose size is `Config::scene_size`.

use std::collections::HashSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fusion::TrackingConfig;
use super::validation::{Checked, InvalidValue, check_name, in_range};
use crate::domain::Size;

/// The limit for zones, for lines and for masks, each on their own.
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

/// A line whose crossings are reported.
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

pub(super) fn check(zones: &[Zone], lines: &[Line], masks: &[Mask], tracking: &TrackingConfig) -> Checked {
    check_count("zones", zones.len())?;
    check_tracked("zones", zones.len(), tracking)?;
    check_count("lines", lines.len())?;
    check_tracked("lines", lines.len(), tracking)?;
    check_count("masks", masks.len())?;

    // Events name their zone or line, so the two kinds share one set of names.
    let mut used_names = HashSet::new();
    for (index, zone) in zones.iter().enumerate() {
        zone.check(&mut used_names).map_err(|problem| problem.under(&format!("zones.{index}")))?;
    }
    for (index, line) in lines.iter().enumerate() {
        line.check(&mut used_names).map_err(|problem| problem.under(&format!("lines.{index}")))?;
    }
    for (index, mask) in masks.iter().enumerate() {
        check_polygon(&mask.polygon).map_err(|problem| problem.under(&format!("masks.{index}")))?;
    }
    Ok(())
}

pub(super) fn check_scene_size(size: Option<Size>) -> Checked {
    if size.is_some_and(|size| !size.is_valid()) {
        return Err(InvalidValue::at(
            "scene_size",
            format!("write [width, height], each from 1 to {}", Size::MAX_SIDE),
        ));
    }
    Ok(())
}

impl Zone {
    fn check(&self, used_names: &mut HashSet<Arc<str>>) -> Checked {
        claim_name(&self.name, used_names)?;
        check_polygon(&self.polygon)?;
        in_range("dwell_s", self.dwell_s, 0.0..=604_800.0)
    }
}

impl Line {
    fn check(&self, used_names: &mut HashSet<Arc<str>>) -> Checked {
        claim_name(&self.name, used_names)?;
        check_points("to", &[self.from, self.to])?;
        if self.from == self.to {
            return Err(InvalidValue::at("to", "the line has no length; write two different points"));
        }
        Ok(())
    }
}

fn check_count(key: &str, count: usize) -> Checked {
    if count > MAX_REGIONS {
        return Err(InvalidValue::at(key, format!("there are {count}; keep at most {MAX_REGIONS}")));
    }
    Ok(())
}

fn check_tracked(key: &str, count: usize, tracking: &TrackingConfig) -> Checked {
    if count > 0 && !tracking.enabled {
        return Err(InvalidValue::at(key, "these need tracks; remove `enabled: false` from `tracking`"));
    }
    Ok(())
}

/// Adds `name` to `used_names`, if it is valid and not there yet.
fn claim_name(name: &Arc<str>, used_names: &mut HashSet<Arc<str>>) -> Checked {
    check_name("name", name)?;
    let is_new = used_names.insert(name.clone());
    if !is_new {
        return Err(InvalidValue::at("name", format!("`{name}` is used twice; rename one")));
    }
    Ok(())
}

fn check_points(key: &str, points: &[[f32; 2]]) -> Checked {
    let coordinates = points.as_flattened();
    for &coordinate in coordinates {
        in_range(key, coordinate, -100_000.0..=100_000.0)?;
    }
    if coordinates.iter().all(|coordinate| (0.0..=1.0).contains(coordinate)) {
        return Err(InvalidValue::at(key, "these look like fractions of the picture; write pixels"));
    }
    Ok(())
}

fn check_polygon(points: &[[f32; 2]]) -> Checked {
    let count = points.len();
    if !(3..=MAX_POINTS).contains(&count) {
        let message = format!("there are {count} points; write 3 to {MAX_POINTS}, each as [x, y]");
        return Err(InvalidValue::at("polygon", message));
    }
    check_points("polygon", points)?;
    let has_no_area = points.windows(2).all(|edge| are_collinear(points[0], edge[0], edge[1]));
    if has_no_area {
        return Err(InvalidValue::at("polygon", "the points lie on one line; write an area"));
    }
    Ok(())
}

fn are_collinear([x0, y0]: [f32; 2], [x1, y1]: [f32; 2], [x2, y2]: [f32; 2]) -> bool {
    (x1 - x0) * (y2 - y0) == (x2 - x0) * (y1 - y0)
}
