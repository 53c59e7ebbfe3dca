//! The calibration file.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::validation::{Checked, InvalidValue, check_version};
use super::yaml::{self, FileKind};
use crate::domain::{Homography, Size};
use crate::error::Result;

const VERSION: u32 = 1;
const CALIBRATION_FILE: FileKind = FileKind {
    name: "calibration file",
    how_to_get: "Write it with `pitviper calibrate`, or remove `fusion.calibration`",
};

/// The alignment of the two cameras, as `pitviper calibrate` writes it.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    /// The version of this format.
    pub version: u32,
    /// The size of the visible frames that the alignment is for, in pixels.
    #[schemars(with = "[u32; 2]")]
    pub visible_size: Size,
    /// The size of the infrared frames that the alignment is for, in pixels.
    #[schemars(with = "[u32; 2]")]
    pub infrared_size: Size,
    /// Maps infrared pixels to visible pixels, at those sizes.
    #[schemars(with = "[[f64; 3]; 3]")]
    pub infrared_to_visible: Homography,
}

impl Calibration {
    pub fn load(path: &Path) -> Result<Self> {
        yaml::load(path, &CALIBRATION_FILE, |calibration: &mut Self| calibration.check())
    }

    fn check(&self) -> Checked {
        check_version(self.version, VERSION)?;
        check_size("visible_size", self.visible_size)?;
        check_size("infrared_size", self.infrared_size)?;
        if !self.horizon_is_outside_image() || self.infrared_to_visible.inverse().is_none() {
            let message = "this matrix does not map one view onto another; run `pitviper calibrate` again";
            return Err(InvalidValue::at("infrared_to_visible", message));
        }
        Ok(())
    }

    /// A homography sends the points of one line, its horizon, to infinity. That line misses the infrared image if the
    /// homography's denominator has the same sign at all four corners.
    fn horizon_is_outside_image(&self) -> bool {
        let [a, b, c] = self.infrared_to_visible.rows[2];
        let Size { width, height } = self.infrared_size;
        let corners = [(0, 0), (width, 0), (0, height), (width, height)];
        corners.into_iter().all(|(x, y)| {
            let denominator = a * f64::from(x) + b * f64::from(y) + c;
            denominator * c > 0.0
        })
    }

    /// The file's text, with `remark` as a comment.
    pub fn to_yaml(&self, remark: &str) -> String {
        let mut text = format!("# {remark}\nversion: {VERSION}\n");
        text += &format!("visible_size: [{}, {}]\n", self.visible_size.width, self.visible_size.height);
        text += &format!("infrared_size: [{}, {}]\n", self.infrared_size.width, self.infrared_size.height);
        text += "infrared_to_visible:\n";
        for [a, b, c] in self.infrared_to_visible.rows {
            text += &format!("  - [{a:.9}, {b:.9}, {c:.9}]\n");
        }
        text
    }
}

fn check_size(key: &str, size: Size) -> Checked {
    if !size.is_valid() {
        return Err(InvalidValue::at(key, format!("write [width, height], each from 1 to {}", Size::MAX_SIDE)));
    }
    Ok(())
}
