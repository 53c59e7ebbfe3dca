//! A file of matching points, as typed or as a spreadsheet saves it.

use std::path::Path;

use super::collect::{CollectedPairs, ReducedPair};
use super::header::{self, Columns};
use crate::calibrate::{self, PointMatch, Refusal, Registration};
use crate::domain::{Camera, Homography, PerCamera, Size};
use crate::error::{Result, bad_input};
use crate::store;

const MAX_BYTES: u64 = 1 << 20;
/// Tools differ in whether they count pixels from 0 or 1, and from their centres or their corners.
const FRAME_MARGIN_PX: f64 = 1.0;
const NAME_THE_COLUMNS: &str =
    "name the columns `infrared_x`, `infrared_y`, `visible_x` and `visible_y`, in the order that the file has them";

pub fn read(path: &Path) -> Result<Vec<PointMatch>> {
    let text =
        store::read_text(path, MAX_BYTES).map_err(|error| bad_input!("cannot read {}: {error}", path.display()))?;
    parse(&text).map_err(|why| bad_input!("{}, {why}", path.display()))
}

/// Fits the alignment, unless the cameras' frames show that the points are wrong.
pub fn fit(points: &[PointMatch], collected: &CollectedPairs) -> Result<Registration, Refusal> {
    if let Some(outside) = first_outside(points, collected.sizes) {
        let swap = |point: &PointMatch| PointMatch { visible: point.infrared, infrared: point.visible };
        let swapped: Vec<PointMatch> = points.iter().map(swap).collect();
        let fits_swapped = first_outside(&swapped, collected.sizes).is_none();
        return Err(if fits_swapped { Refusal::SwappedOrOutside(Box::new(outside)) } else { outside });
    }
    let found = calibrate::from_points(points)?;
    let given = Homography::from_rows(found.matrix);
    let Some(swapped) = given.inverse() else { return Ok(found) };
    let given = collected.between_reduced(&given);
    let swapped = collected.between_reduced(&swapped);
    let mut pairs = collected.pairs.iter().map(ReducedPair::to_greys);
    if pairs.any(|pair| calibrate::fits_better(&pair, &swapped.rows, &given.rows)) {
        return Err(Refusal::Swapped);
    }
    Ok(found)
}

fn first_outside(points: &[PointMatch], sizes: PerCamera<Size>) -> Option<Refusal> {
    let is_within = |value: f64, side: u32| (-FRAME_MARGIN_PX..=f64::from(side) + FRAME_MARGIN_PX).contains(&value);
    for (number, point) in (1..).zip(points) {
        for camera in Camera::BOTH {
            let [x, y] = point[camera];
            let size = sizes[camera];
            if !is_within(x, size.width) || !is_within(y, size.height) {
                return Some(Refusal::Outside { point: number, camera, x, y, size });
            }
        }
    }
    None
}

/// Each line has infrared x and y, then visible x and y, unless a header names the columns.
fn parse(text: &str) -> Result<Vec<PointMatch>, String> {
    let lines: Vec<&str> = text.lines().collect();
    let start = lines.iter().position(|line| is_data(line)).unwrap_or(lines.len());
    let columns = find_columns(&lines[..start])?;
    let mut points = Vec::new();
    for (number, line) in (1..).zip(&lines).skip(start) {
        if loose_cells(line).is_empty() {
            continue;
        }
        let Some(point) = parse_point(line, &columns) else {
            return Err(format!(
                "line {number}: write four numbers: infrared x and y, then visible x and y. For another order or \
                 more columns, add a header and {NAME_THE_COLUMNS}"
            ));
        };
        points.push(point);
    }
    Ok(points)
}

/// Whether a line is meant as a point: it has four numbers, or three in four cells, or starts with one.
fn is_data(line: &str) -> bool {
    let cells = loose_cells(line);
    let numbers = cells.iter().filter(|cell| cell.parse::<f64>().is_ok()).count();
    numbers >= 4 || (numbers == 3 && cells.len() == 4) || cells.first().is_some_and(|cell| cell.parse::<f64>().is_ok())
}

fn find_columns(above: &[&str]) -> Result<Columns, String> {
    if let Some(columns) = above.iter().rev().find_map(|line| header::named_columns(line)) {
        return Ok(columns);
    }
    let uncommented: Vec<&str> = above.iter().map(|line| before_comment(line)).collect();
    header::implied_columns(&uncommented).ok_or_else(|| {
        let number = above.iter().rposition(|line| !loose_cells(line).is_empty()).unwrap_or_default() + 1;
        format!("line {number}: the header is ambiguous: it does not tell which camera is which; {NAME_THE_COLUMNS}")
    })
}

fn before_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or_default()
}

/// Where semicolons or tabs part the columns, a comma is a decimal one.
fn with_decimal_points(line: &str) -> String {
    if line.contains([';', '\t']) { line.replace(',', ".") } else { line.into() }
}

/// The cells of a line that are not empty, whatever mixture of separators parts them.
fn loose_cells(line: &str) -> Vec<String> {
    let line = with_decimal_points(before_comment(line)).replace('"', "");
    line.replace([',', ';'], " ").split_whitespace().map(String::from).collect()
}

fn parse_point(line: &str, columns: &Columns) -> Option<PointMatch> {
    let cells = if columns.has_only_coordinates() {
        Some(loose_cells(line)).filter(|cells| cells.len() == columns.count)?
    } else {
        let line = with_decimal_points(before_comment(line));
        header::cells(&line).into_iter().map(String::from).collect()
    };
    // More cells than names would put the numbers under the wrong ones.
    if cells.iter().skip(columns.count).any(|cell| !cell.is_empty()) {
        return None;
    }
    let number = |column: usize| cells.get(column)?.parse().ok();
    let position = |[x, y]: [usize; 2]| Some([number(x)?, number(y)?]);
    Some(PointMatch { visible: position(columns.places.visible)?, infrared: position(columns.places.infrared)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_separators_and_decimal_commas_are_read() {
        let expected = PointMatch { infrared: [1.5, 2.0], visible: [30.0, 40.0] };
        for text in [
            "1.5 2 30 40 # door",
            "# visible is the big one\n1.5,2 30,40",
            "ir_x,ir_y,x,y\n1.5,2,30,40\n\n",
            "Points\n1,5;2;30;40\n;;;",
            "Points for the north gate\n1.5 2 30 40",
            "visible x,visible y,ir x,ir y\n30,40,1.5,2",
            "visible x visible y ir x ir y\n30 40 1.5 2",
            "rgb_x,rgb_y,thermal_x,thermal_y\n30,40,1.5,2",
            "# rgb_x rgb_y thermal_x thermal_y\n30 40 1.5 2",
            ",yRGB,irX,xRGB,irY\n0,40,1.5,30,2",
            "#;Name;Thermal Y (px);Thermal X (px);Colour X;Colour Y\n1;left door;2;1,5;30;40",
            "note,eo_u,eo_v,lwir_u,lwir_v\n\"door, left\",30,40,1.5,2",
            "RGB,,Thermal,\nx,y,x,y\n30,40,1.5,2",
        ] {
            assert_eq!(parse(text), Ok(vec![expected]), "{text}");
        }
        assert!(parse("1 2 3 4\n1 2 3").unwrap_err().starts_with("line 2"));
        assert!(parse("ir_x,ir_y,x,y\nn/a,2,3,4\n1,2,3,4").unwrap_err().starts_with("line 2"));
        assert!(parse("id,ir_x,ir_y,x,y\n1,2,3,4").unwrap_err().starts_with("line 2"));
    }

    #[test]
    fn a_header_that_does_not_tell_is_refused() {
        for header in ["x1,y1,x2,y2", "src_x src_y dst_x dst_y", "a;b;c;d", "ir_x,ir_y,thermal_x,thermal_y"] {
            let why = parse(&format!("{header}\n1,2,3,4")).unwrap_err();
            assert!(why.starts_with("line 1: the header is ambiguous"), "{why}");
        }
    }
}
