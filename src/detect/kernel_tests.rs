//! The kernels against the CPU code. These need a GPU, and are ignored unless asked for.

use std::sync::Arc;

use fastrand::Rng;

use super::filter::{borrowed, filter};
use crate::domain::*;
use crate::gpu::{Format, Gpu, GpuRunner, Kernels};
use crate::imaging::fill_tensor;
use crate::imaging::tests::{grey_padded_layout, padded_frame};
use crate::netspec::*;

fn kernels() -> Arc<Kernels> {
    Arc::new(Kernels::load(Gpu::get().unwrap()).unwrap())
}

fn preprocessor(kernels: &Arc<Kernels>, layout: InputLayout, data_type: DataType, memory: GpuMemory) -> GpuRunner {
    let tensor = TensorInfo { name: "in".into(), data_type, shape: vec![layout.elements()] };
    let spec = IoSpec { inputs: vec![(tensor, InputKind::Image(layout))], ..IoSpec::default() };
    GpuRunner::without_network(kernels, &spec, &[], memory)
}

/// The largest difference between the kernel's tensor and the CPU's.
fn worst_difference(runner: &mut GpuRunner, layout: &InputLayout, input: &NetworkInput) -> f32 {
    runner.launch(&input.images, 0.0).unwrap();
    runner.wait().unwrap();
    let on_gpu = runner.first_input();
    assert!(on_gpu.iter().all(|value| value.is_finite()));
    let on_cpu = fill_tensor(layout, &input.images);
    on_gpu.iter().zip(&on_cpu).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

#[test]
#[ignore = "needs a GPU"]
fn the_preprocess_kernel_agrees_with_the_cpu_for_every_format() {
    const SIZE: Size = Size::new(640, 416);
    const FORMS: [(Content, u32); 6] = [
        (Content::First, 3),
        (Content::First, 1),
        (Content::Second, 1),
        (Content::Stacked, 4),
        (Content::Stacked, 6),
        (Content::Blend, 3),
    ];
    let kernels = kernels();
    let mut random = Rng::with_seed(1);
    let warp = Homography::from_rows([[0.5, 0.05, -9.0], [-0.04, 0.55, 12.0], [1e-5, -2e-5, 1.0]]);
    for format in PixelFormat::ALL {
        for frame_size in [Size::new(641, 359), Size::new(1920, 1080), Size::new(33, 160), Size::new(1, 1)] {
            let mut first = padded_frame(format, frame_size, |_, _| random.u8(..));
            let mut second = padded_frame(format, Size::new(320, 257), |_, _| random.u8(..));
            let high = if format == PixelFormat::Gray16 { 60_000.0 } else { 200.0 };
            second.window = Some(Window { low: 20.0, high });
            second.white_hot = Some(true);
            for (content, channels) in FORMS {
                first.orientation.quarter_turns = random.u8(..8).saturating_sub(4);
                first.orientation.mirrored = random.bool();
                first.image.colour = pick(&mut random, &[Colour::BT601, Colour { full_range: true, ..Colour::BT709 }]);
                let data_type = pick(&mut random, &[DataType::Fp32, DataType::Fp16, DataType::Uint8]);
                let mut layout = InputLayout {
                    content,
                    interleaved: random.bool(),
                    channel_order: pick(&mut random, ChannelOrder::ALL),
                    ..grey_padded_layout(SIZE, channels)
                };
                if data_type != DataType::Uint8 {
                    layout.scale = [0.9, 1.0, 0.8];
                    layout.bias = [-3.0, 0.0, 5.0];
                }
                let mut runner = preprocessor(&kernels, layout, data_type, pick(&mut random, GpuMemory::ALL));
                let fit = pick(&mut random, Fit::ALL);
                let alone = NetworkInput::new(&first, Position::First, SIZE, fit, Polarity::HotDark);
                for input in [alone.clone().with_second(&second, &warp, Polarity::HotDark), alone] {
                    let worst = worst_difference(&mut runner, &layout, &input);
                    let allowed = if content == Content::Blend { 4.5 } else { 1.0 };
                    assert!(worst <= allowed, "{format:?} {frame_size} {content:?} {data_type}: {worst}");
                }
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn one_graph_serves_every_camera_and_region_that_fits() {
    const SIZE: Size = Size::new(320, 320);
    let mut random = Rng::with_seed(3);
    let visible = padded_frame(PixelFormat::Nv12, Size::new(1280, 720), |_, _| random.u8(..));
    let infrared = padded_frame(PixelFormat::Gray16, Size::new(160, 120), |_, _| random.u8(..));
    let layout = grey_padded_layout(SIZE, 3);
    for memory in [GpuMemory::Mapped, GpuMemory::Copied] {
        let mut runner = preprocessor(&kernels(), layout, DataType::Fp32, memory);
        let mut graph_for = |frame: &Frame, region: BoundingBox| {
            let shading = Polarity::HotDark.into();
            let input = NetworkInput::of_region(frame, region, Position::First, SIZE, Fit::Stretch, shading);
            assert!(worst_difference(&mut runner, &layout, &input) <= 1.0, "{memory} {region:?}");
            runner.graph_address()
        };
        graph_for(&infrared, infrared.size().bounds());
        let graph = graph_for(&visible, visible.size().bounds());
        for step in 0..40 {
            let tile = BoundingBox::new(0.0, 0.0, 320.0, 320.0).moved([20.0 * step as f32, 9.0 * step as f32]);
            assert_eq!(graph_for(&visible, tile), graph);
            assert_eq!(graph_for(&infrared, infrared.size().bounds()), graph);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_filter_kernel_agrees_with_the_cpu_for_every_layout() {
    const BLOCK: u32 = 701;
    const ROWS: u32 = 3 * BLOCK;
    const WIDTH: u32 = 13;
    let predictions_first = Columns { inner: WIDTH, column: 1, ..Columns::default() };
    let predictions_last = Columns { inner: 1, column: ROWS, ..Columns::default() };
    let in_blocks = Columns { outer: BLOCK * WIDTH, inner: 1, column: BLOCK, ..Columns::default() };
    let kernels = kernels();
    let mut random = Rng::with_seed(2);
    for (inner_rows, boxes) in [(ROWS, predictions_first), (ROWS, predictions_last), (BLOCK, in_blocks)] {
        for activation in [Activation::None, Activation::Sigmoid, Activation::Softmax] {
            for objectness in [false, true] {
                let background = activation == Activation::Softmax;
                let scores = Columns { first: 4 * boxes.column, ..boxes };
                let classes = WIDTH - 4 - u32::from(objectness) - u32::from(background);
                let mut layout = OutputLayout {
                    rows: ROWS,
                    inner_rows,
                    classes,
                    objectness,
                    activation,
                    background,
                    scores,
                    boxes,
                    ..OutputLayout::default()
                };
                layout.runners_up = layout.has_plain_scores().then_some(3);
                let mut values: Vec<f32> = (0..ROWS * WIDTH).map(|_| random.f32()).collect();
                if activation != Activation::None {
                    values = values.iter().map(|value| 8.0 * value - 5.0).collect();
                }
                values[layout.at(&scores, 7, 0)] = f32::NAN;
                values[layout.at(&scores, 2000, 0)] = f32::INFINITY;
                for data_type in [DataType::Fp32, DataType::Fp16] {
                    compare_filters(&kernels, layout, data_type, &values);
                }
            }
        }
    }
}

/// The layout is used twice, so the two bad predictions count four times.
fn compare_filters(kernels: &Arc<Kernels>, layout: OutputLayout, data_type: DataType, values: &[f32]) {
    let outputs = [data_type.decode(&data_type.encode(values))];
    let tensor = TensorInfo { name: "out".into(), data_type, shape: vec![values.len()] };
    let spec = IoSpec { inputs: Vec::new(), outputs: vec![tensor], layouts: vec![layout, layout] };
    let mut runner = GpuRunner::without_network(kernels, &spec, &outputs, GpuMemory::Copied);
    for min_score in [0.4137, 0.0] {
        let mut expected = Vec::new();
        assert_eq!(filter(&spec.layouts, &borrowed(&outputs), min_score, &mut expected), 4);
        runner.launch(&[None, None], min_score).unwrap();
        runner.wait().unwrap();
        let mut found = Vec::new();
        assert_eq!(runner.append_candidates(&mut found).unwrap(), 4, "{layout:?}");
        found.sort_by_key(|candidate| (candidate.layout, candidate.row));
        assert!(!found.is_empty());
        assert_eq!(found.len(), expected.len(), "{layout:?}");
        for (found, expected) in found.iter().zip(&expected) {
            assert!((found.score - expected.score).abs() < 1e-5, "{layout:?}: {found:?} {expected:?}");
            assert_eq!(Candidate { score: expected.score, ..*found }, *expected, "{layout:?}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_filter_kernel_agrees_with_the_cpu_on_bins_and_on_parts_in_tensors_of_their_own() {
    const ROWS: u32 = 1003;
    const BINS: u32 = 8;
    let mut random = Rng::with_seed(4);
    let part = |tensor: u32, width: u32| Columns { tensor, inner: width, column: 1, ..Columns::default() };
    let layout = OutputLayout {
        rows: ROWS,
        inner_rows: ROWS,
        classes: 5,
        objectness: true,
        activation: Activation::Softmax,
        background: true,
        boxes: part(0, 4 * BINS),
        scores: part(1, 6).after(1),
        background_at: Some(part(1, 6)),
        objectness_at: Some(part(2, 1)),
        class_at: Some(part(3, 1)),
        bins: Some(BINS),
        runners_up: None,
    };
    for class_type in [DataType::Fp16, DataType::Fp32, DataType::Int32, DataType::Int64] {
        let mut spec = IoSpec { layouts: vec![layout], ..IoSpec::default() };
        let mut outputs = Vec::new();
        for (width, data_type) in
            [(4 * BINS, DataType::Fp16), (6, DataType::Fp32), (1, DataType::Fp16), (1, class_type)]
        {
            let values: Vec<f32> = (0..ROWS * width).map(|_| random.i32(-4..5) as f32).collect();
            spec.outputs.push(TensorInfo { name: outputs.len().to_string(), data_type, shape: vec![values.len()] });
            outputs.push(values);
        }
        assert_filters_alike(Format::Linear, &spec, &outputs);
    }
}

#[track_caller]
fn assert_filters_alike(format: Format, spec: &IoSpec, outputs: &[Tensor]) {
    let mut expected = Vec::new();
    filter(&spec.layouts, &borrowed(outputs), 0.2137, &mut expected);
    let mut runner = GpuRunner::in_format(format, &kernels(), spec, outputs, GpuMemory::Copied);
    runner.launch(&[None, None], 0.2137).unwrap();
    runner.wait().unwrap();
    let mut found = Vec::new();
    assert_eq!(runner.append_candidates(&mut found).unwrap(), 0);
    found.sort_by_key(|candidate| candidate.row);
    assert!(expected.len() > 100 && found.len() == expected.len(), "{} for {}", found.len(), expected.len());
    for (found, expected) in found.iter().zip(&expected) {
        assert_eq!((found.row, found.class), (expected.row, expected.class));
        assert!((found.score - expected.score).abs() < 1e-5, "{found:?} {expected:?}");
        let mut differences = found.values.iter().zip(expected.values).map(|(found, expected)| found - expected);
        assert!(differences.all(|difference| difference.abs() < 1e-4), "{found:?} {expected:?}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_filter_kernel_reads_each_familys_head_maps_with_their_channels_last() {
    const GRID: [usize; 2] = [23, 40];
    const CELLS: u32 = (GRID[0] * GRID[1]) as u32;
    let channel =
        |tensor: u32, first: u32| Columns { tensor, first: first * CELLS, outer: 10 * CELLS, inner: 1, column: CELLS };
    let yolov8 = OutputLayout {
        rows: CELLS,
        inner_rows: CELLS,
        classes: 5,
        activation: Activation::Sigmoid,
        boxes: channel(0, 0),
        scores: channel(1, 0),
        bins: Some(16),
        ..OutputLayout::default()
    };
    let yolox = OutputLayout { objectness: true, objectness_at: Some(channel(2, 0)), bins: None, ..yolov8 };
    let yolov5 = OutputLayout { rows: 3 * CELLS, objectness_at: Some(channel(0, 4)), scores: channel(0, 5), ..yolox };
    let mut random = Rng::with_seed(5);
    for (layout, maps) in [(yolov8, &[64, 5][..]), (yolox, &[4, 5, 1]), (yolov5, &[30])] {
        let mut spec = IoSpec { layouts: vec![layout], ..IoSpec::default() };
        let mut outputs = Vec::new();
        for &channels in maps {
            let shape = vec![1, channels, GRID[0], GRID[1]];
            let map = TensorInfo { name: outputs.len().to_string(), data_type: DataType::Fp16, shape };
            outputs.push((0..map.elements()).map(|_| random.i32(-4..5) as f32).collect());
            spec.outputs.push(map);
        }
        assert_filters_alike(Format::ChannelsLast(8), &spec, &outputs);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_preprocess_kernel_writes_an_input_with_its_channels_last() {
    const SIZE: Size = Size::new(320, 192);
    let mut random = Rng::with_seed(6);
    let visible = padded_frame(PixelFormat::Nv12, Size::new(641, 359), |_, _| random.u8(..));
    let infrared = padded_frame(PixelFormat::Gray8, Size::new(160, 120), |_, _| random.u8(..));
    let alone = NetworkInput::new(&visible, Position::First, SIZE, Fit::Centre, Polarity::HotDark);
    let input = alone.with_second(&infrared, &Homography::IDENTITY, Polarity::HotDark);
    for (content, channels, multiple) in
        [(Content::First, 1, 4), (Content::First, 3, 4), (Content::First, 3, 8), (Content::Stacked, 6, 8)]
    {
        let layout = InputLayout { content, ..grey_padded_layout(SIZE, channels) };
        let shape = vec![1, channels as usize, SIZE.height as usize, SIZE.width as usize];
        let tensor = TensorInfo { name: "in".into(), data_type: DataType::Fp16, shape };
        let spec = IoSpec { inputs: vec![(tensor, InputKind::Image(layout))], ..IoSpec::default() };
        let mut runner =
            GpuRunner::in_format(Format::ChannelsLast(multiple), &kernels(), &spec, &[], GpuMemory::Mapped);
        assert!(worst_difference(&mut runner, &layout, &input) <= 1.0, "{channels} of {multiple}");
    }
}
