//! Says why no reading holds, and gives the head's description as far as it is known.

use super::axes::long_axes;
use super::candidates::{MAX_QUERIES, Standing};
use super::choice::NearMiss;
use super::faults::Subject;
use super::search::groups_by_stride;
use super::strides::{EVERY_STRIDE, KNOWN_STRIDES, USUAL_ANCHORS_PER_CELL, USUAL_STRIDES, cell_count};
use crate::domain::{Size, TensorInfo};
use crate::netspec::{HeadSpec, Part, TensorSpec};

const HOW_TO_DESCRIBE: &str = "delete the keys that you are not sure of, and they are found by trial. docs/heads.md \
                               explains them, and `pitviper inspect --head` tries a description";
/// A description lists this many kinds of tensor at most.
const MAX_KINDS: usize = 4;

/// The cause and the fix, where a reading was expected and the values ruled it out.
pub fn contradicted(miss: &NearMiss) -> String {
    let spec = &miss.candidate.reading.spec;
    let cause = &miss.fault.cause;
    if miss.candidate.standing == Standing::Described {
        return format!("the model's values contradict `model.output.head`: read as `{spec}`, {cause}. Correct it");
    }
    let anchors = if miss.candidate.has_usual_anchors && miss.fault.about == Subject::Motion {
        " If only the anchors are wrong, set `model.output.anchors` to those that it was trained with."
    } else {
        ""
    };
    format!(
        "the model's values fit no known head. With the nearest, {cause}.{anchors} Correct this description of it: \
         `model.output.head: {spec}`; {HOW_TO_DESCRIBE}"
    )
}

/// The two fixes, where the metadata and the likeliest reading disagree on the number of classes. Either may be wrong.
pub fn miscounted(spec: &HeadSpec, named: usize, read: usize) -> String {
    format!(
        "the model's metadata has {named} class names, but its outputs were read as {read} classes. If it does have \
         {read}, set `model.labels` to all their names in the model's order. If it has {named}, the outputs are \
         misread, so correct this description: `model.output.head: {spec}`; {HOW_TO_DESCRIBE}"
    )
}

/// The other fix, where `model.labels` has another number of names than the reading has classes.
pub fn or_misread(spec: &HeadSpec, named: usize) -> String {
    format!(
        "If it does have {named}, the outputs are misread, so correct this description: `model.output.head: {spec}`; \
         {HOW_TO_DESCRIBE}"
    )
}

/// The two fixes, where the likeliest reading of a COCO model gives people another class.
pub fn misnamed(spec: &HeadSpec, name: &str) -> String {
    format!(
        "as its outputs were read, the model calls the people in a test picture `{name}`. If the names in its \
         metadata are out of order, set `model.labels`. If not, the scores are in other columns, so correct this \
         description: `model.output.head: {spec}`; {HOW_TO_DESCRIBE}"
    )
}

/// The cause and the fix, where the shapes suggest nothing that the values bear out.
pub fn unrecognised(tensors: &[TensorInfo], size: Size, described: Option<&HeadSpec>) -> String {
    let listed: Vec<String> = tensors.iter().map(TensorInfo::to_string).collect();
    let listed = listed.join(", ");
    let rows = odd_row_count(tensors, size);
    if let Some(spec) = described {
        let grids = match spec.strides.as_deref() {
            Some(strides @ [_, ..]) => format!(" Those strides give {} cells.", cell_count(size, strides)),
            _ => String::new(),
        };
        return format!(
            "`model.output.head` does not fit the tensors ({listed}) for a {size} input.{grids} Check that its \
             `columns`, `bins` and `classes` add up, and its `strides` and `anchors_per_cell`; a raw `coding` needs \
             strides"
        );
    }
    format!(
        "the outputs ({listed}) are not those of a known detector with a {size} input.{rows} If it is a detector, \
         complete and correct this description of its head: `model.output.head: {}`; {HOW_TO_DESCRIBE}",
        outline(tensors, size)
    )
}

/// A sentence if there is one long table, which is no known grid's.
fn odd_row_count(tensors: &[TensorInfo], size: Size) -> String {
    let [tensor] = tensors else { return String::new() };
    let [first, second] = long_axes(&tensor.shape)[..] else { return String::new() };
    let rows = first.max(second);
    if rows <= MAX_QUERIES || joined_strides(tensor, size).is_some() {
        return String::new();
    }
    let cells = cell_count(size, USUAL_STRIDES);
    format!(
        " It has {rows} rows, but that size gives {} with three anchors for each cell and {cells} with one: if a head \
         is missing, or the model was exported for another size, export it again.",
        USUAL_ANCHORS_PER_CELL as usize * cells
    )
}

/// The grids whose predictions would fill one of the tensor's axes.
fn joined_strides(tensor: &TensorInfo, size: Size) -> Option<HeadSpec> {
    for strides in KNOWN_STRIDES {
        for anchors in [1, USUAL_ANCHORS_PER_CELL] {
            if tensor.shape.contains(&(cell_count(size, strides) * anchors as usize)) {
                let anchors_per_cell = Some(vec![anchors]);
                return Some(HeadSpec { strides: Some(strides.to_vec()), anchors_per_cell, ..HeadSpec::default() });
            }
        }
    }
    None
}

/// What the shapes alone say: the strides, which tensors are of one kind, and the likeliest use of each.
fn outline(tensors: &[TensorInfo], size: Size) -> HeadSpec {
    let mut stride_sets: Vec<Vec<u32>> = KNOWN_STRIDES.iter().map(|strides| strides.to_vec()).collect();
    if tensors.iter().all(|tensor| tensor.shape.len() > 3) {
        stride_sets.extend(EVERY_STRIDE.map(|stride| vec![stride]));
    }
    for strides in stride_sets {
        let spec = HeadSpec { strides: Some(strides), ..HeadSpec::default() };
        let groups = groups_by_stride(&spec, &[Part::Rest], tensors, size);
        if !groups.is_empty() {
            return HeadSpec { tensors: likeliest_uses(groups, tensors), ..spec };
        }
    }
    let spec = tensors.iter().find_map(|tensor| joined_strides(tensor, size));
    let groups = tensors.iter().map(|tensor| vec![tensor.name.clone()]).collect();
    let without_grid = HeadSpec { strides: Some(Vec::new()), ..HeadSpec::default() };
    HeadSpec { tensors: likeliest_uses(groups, tensors), ..spec.unwrap_or(without_grid) }
}

fn likeliest_uses(groups: Vec<Vec<String>>, tensors: &[TensorInfo]) -> Vec<TensorSpec> {
    let is_alone = groups.len() == 1;
    let has_four = |names: &[String]| tensors.iter().any(|tensor| tensor.name == names[0] && tensor.shape.contains(&4));
    let has_plain_boxes = groups.iter().take(MAX_KINDS).any(|names| has_four(names));
    let mut uses: Vec<TensorSpec> = Vec::new();
    for names in groups.into_iter().take(MAX_KINDS) {
        let is_free = |part: Part| !uses.iter().any(|earlier| earlier.columns.contains(&part));
        let columns = if is_alone {
            vec![Part::Boxes, Part::Scores]
        } else if has_four(&names) && is_free(Part::Boxes) {
            vec![Part::Boxes]
        } else if !has_plain_boxes && is_free(Part::Boxes) {
            vec![Part::Boxes, Part::Rest]
        } else if is_free(Part::Scores) {
            vec![Part::Scores]
        } else {
            vec![Part::Rest]
        };
        uses.push(TensorSpec { names, columns });
    }
    uses
}
