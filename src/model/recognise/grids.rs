//! One output for each stride: Darknet's YOLOv3 and v4, their TensorFlow ports, and YOLOv5 and v7 without decoding.

use super::values::Values;
use super::{Clues, Reading, Sample, anchors};
use crate::domain::Size;
use crate::error::{Result, bad_input};
use crate::model::{AnchorRule, Anchored, Coding, Family, Layer};
use crate::netspec::{Activation, Columns, OutputLayout};

const ANCHORS: usize = 3;

struct Grid<'a> {
    sample: &'a Sample,
    stride: u32,
    cells: Size,
    /// Box, objectness and classes.
    columns: usize,
    anchor_major: bool,
    /// Each column is a plane of its own.
    planar: bool,
}

impl<'a> Grid<'a> {
    fn new(size: Size, sample: &'a Sample) -> Option<Self> {
        [4, 8, 16, 32, 64].into_iter().find_map(|stride| {
            let cells = Size::new(size.width.div_ceil(stride), size.height.div_ceil(stride));
            let is_grid = |h: usize, w: usize| (h, w) == (cells.height as usize, cells.width as usize);
            let (columns, anchor_major, planar) = match sample.tensor.shape[..] {
                [1, all, h, w] if is_grid(h, w) && all % ANCHORS == 0 => (all / ANCHORS, true, true),
                [1, h, w, all] if is_grid(h, w) && all % ANCHORS == 0 => (all / ANCHORS, false, false),
                [1, ANCHORS, h, w, columns] if is_grid(h, w) => (columns, true, false),
                [1, h, w, ANCHORS, columns] if is_grid(h, w) => (columns, false, false),
                [1, ANCHORS, columns, h, w] if is_grid(h, w) => (columns, true, true),
                [1, rows, columns] if rows == ANCHORS * cells.area() => (columns, true, false),
                _ => return None,
            };
            (columns > 5).then_some(Self { sample, stride, cells, columns, anchor_major, planar })
        })
    }

    fn table(&self, tensor: usize) -> OutputLayout {
        let (cells, width) = (self.cells.area() as u32, self.columns as u32);
        let (inner, column) = if self.planar { (1, cells) } else { (width, 1) };
        let boxes = Columns { tensor: tensor as u32, first: 0, outer: cells * width, inner, column };
        let scores = Columns { first: 4 * column, ..boxes };
        OutputLayout {
            rows: ANCHORS as u32 * cells,
            inner_rows: cells,
            classes: width - 5,
            objectness: true,
            scores,
            boxes,
            ..OutputLayout::default()
        }
    }
}

pub fn heads(clues: &Clues, samples: &[&Sample]) -> Option<Result<Reading>> {
    let mut grids: Vec<Grid> = samples.iter().filter_map(|sample| Grid::new(clues.size, sample)).collect();
    grids.sort_by_key(|grid| grid.stride);
    let alike = grids.windows(2).all(|pair| pair[1].stride == 2 * pair[0].stride && pair[1].columns == pair[0].columns);
    (grids.len() >= 2 && grids.len() == samples.len() && alike).then(|| read(clues, &grids))
}

fn read(clues: &Clues, grids: &[Grid]) -> Result<Reading> {
    let samples: Vec<&Sample> = grids.iter().map(|grid| grid.sample).collect();
    let tables: Vec<OutputLayout> = grids.iter().enumerate().map(|(index, grid)| grid.table(index)).collect();
    let (family, name) = (clues.anchor_family(), &samples[0].tensor.name);
    // The finest head has the most rows, so its values say the most.
    let seen = Values::of(&tables[0], &samples);
    let probabilities = seen.as_ref().map_or_else(|| clues.tail_has(name, "Sigmoid"), Values::are_probabilities);
    let decoded = match &seen {
        Some(seen) if probabilities && (seen.are_pixels(clues.size) || seen.sweep_the_unit_square()) => {
            Some(seen.coding(clues.size, true)?)
        }
        None if clues.tail_has(name, "Exp") || clues.tail_has(name, "Mul") => {
            Some(Coding::Centre { normalised: false })
        }
        _ => None,
    };
    if let Some(coding) = decoded {
        let layers = tables.into_iter().map(|table| Layer { table, coding: coding.clone() });
        return Ok(Reading::scored(family, &samples, layers.collect(), true));
    }
    if samples[0].tensor.shape.len() == 3 {
        let tensor = &samples[0].tensor;
        return Err(bad_input!(
            "the raw head {tensor} does not show the order of its cells and anchors; export it with its decoding"
        ));
    }
    let activated = probabilities && seen.as_ref().is_none_or(Values::boxes_are_fractions);
    let (anchors, warning) = anchors::choose(clues, family, grids.len())?;
    let layer = |(index, (grid, mut table)): (usize, (&Grid, OutputLayout))| {
        table.activation = if probabilities { Activation::None } else { Activation::Sigmoid };
        let rule = match family {
            Family::Yolov3 | Family::Yolov4 if !activated => {
                AnchorRule::Darknet { scale_xy: anchors::scale_xy(family, grids.len(), index) }
            }
            _ => AnchorRule::Squared { activated },
        };
        let anchors = anchors[ANCHORS * index..][..ANCHORS].to_vec();
        Layer {
            table,
            coding: Coding::Anchored(Anchored { grid: grid.cells, anchors, anchor_major: grid.anchor_major, rule }),
        }
    };
    let layers = grids.iter().zip(tables).enumerate().map(layer).collect();
    Ok(Reading { warning, ..Reading::scored(family, &samples, layers, true) })
}
