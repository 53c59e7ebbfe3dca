//! From a model file to its description: bind the inputs, run the graph once, and recognise what comes out.

use super::description::{Input, Role};
use super::graph::{Graph, data_type, value_info};
use super::inputs::{Inputs, divides_by_255};
use super::labels::{self, Known};
use super::recognise::{Clues, Reading, Sample, recognise};
use super::{ChannelOrder, Description, Family, Fit, ModelFile, Overrides, Preprocess, Reference, cut};
use crate::domain::{DataType, Size, TensorInfo};
use crate::error::{Result, bad_input};

const MAX_OUTPUTS: usize = 64;
const IMAGENET: ([f32; 3], [f32; 3]) = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]);

pub fn describe(file: &ModelFile, overrides: &Overrides) -> Result<Description> {
    let inputs = Inputs::new(&file.graph, overrides)?;
    let mut result = Err(bad_input!("the model has no usable input size"));
    for (size, note) in inputs.sizes(&file.graph, overrides)? {
        result = describe_at(file, overrides, inputs.bind(&file.graph, size)?, size);
        if let Ok(description) = &mut result {
            description.notes.extend(note);
            description.warnings.extend(inputs.warnings.iter().cloned());
            if description.cpu_problem.is_none() {
                break;
            }
        }
    }
    result
}

fn describe_at(file: &ModelFile, overrides: &Overrides, mut inputs: Vec<Input>, size: Size) -> Result<Description> {
    let graph = &file.graph;
    let pictures = inputs.iter().filter(|input| matches!(input.role, Role::Picture { .. }));
    let pictures: Vec<&str> = pictures.map(|input| &*input.tensor.name).collect();
    let known = Known::find(graph, overrides);
    let clues = Clues::new(graph, overrides, size, known.as_ref());
    let (mut notes, mut cpu_problem) = (Vec::new(), None);
    let reading = match cut::find(graph, &pictures) {
        Some(cuts) => {
            let reading = before_nms(&clues, &inputs, &cuts)?;
            notes.push(format!(
                "the graph is cut before its NMS (`{}`), and pitviper's NMS is used in its place",
                cuts.node
            ));
            reading
        }
        None => {
            let declared = graph.outputs();
            if declared.len() > MAX_OUTPUTS {
                return Err(bad_input!("the model has {} outputs; at most {MAX_OUTPUTS} are allowed", declared.len()));
            }
            let outputs = declared.iter().map(|output| (output.name.clone(), data_type(output.onnx_type)));
            let samples = sample(graph, &inputs, outputs.collect()).or_else(|error| {
                cpu_problem = Some(error.message.clone());
                as_declared(graph).ok_or_else(|| {
                    bad_input!(
                        "the output shapes are not in the file, and {error}. Export with fixed shapes (dynamic=False)"
                    )
                })
            })?;
            let reading = recognise(&clues, &samples)?;
            let unread = declared.iter().filter(|output| !reading.outputs.iter().any(|read| read.name == output.name));
            notes.extend(unread.map(|output| format!("the output `{}` is not needed, and is left out", output.name)));
            reading
        }
    };
    let (classes, classes_from, unnamed) = labels::resolve(known, reading.classes)?;
    let preprocess = preprocess(graph, &clues, &reading, &inputs, overrides)?;
    let read: Vec<&str> = reading.outputs.iter().map(|output| &*output.name).collect();
    let needed = graph.upstream(&read, |_| false);
    inputs.retain(|input| needed.iter().any(|node| super::graph::reads(node).contains(&&*input.tensor.name)));
    if !inputs.iter().any(|input| matches!(input.role, Role::Picture { .. })) {
        return Err(bad_input!("the model's outputs do not depend on its picture; export it again"));
    }
    Ok(Description {
        sha256: file.sha256.clone(),
        family: reading.family,
        opset: graph.opset(),
        fp16: graph.is_fp16(),
        size,
        inputs,
        outputs: reading.outputs,
        preprocess,
        head: reading.head,
        classes,
        classes_from: classes_from.into(),
        cpu_problem,
        notes,
        warnings: reading
            .warning
            .into_iter()
            .chain(unnamed)
            .chain(graph.metadata("warning").map(String::from))
            .collect(),
    })
}

fn before_nms(clues: &Clues, inputs: &[Input], cuts: &cut::Cuts) -> Result<Reading> {
    let refuse = |why: &dyn std::fmt::Display| {
        bad_input!("the graph cannot be cut before its NMS (`{}`): {why}. Export it without NMS (nms=False)", cuts.node)
    };
    let types = super::operators::types(clues.graph);
    let typed = |name: &String| (name.clone(), types.get(name.as_str()).copied().and_then(data_type));
    let mut last = refuse(&"no tensor before it holds the boxes and the scores");
    let heads = if cuts.heads.is_empty() {
        Ok(Vec::new())
    } else {
        sample(clues.graph, inputs, cuts.heads.iter().map(typed).collect())
    };
    for head in heads.map_err(|error| refuse(&error))? {
        match recognise(clues, &[head]) {
            Ok(reading) if reading.needs_nms() => return Ok(reading),
            Ok(_) => {}
            Err(error) => last = refuse(&error),
        }
    }
    let Some(pair) = &cuts.pair else { return Err(last) };
    let samples = sample(clues.graph, inputs, pair.iter().map(typed).collect());
    samples.and_then(|samples| recognise(clues, &samples)).map_err(|error| refuse(&error))
}

/// Runs the graph on a patterned picture, for the true shapes of `outputs` and an idea of their values.
fn sample(graph: &Graph, inputs: &[Input], outputs: Vec<(String, Option<DataType>)>) -> Result<Vec<Sample>> {
    let tensors: Vec<TensorInfo> = inputs.iter().map(|input| input.tensor.clone()).collect();
    let wanted = outputs.iter().map(|(name, kind)| value_info(name, kind.unwrap_or(DataType::Fp32), None));
    let part = graph.part(&tensors, wanted.collect());
    let used = part.inputs();
    let values = inputs.iter().filter(|input| used.iter().any(|used| used.name == input.tensor.name)).map(|input| {
        let white = if input.tensor.data_type == DataType::Uint8 { 255.0 } else { 1.0 };
        let value = |index: usize| match &input.role {
            Role::Constant(values) => values[index % values.len()],
            Role::Picture { .. } => white * (0.4 + 0.2 * (index % 251) as f32 / 251.0),
        };
        (0..input.tensor.elements()).map(value).collect()
    });
    let values: Vec<_> = values.collect();
    let results = Reference::new(part)?.run(&values)?;
    let sample = |((name, kind), (shape, values)): ((String, Option<DataType>), _)| {
        Some(Sample { tensor: TensorInfo { name, data_type: kind?, shape }, values: Some(values) })
    };
    Ok(outputs.into_iter().zip(results).filter_map(sample).collect())
}

/// The outputs as the file declares them, if every side but the batch is fixed.
fn as_declared(graph: &Graph) -> Option<Vec<Sample>> {
    let sample = |output: super::graph::Declared| {
        let sides = output.shape.iter().enumerate().map(|(axis, side)| side.or((axis == 0).then_some(1)));
        let shape = sides.collect::<Option<Vec<_>>>().filter(|shape| !shape.is_empty())?;
        Some(Sample {
            tensor: TensorInfo { name: output.name, data_type: data_type(output.onnx_type)?, shape },
            values: None,
        })
    };
    graph.outputs().into_iter().map(sample).collect()
}

/// The family's habits, then what the graph shows, then what the rig file says.
fn preprocess(
    graph: &Graph,
    clues: &Clues,
    reading: &Reading,
    inputs: &[Input],
    overrides: &Overrides,
) -> Result<Preprocess> {
    let (channel_order, range) = (ChannelOrder::Rgb, 1.0);
    let plain = Preprocess { channel_order, range, mean: [0.0; 3], std: [1.0; 3], fit: Fit::Centre, pad: 114.0 };
    let imagenet = Preprocess { mean: IMAGENET.0, std: IMAGENET.1, fit: Fit::Stretch, ..plain };
    let mut usual = match reading.family {
        Family::Yolox => Preprocess { channel_order: ChannelOrder::Bgr, range: 255.0, fit: Fit::Corner, ..plain },
        Family::Yolov3 | Family::Yolov4 => Preprocess { pad: 128.0, ..plain },
        Family::Detr => imagenet,
        // The descendants of DETR that kept COCO's 91 numbers also kept its normalisation.
        Family::RtDetr if reading.classes == Some(91) => imagenet,
        Family::RtDetr if clues.has_attention() => Preprocess { fit: Fit::Stretch, ..plain },
        _ => plain,
    };
    let mut pictures =
        inputs.iter().filter(|input| matches!(input.role, Role::Picture { .. })).map(|input| &input.tensor);
    let bytes = pictures.clone().filter(|tensor| tensor.data_type == DataType::Uint8).count();
    if bytes == 1 && pictures.clone().count() == 2 {
        return Err(bad_input!("one image input is UINT8 and the other is not; export both with the same type"));
    }
    if bytes > 0 || pictures.all(|tensor| divides_by_255(graph, &tensor.name)) {
        usual = Preprocess { range: 255.0, mean: plain.mean, std: plain.std, ..usual };
    }
    let set = &overrides.input;
    if bytes > 0 && (set.range.is_some_and(|range| range != 255.0) || set.mean.is_some() || set.std.is_some()) {
        return Err(bad_input!(
            "a UINT8 input takes 0 to 255 as it is; remove `range`, `mean` and `std` from `model.input`"
        ));
    }
    Ok(Preprocess {
        channel_order: set.channel_order.unwrap_or(usual.channel_order),
        range: set.range.unwrap_or(usual.range),
        mean: set.mean.unwrap_or(usual.mean),
        std: set.std.unwrap_or(usual.std),
        fit: set.fit.unwrap_or(usual.fit),
        pad: usual.pad,
    })
}
