//! A file of matching points, as typed or as a spreadsheet saves it.

use std::path::Path;

use crate::error::{Result, bad_input};

/// The infrared point, then the visible one.
type Match = ([f64; 2], [f64; 2]);

pub fn read(path: &Path) -> Result<Vec<Match>> {
    let text = crate::store::read_text(path, 1 << 20)
        .map_err(|error| bad_input!("cannot read {}: {error}", path.display()))?;
    parse(&text).map_err(|why| bad_input!("{}, {why}", path.display()))
}

fn parse(text: &str) -> Result<Vec<Match>, String> {
    let (mut points, mut visible_first) = (Vec::new(), false);
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.split('#').next().unwrap_or_default().replace('"', "");
        // Where semicolons or tabs part the columns, a comma is a decimal one.
        let line = if line.contains([';', '\t']) { line.replace(',', ".") } else { line };
        let cells: Vec<&str> =
            line.split(|c: char| c.is_whitespace() || ",;".contains(c)).filter(|cell| !cell.is_empty()).collect();
        match cells.iter().map(|cell| cell.parse()).collect::<Result<Vec<f64>, _>>().as_deref() {
            Ok([]) => {}
            Ok(&[a, b, c, d]) => points.push(if visible_first { ([c, d], [a, b]) } else { ([a, b], [c, d]) }),
            Err(_) if points.is_empty() && cells[0].parse::<f64>().is_err() => {
                visible_first = cells[0].to_lowercase().starts_with("vis")
            }
            _ => return Err(format!("line {number}: write four numbers: infrared x and y, then visible x and y")),
        }
    }
    Ok(points)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_separators_and_decimal_commas_are_read() {
        for text in [
            "1.5 2 30 40 # door",
            "ir_x,ir_y,x,y\n1.5,2,30,40\n\n",
            "Points\n1,5;2;30;40\n;;;",
            "visible x,visible y,ir x,ir y\n30,40,1.5,2",
        ] {
            assert_eq!(parse(text), Ok(vec![([1.5, 2.0], [30.0, 40.0])]), "{text}");
        }
        assert!(parse("1 2 3 4\n1 2 3").unwrap_err().starts_with("line 2"));
    }
}
