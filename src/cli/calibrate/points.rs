//! A file of matching points, as typed or as a spreadsheet saves it.

use std::path::Path;

use crate::calibrate::PointMatch;
use crate::domain::Camera;
use crate::error::{Result, bad_input};
use crate::store;

const MAX_BYTES: u64 = 1 << 20;

pub fn read(path: &Path) -> Result<Vec<PointMatch>> {
    let text =
        store::read_text(path, MAX_BYTES).map_err(|error| bad_input!("cannot read {}: {error}", path.display()))?;
    parse(&text).map_err(|why| bad_input!("{}, {why}", path.display()))
}

/// Each line has infrared x and y, then visible x and y, unless a header before them names the visible camera first.
fn parse(text: &str) -> Result<Vec<PointMatch>, String> {
    let mut points = Vec::new();
    let mut first_camera = Camera::Infrared;
    for (number, line) in (1..).zip(text.lines()) {
        let cells = split_cells(line);
        let Some(first_cell) = cells.first() else { continue };
        let is_header = points.is_empty() && first_cell.parse::<f64>().is_err();
        if is_header {
            let names_visible = first_cell.to_lowercase().starts_with("vis");
            first_camera = if names_visible { Camera::Visible } else { Camera::Infrared };
            continue;
        }
        let Some(point) = parse_point(&cells, first_camera) else {
            return Err(format!("line {number}: write four numbers: infrared x and y, then visible x and y"));
        };
        points.push(point);
    }
    Ok(points)
}

/// The cells of a line that are not empty, without quotes or a trailing comment.
fn split_cells(line: &str) -> Vec<String> {
    let before_comment = line.split('#').next().unwrap_or_default();
    let mut line = before_comment.replace('"', "");
    // Where semicolons or tabs part the columns, a comma is a decimal one.
    if line.contains([';', '\t']) {
        line = line.replace(',', ".");
    }
    line.replace([',', ';'], " ").split_whitespace().map(String::from).collect()
}

fn parse_point(cells: &[String], first_camera: Camera) -> Option<PointMatch> {
    let [first_x, first_y, second_x, second_y] = cells else { return None };
    let first = [first_x.parse().ok()?, first_y.parse().ok()?];
    let second = [second_x.parse().ok()?, second_y.parse().ok()?];
    match first_camera {
        Camera::Visible => Some(PointMatch { visible: first, infrared: second }),
        Camera::Infrared => Some(PointMatch { infrared: first, visible: second }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_separators_and_decimal_commas_are_read() {
        let expected = PointMatch { infrared: [1.5, 2.0], visible: [30.0, 40.0] };
        for text in [
            "1.5 2 30 40 # door",
            "ir_x,ir_y,x,y\n1.5,2,30,40\n\n",
            "Points\n1,5;2;30;40\n;;;",
            "visible x,visible y,ir x,ir y\n30,40,1.5,2",
        ] {
            assert_eq!(parse(text), Ok(vec![expected]), "{text}");
        }
        assert!(parse("1 2 3 4\n1 2 3").unwrap_err().starts_with("line 2"));
    }
}
