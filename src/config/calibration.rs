//! The calibration file.

use std::path::Path;

use serde::Deserialize;

use super::yaml::{self, Checked, Problem};
use crate::domain::{Homography, Size};
use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    pub version: u32,
    pub visible_size: Size,
    pub infrared_size: Size,
    pub infrared_to_visible: Homography,
}

impl Calibration {
    pub fn load(path: &Path) -> Result<Self> {
        yaml::load(
            path,
            "calibration file",
            "Write it with `pitviper calibrate`, or remove `fusion.calibration`",
            Self::check,
        )
    }

    fn check(&mut self) -> Checked {
        if self.version != 1 {
            return Err(Problem::at(
                "version",
                format!("version {} is unknown; this pitviper reads version 1", self.version),
            ));
        }
        for (key, size) in [("visible_size", self.visible_size), ("infrared_size", self.infrared_size)] {
            if !size.is_valid() {
                return Err(Problem::at(key, format!("write [width, height], each from 1 to {}", Size::MAX_SIDE)));
            }
        }
        // The horizon of the map must not cross the infrared picture.
        let ([a, b, c], Size { width, height }) = (self.infrared_to_visible.rows[2], self.infrared_size);
        let one_side = [(0, 0), (width, 0), (0, height), (width, height)]
            .iter()
            .all(|&(x, y)| (a * f64::from(x) + b * f64::from(y) + c) * c > 0.0);
        if !one_side || self.infrared_to_visible.inverse().is_none() {
            return Err(Problem::at(
                "infrared_to_visible",
                "this matrix does not map one view onto another; run `pitviper calibrate` again",
            ));
        }
        Ok(())
    }

    /// The file's text, with `remark` as a comment.
    pub fn to_yaml(&self, remark: &str) -> String {
        let sizes = [self.visible_size, self.infrared_size].map(<[u32; 2]>::from);
        let rows: String =
            self.infrared_to_visible.rows.iter().map(|[a, b, c]| format!("  - [{a:.9}, {b:.9}, {c:.9}]\n")).collect();
        format!(
            "# {remark}\nversion: 1\nvisible_size: {:?}\ninfrared_size: {:?}\ninfrared_to_visible:\n{rows}",
            sizes[0], sizes[1]
        )
    }
}
