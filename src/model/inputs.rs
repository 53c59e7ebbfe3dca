//! Works out what each of a graph's inputs is for.

use super::constant_input;
use super::description::ModelInput;
use super::graph::Graph;
use super::image_input::ImageInput;
use super::onnx::DeclaredTensor;
use crate::domain::Size;
use crate::error::{Error, Result, bad_input};
use crate::netspec::{Content, Overrides};

/// A graph's inputs, sorted by what they take, before their size is chosen.
pub struct InputRoles {
    /// One or two.
    pub images: Vec<ImageInput>,
    /// The others, which are given the same values at every run.
    constants: Vec<DeclaredTensor>,
    /// Set if it is a guess which of two images is the infrared one.
    pub warning: Option<String>,
}

impl InputRoles {
    pub fn new(graph: &Graph, overrides: &Overrides) -> Result<Self> {
        let mut images = Vec::new();
        let mut constants = Vec::new();
        for declared in graph.inputs() {
            if ImageInput::is_image(&declared) {
                images.push(ImageInput::new(&declared)?);
            } else {
                constants.push(declared);
            }
        }
        let mut warning = None;
        match &mut images[..] {
            [only] if only.is_stacked() => only.content = Content::Stacked,
            [only] => only.content = Content::First,
            [first, second] if !first.is_stacked() && !second.is_stacked() => {
                let infrared_is_first = infrared_is_first(first, second, overrides)?;
                if infrared_is_first.is_none() {
                    warning = Some(guessed_order(first, second));
                }
                let infrared = if infrared_is_first == Some(true) { first } else { second };
                infrared.content = Content::Second;
            }
            _ => return Err(not_a_detector(graph)),
        }
        Ok(Self { images, constants, warning })
    }

    /// The inputs with their shapes fixed for images of `size`, in the graph's order.
    pub fn at_size(&self, graph: &Graph, size: Size) -> Result<Vec<ModelInput>> {
        let mut inputs: Vec<ModelInput> = self.images.iter().map(|image| image.at_size(size)).collect();
        for declared in &self.constants {
            inputs.push(constant_input::at_size(declared, size)?);
        }
        let graph_order = graph.inputs();
        inputs.sort_by_key(|input| graph_order.iter().position(|declared| declared.name == input.tensor.name));
        Ok(inputs)
    }
}

/// Whether the first of two image inputs is the infrared one, or `None` if nothing tells them apart.
fn infrared_is_first(first: &ImageInput, second: &ImageInput, overrides: &Overrides) -> Result<Option<bool>> {
    if let Some(wanted) = &overrides.input.infrared {
        if *wanted != first.name && *wanted != second.name {
            return Err(bad_input!(
                "`model.input.infrared` is `{wanted}`; write `{}` or `{}`",
                first.name,
                second.name
            ));
        }
        return Ok(Some(*wanted == first.name));
    }
    // The signs of an infrared input, the surest first. One decides only if it holds for just one of the two.
    let signs: [fn(&ImageInput) -> bool; 3] = [
        |input| name_has(&input.name, &["ir", "nir"], &["infra", "therm", "lwir"]),
        |input| !name_has(&input.name, &["vi", "vis"], &["visible", "rgb", "colo"]),
        |input| input.axes.channels == 1,
    ];
    for looks_infrared in signs {
        if looks_infrared(first) != looks_infrared(second) {
            return Ok(Some(looks_infrared(first)));
        }
    }
    Ok(None)
}

/// Whether `name` has one of `words` as a whole word, or one of `fragments` anywhere. Case is ignored.
fn name_has(name: &str, words: &[&str], fragments: &[&str]) -> bool {
    let name = name.to_lowercase();
    let has_word = name.split(|letter: char| !letter.is_alphabetic()).any(|word| words.contains(&word));
    has_word || fragments.iter().any(|fragment| name.contains(fragment))
}

fn guessed_order(visible: &ImageInput, infrared: &ImageInput) -> String {
    format!(
        "`{}` is taken as visible and `{}` as infrared; confirm it with `model.input.infrared`",
        visible.name, infrared.name
    )
}

fn not_a_detector(graph: &Graph) -> Error {
    let input_text = |input: &DeclaredTensor| format!("`{}` {}", input.name, input.shape_text());
    let inputs: Vec<String> = graph.inputs().iter().map(input_text).collect();
    bad_input!(
        "a detector takes one picture, or two of 1 or 3 channels, but the inputs are: {}. Export it with an input \
         such as 1x3x640x640",
        inputs.join(", ")
    )
}
