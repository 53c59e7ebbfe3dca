//! The CPU code against known values, and the kernels against the CPU code. The latter need a GPU, and are ignored
//! unless asked for.

use std::sync::Arc;

use super::{Shot, filter, preprocess};
use crate::domain::*;
use crate::gpu::{Columns, Content, Favour, Feed, Fill, Gpu, Kernels, Lane, Memory, Table, Tuning, Wiring};
use crate::model::Fit;

/// A frame with padded rows, whose bytes are `byte(plane, column)`.
fn padded(format: PixelFormat, size: Size, mut byte: impl FnMut(usize, usize) -> u8) -> Frame {
    let (mut planes, mut data) = ([Plane::default(); 3], vec![0xEE; 6]);
    for (index, (bytes, rows)) in format.extents(size).enumerate() {
        planes[index] = Plane { offset: data.len(), stride: bytes + 32 + index };
        for _ in 0..rows {
            data.extend((0..bytes).map(|column| byte(index, column)));
            data.extend(std::iter::repeat_n(0xEE, 32 + index));
        }
    }
    Frame::new(Image::new(format, size, planes, data).unwrap())
}

fn plain(size: Size, channels: u32) -> Fill {
    Fill { width: size.width, height: size.height, channels, pad: 114.0, scale: [1.0; 3], ..Fill::default() }
}

#[test]
fn every_format_gives_the_same_colour_with_padded_rows() {
    // Orange, and its BT.601 limited-range code.
    let ([r, g, b], [y, u, v]) = ([230, 120, 30], [138, 72, 183]);
    for format in PixelFormat::ALL {
        let frame = padded(format, Size::new(641, 359), |plane, at| match (format, plane) {
            (PixelFormat::Rgb, _) => [r, g, b][at % 3],
            (PixelFormat::Bgrx, _) => [b, g, r, 0][at % 4],
            (PixelFormat::Yuyv, _) => [y, u, y, v][at % 4],
            (PixelFormat::Uyvy, _) => [u, y, v, y][at % 4],
            (PixelFormat::Nv12, 1) => [u, v][at % 2],
            _ => [y, u, v][plane],
        });
        let expected = if matches!(format, PixelFormat::Gray8 | PixelFormat::Gray16) { [y; 3] } else { [r, g, b] };
        let size = Size::new(64, 64);
        let tensor =
            preprocess::fill(&plain(size, 3), &Shot::new(&frame, 0, size, Fit::Centre, Polarity::HotDark).sources);
        for (index, value) in tensor.iter().enumerate() {
            let wanted = if (14..50).contains(&(index / 64 % 64)) { expected[index / 4096] } else { 114 };
            assert!((value - f32::from(wanted)).abs() < 1.5, "{format:?} at {index}: {value}, not {wanted}");
        }
    }
}

#[test]
fn thermal_frames_are_stretched_and_shown_in_the_asked_polarity() {
    let mut frame = padded(PixelFormat::Gray16, Size::new(848, 4), |_, at| 30_750u16.to_le_bytes()[at % 2]);
    frame.window = Some(Window { low: 30_000.0, high: 31_000.0 });
    let size = Size::new(8, 8);
    for (white_hot, polarity, expected) in [
        (Some(true), Polarity::HotDark, 63.75),
        (Some(true), Polarity::HotBright, 191.25),
        (Some(false), Polarity::HotDark, 191.25),
        (None, Polarity::HotDark, 191.25),
    ] {
        frame.white_hot = white_hot;
        let tensor = preprocess::fill(&plain(size, 1), &Shot::new(&frame, 0, size, Fit::Stretch, polarity).sources);
        assert!(tensor.iter().all(|value| (value - expected).abs() < 0.01), "{white_hot:?} {polarity}: {}", tensor[0]);
    }
}

#[test]
fn a_square_comes_back_within_a_pixel_in_wide_and_tall_frames() {
    for (size, fit) in [Size::new(641, 359), Size::new(359, 641)]
        .into_iter()
        .flat_map(|size| [Fit::Centre, Fit::Corner, Fit::Stretch].map(|fit| (size, fit)))
    {
        let inside = |at: u32| (200..300).contains(&(at % size.width)) && (150..250).contains(&(at / size.width));
        let pixels: Vec<u8> = (0..size.area() as u32).map(|at| if inside(at) { 255 } else { 0 }).collect();
        let frame = Frame::new(Image::packed(PixelFormat::Gray8, size, pixels).unwrap());
        let input = Size::new(640, 480);
        let shot = Shot::new(&frame, 0, input, fit, Polarity::HotDark);
        let bright = preprocess::fill(&plain(input, 1), &shot.sources)
            .into_iter()
            .zip(0u32..)
            .filter(|(value, _)| *value > 127.0);
        let (xs, ys): (Vec<u32>, Vec<u32>) = bright.map(|(_, at)| (at % 640, at / 640)).unzip();
        let found = [*xs.iter().min().unwrap(), ys[0], xs.iter().max().unwrap() + 1, ys[ys.len() - 1] + 1]
            .map(|edge| edge as f32);
        let placed = shot.place(&found.into()).unwrap().edges();
        assert!(
            placed.iter().zip([200.0, 150.0, 300.0, 250.0]).all(|(a, b)| (a - b).abs() <= 1.0),
            "{size} {fit}: {placed:?}"
        );
    }
}

fn kernels() -> Arc<Kernels> {
    Arc::new(Kernels::load(Gpu::get().unwrap()).unwrap())
}

#[test]
#[ignore = "needs a GPU"]
fn the_preprocess_kernel_agrees_with_the_cpu_for_every_format() {
    let (kernels, mut random) = (kernels(), fastrand::Rng::with_seed(1));
    let warp = Homography([[0.5, 0.05, -9.0], [-0.04, 0.55, 12.0], [1e-5, -2e-5, 1.0]]);
    let forms = [
        (Content::First, 3),
        (Content::First, 1),
        (Content::Second, 1),
        (Content::Stacked, 4),
        (Content::Stacked, 6),
        (Content::Blend, 3),
    ];
    let mut runs = 0;
    for format in PixelFormat::ALL {
        for frame_size in [Size::new(641, 359), Size::new(1920, 1080), Size::new(33, 160), Size::new(1, 1)] {
            let mut first = padded(format, frame_size, |_, _| random.u8(..));
            let mut second = padded(format, Size::new(320, 257), |_, _| random.u8(..));
            let high = if format == PixelFormat::Gray16 { 60_000.0 } else { 200.0 };
            (second.window, second.white_hot) = (Some(Window { low: 20.0, high }), Some(true));
            for (content, channels) in forms {
                let data_type = [DataType::Fp32, DataType::Fp16, DataType::Uint8][runs % 3];
                let (size, memory) = (Size::new(640, 416), [Memory::Copied, Memory::Mapped][random.usize(..2)]);
                first.orientation =
                    Orientation { quarter_turns: random.u8(..8).saturating_sub(4), mirrored: random.bool() };
                first.image.colour = [Colour::BT601, Colour { full_range: true, ..Colour::BT709 }][random.usize(..2)];
                let mut fill = Fill {
                    content: content as u32,
                    interleaved: random.u32(..2),
                    bgr: random.u32(..2),
                    ..plain(size, channels)
                };
                if data_type != DataType::Uint8 {
                    (fill.scale, fill.bias) = ([0.9, 1.0, 0.8], [-3.0, 0.0, 5.0]);
                }
                let tensor = TensorInfo { name: "in".into(), data_type, shape: vec![fill.elements()] };
                let wiring = Wiring {
                    inputs: vec![("in".into(), Feed::Picture(fill))],
                    outputs: Vec::new(),
                    tables: Vec::new(),
                };
                let tuning = Arc::new(Tuning::new(memory, [Favour::Latency, Favour::Cpu][runs / 3 % 2]));
                let mut lane = Lane::without_network(&kernels, &[tensor], &wiring, &[], &tuning).unwrap();
                let fit = [Fit::Centre, Fit::Corner, Fit::Stretch][random.usize(..3)];
                let alone = || Shot::new(&first, 0, size, fit, Polarity::HotDark);
                for shot in [alone().with_second(&second, &warp, Polarity::HotDark), alone()] {
                    lane.launch(&shot.sources, 0.0).unwrap();
                    lane.wait().unwrap();
                    let (gpu, cpu) = (lane.inputs().unwrap().remove(0), preprocess::fill(&fill, &shot.sources));
                    let worst = gpu.iter().zip(&cpu).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
                    let allowed = if content == Content::Blend { 4.5 } else { 1.0 };
                    assert!(
                        worst <= allowed && gpu.iter().all(|value| value.is_finite()),
                        "{format:?} {frame_size} {content:?} {data_type}: {worst}"
                    );
                }
                runs += 1 + random.usize(..2);
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_lane_that_alternates_between_cameras_keeps_its_buffers() {
    let size = Size::new(32, 32);
    let fill = plain(size, 1);
    let tensor = TensorInfo { name: "in".into(), data_type: DataType::Fp32, shape: vec![fill.elements()] };
    let wiring = Wiring { inputs: vec![("in".into(), Feed::Picture(fill))], outputs: Vec::new(), tables: Vec::new() };
    let tuning = Arc::new(Tuning::new(Memory::Auto, Favour::Auto));
    let mut lane = Lane::without_network(&kernels(), &[tensor], &wiring, &[], &tuning).unwrap();
    let mut show = |side: u32, level: u8| {
        let frame = padded(PixelFormat::Gray8, Size::new(side, side), |_, _| level);
        lane.launch(&Shot::new(&frame, 0, size, Fit::Stretch, Polarity::HotDark).sources, 0.0).unwrap();
        lane.wait().unwrap();
        assert!(lane.inputs().unwrap()[0].iter().all(|value| (value - f32::from(level)).abs() < 0.01));
        lane.buffers()
    };
    show(64, 10);
    let both = show(48, 20);
    assert_eq!(show(64, 30), [both[1], both[0]]);
    assert_eq!(show(48, 40), both);
    assert_eq!((1..10).map(|side| show(side, 50).len()).max(), Some(3));
}

#[test]
#[ignore = "needs a GPU"]
fn the_filter_kernel_agrees_with_the_cpu_for_every_layout() {
    let (kernels, mut random) = (kernels(), fastrand::Rng::with_seed(2));
    let (rows, width) = (3 * 701, 13);
    for case in 0..36u32 {
        let (activation, objectness, data_type) =
            (case % 3, case / 3 % 2, [DataType::Fp32, DataType::Fp16][case as usize / 6 % 2]);
        let (inner_rows, outer, inner, column) =
            [(rows, 0, width, 1), (rows, 0, 1, rows), (701, 701 * width, 1, 701)][case as usize / 12];
        let boxes = Columns { tensor: 0, first: 0, outer, inner, column };
        let background = u32::from(activation == Table::SOFTMAX);
        let scores = Columns { first: 4 * column, ..boxes };
        let table = Table {
            rows,
            inner_rows,
            classes: width - 4 - objectness - background,
            objectness,
            activation,
            background,
            scores,
            boxes,
        };
        let mut values: Vec<f32> =
            (0..rows * width).map(|_| if activation == 0 { random.f32() } else { 8.0 * random.f32() - 5.0 }).collect();
        for (row, bad) in [(7, f32::NAN), (2000, f32::INFINITY)] {
            values[table.at(&scores, row, 0)] = bad;
        }
        let outputs = [data_type.decode(&data_type.encode(&values))];
        let tensors = vec![TensorInfo { name: "out".into(), data_type, shape: vec![values.len()] }];
        let wiring = Wiring { inputs: Vec::new(), outputs: tensors.clone(), tables: vec![table, table] };
        let tuning = Arc::new(Tuning::new(Memory::Copied, Favour::Auto));
        let mut lane = Lane::without_network(&kernels, &tensors, &wiring, &outputs, &tuning).unwrap();
        for min_score in [0.4137, 0.0] {
            let mut expected = Vec::new();
            assert_eq!(filter::filter(&wiring.tables, &outputs, min_score, &mut expected), 4);
            lane.launch(&[None, None], min_score).unwrap();
            lane.wait().unwrap();
            let (found, not_finite) = lane.candidates().unwrap();
            let mut found = found.to_vec();
            found.sort_by_key(|candidate| (candidate.table, candidate.row));
            assert!(
                not_finite == 4 && found.len() == expected.len() && !found.is_empty(),
                "case {case}: {} of {}",
                found.len(),
                expected.len()
            );
            for (a, b) in found.iter().zip(&expected) {
                assert!(
                    (a.row, a.class, a.values) == (b.row, b.class, b.values) && (a.score - b.score).abs() < 1e-5,
                    "case {case}: {a:?} {b:?}"
                );
            }
        }
    }
}
