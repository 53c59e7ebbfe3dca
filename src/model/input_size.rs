//! Chooses the size of a model's image inputs, where the file leaves it open.

use super::graph::Graph;
use super::image_input::ImageInput;
use crate::domain::Size;
use crate::error::{Result, bad_input};
use crate::netspec::Overrides;

/// The limit for an input's width and height, in pixels.
const MAX_SIDE: u32 = 4096;
const DEFAULT_SIDE: u32 = 640;

/// An input size to try.
pub struct SizeChoice {
    pub size: Size,
    /// How it was chosen, unless the file fixes it.
    pub note: Option<String>,
}

impl SizeChoice {
    fn dynamic(size: Size, reason: &str) -> Self {
        Self { size, note: Some(format!("the input size is dynamic; {size} is used, {reason}")) }
    }
}

/// The input sizes to try, best first.
pub fn size_choices(images: &[ImageInput], graph: &Graph, overrides: &Overrides) -> Result<Vec<SizeChoice>> {
    let fixed_width = common_side(images.iter().filter_map(|image| image.axes.width))?;
    let fixed_height = common_side(images.iter().filter_map(|image| image.axes.height))?;
    let preferred = PreferredSize::find(graph, overrides);
    let width = fixed_width.unwrap_or(preferred.size.width);
    let height = fixed_height.unwrap_or(preferred.size.height);
    let size = Size::new(width, height);

    if let Some(wanted) = overrides.input.size
        && wanted != size
    {
        return Err(bad_input!(
            "`model.input.size` is {wanted}, but the model's input is fixed at {size}; remove the setting"
        ));
    }
    if size.area() == 0 || width.max(height) > MAX_SIDE {
        return Err(bad_input!("the input size is {size}; 1 to {MAX_SIDE} pixels a side are allowed"));
    }
    if fixed_width.is_some() && fixed_height.is_some() {
        return Ok(vec![SizeChoice { size, note: None }]);
    }

    let mut choices = Vec::new();
    let is_free = fixed_width.is_none() && fixed_height.is_none() && overrides.input.size.is_none();
    if is_free && let Some(frame) = overrides.frame {
        let fitted = fit_to_frame(size, frame, coarsest_stride(graph));
        if fitted != size {
            choices.push(SizeChoice::dynamic(fitted, &format!("to fit {frame} frames")));
        }
    }
    choices.push(SizeChoice::dynamic(size, preferred.reason));
    Ok(choices)
}

/// The size that a dynamic input takes, before it is fitted to the camera's frames.
struct PreferredSize {
    size: Size,
    /// The end of the note that tells the operator of it.
    reason: &'static str,
}

impl PreferredSize {
    fn find(graph: &Graph, overrides: &Overrides) -> Self {
        if let Some(size) = overrides.input.size {
            return Self { size, reason: "from `model.input.size`" };
        }
        if let Some(text) = graph.metadata("imgsz")
            && let Ok([height, width]) = serde_saphyr::from_str::<[u32; 2]>(text)
        {
            return Self { size: Size::new(width, height), reason: "from the model's metadata" };
        }
        Self { size: Size::new(DEFAULT_SIDE, DEFAULT_SIDE), reason: "from the default; `model.input.size` changes it" }
    }
}

/// The width or height on which the inputs that fix it agree, or `None` if none fixes it.
fn common_side(mut fixed_sides: impl Iterator<Item = usize>) -> Result<Option<u32>> {
    let Some(side) = fixed_sides.next() else { return Ok(None) };
    if fixed_sides.any(|other| other != side) {
        return Err(bad_input!("the two image inputs differ in size; export them alike"));
    }
    Ok(Some(u32::try_from(side).unwrap_or(u32::MAX)))
}

/// The stride of the model's coarsest head: 32, unless the metadata says 64.
fn coarsest_stride(graph: &Graph) -> u32 {
    match graph.metadata("stride").map(str::parse::<u32>) {
        Some(Ok(64)) => 64,
        _ => 32,
    }
}

/// Scales `frame` to fit inside `limit`, and rounds it up to whole strides, so that little of the input is padding.
pub fn fit_to_frame(limit: Size, frame: Size, stride: u32) -> Size {
    let scale_x = f64::from(limit.width) / f64::from(frame.width);
    let scale_y = f64::from(limit.height) / f64::from(frame.height);
    let scale = scale_x.min(scale_y);
    let fit_side = |frame_side: u32, max_side: u32| {
        let scaled = (f64::from(frame_side) * scale).round() as u32;
        scaled.max(1).next_multiple_of(stride).min(max_side)
    };
    Size::new(fit_side(frame.width, limit.width), fit_side(frame.height, limit.height))
}
