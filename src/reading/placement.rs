//! Divides one tensor's columns among the parts that a head's description gives it.

use super::axes::{Level, Steps};
use crate::domain::TensorInfo;
use crate::netspec::{Columns, HeadSpec, Layout, Part};

const BOX_VALUES: usize = 4;

/// Where the parts of one level's predictions lie in one tensor. Their `tensor` numbers are not yet set.
#[derive(Clone)]
pub struct Placement {
    parts: Vec<(Part, Columns)>,
    /// The number of columns in `scores`, if the tensor has that part.
    pub classes: Option<usize>,
    /// The number of columns that one anchor has.
    pub width: usize,
}

impl Placement {
    /// `None` unless the columns add up, in a tensor of the right type and layout.
    pub fn new(spec: &HeadSpec, parts: &[Part], tensor: &TensorInfo, steps: Steps, level: Level) -> Option<Self> {
        let may_be_integers = parts.iter().all(|part| matches!(part, Part::Class | Part::Skip | Part::Rest));
        let has_other_layout = parts.contains(&Part::Boxes) && spec.layout.is_some_and(|wanted| wanted != steps.layout);
        if has_other_layout || !(may_be_integers || tensor.data_type.is_float()) {
            return None;
        }
        let is_part_by_part = spec.count(Part::Boxes) > 1;
        let anchor_step = match steps.anchor {
            Some(_) if is_part_by_part => return None,
            Some(step) => step,
            None if is_part_by_part || level.anchors == 1 => 0,
            None if steps.columns.is_multiple_of(level.anchors) => steps.columns / level.anchors * steps.column,
            None => return None,
        };
        let has_anchors_in_turn = steps.anchor.is_none() && anchor_step > 0;
        let width = if has_anchors_in_turn { steps.columns / level.anchors } else { steps.columns };
        let widths = PartWidths::new(spec, parts, width)?;

        let mut placed = Vec::new();
        for &part in Part::ALL {
            let starts = widths.starts_of(part, parts);
            let outer = match starts[..] {
                [] => continue,
                _ if matches!(part, Part::Skip | Part::Rest) => continue,
                [_] => anchor_step,
                [first, second, ..] if is_part_by_part && are_even(&starts, level) => (second - first) * steps.column,
                _ => return None,
            };
            let first = (steps.first + starts[0] * steps.column) as u32;
            let inner = steps.cell as u32;
            placed.push((part, Columns { tensor: 0, first, outer: outer as u32, inner, column: steps.column as u32 }));
        }
        Some(Self { parts: placed, classes: parts.contains(&Part::Scores).then_some(widths.scores), width })
    }

    /// The best placement among the ways to step through a tensor. A tie goes to the layout of the boxes.
    pub fn first_of(
        spec: &HeadSpec,
        parts: &[Part],
        tensor: &TensorInfo,
        ways: &[Steps],
        level: Level,
    ) -> Option<Self> {
        let mut ways = ways.to_vec();
        ways.sort_by_key(|steps| steps.layout != spec.layout.unwrap_or(Layout::BoxesFirst));
        ways.into_iter().find_map(|steps| Self::new(spec, parts, tensor, steps, level))
    }

    /// Where `part` lies, if this is the head's tensor number `tensor` and holds that part.
    pub fn columns(&self, part: Part, tensor: usize) -> Option<Columns> {
        let &(_, columns) = self.parts.iter().find(|(placed, _)| *placed == part)?;
        Some(Columns { tensor: tensor as u32, ..columns })
    }
}

/// Whether there is a start for each anchor, at equal distances.
fn are_even(starts: &[usize], level: Level) -> bool {
    starts.len() == level.anchors && starts.windows(2).all(|pair| pair[1] - pair[0] == starts[1] - starts[0])
}

/// How many columns each kind of part takes in one tensor.
struct PartWidths {
    boxes: usize,
    scores: usize,
    rest: usize,
}

impl PartWidths {
    /// `None` unless the parts can fill `width` exactly.
    fn new(spec: &HeadSpec, parts: &[Part], width: usize) -> Option<Self> {
        let count = |wanted: Part| parts.iter().filter(|&&part| part == wanted).count();
        let mut widths = Self { boxes: BOX_VALUES * spec.bins.unwrap_or(1) as usize, scores: 0, rest: 0 };
        if parts.contains(&Part::Scores) {
            widths.scores = match spec.classes {
                Some(classes) => classes as usize,
                None if parts.contains(&Part::Rest) => return None,
                None => width.checked_sub(widths.total(parts))? / count(Part::Scores),
            };
        }
        if parts.contains(&Part::Rest) {
            widths.rest = width.checked_sub(widths.total(parts))? / count(Part::Rest);
        }
        let has_empty_part = parts.iter().any(|&part| widths.of(part) == 0);
        (widths.total(parts) == width && !has_empty_part).then_some(widths)
    }

    fn of(&self, part: Part) -> usize {
        match part {
            Part::Boxes => self.boxes,
            Part::Scores => self.scores,
            Part::Rest => self.rest,
            Part::Objectness | Part::Background | Part::Score | Part::Class | Part::Skip => 1,
        }
    }

    fn total(&self, parts: &[Part]) -> usize {
        parts.iter().map(|&part| self.of(part)).sum()
    }

    /// The columns at which `wanted` starts, for each time that it is written.
    fn starts_of(&self, wanted: Part, parts: &[Part]) -> Vec<usize> {
        let positions = (0..parts.len()).filter(|&index| parts[index] == wanted);
        positions.map(|index| self.total(&parts[..index])).collect()
    }
}
