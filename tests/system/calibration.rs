//! `calibrate`, on scenes whose alignment is known.

use std::path::Path;

use image::{GrayImage, Luma};
use nalgebra::{Matrix3, Point2};
use serde_json::Value;

use crate::support::*;

type Map = Matrix3<f64>;

fn calibrate(rig: &Rig) -> (Map, Value) {
    let report = rig.run("calibrate --json --output found.yaml").json();
    (Map::from_fn(|row, column| number(&report["infrared_to_visible"][row][column])), report)
}

/// The mean distance over the part of a 320x256 infrared picture that lies in a 640x480 visible one.
fn distance(a: &Map, b: &Map) -> f64 {
    let points = (0..320).map(|at| Point2::new(f64::from(at % 20 * 16 + 8), f64::from(at / 20 * 16 + 8)));
    let pairs = points.map(|point| (a.transform_point(&point), b.transform_point(&point)));
    let gaps: Vec<f64> = pairs
        .filter(|(_, q)| (0.0..640.0).contains(&q.x) && (0.0..480.0).contains(&q.y))
        .map(|(p, q)| (p - q).norm())
        .collect();
    gaps.iter().sum::<f64>() / gaps.len() as f64
}

const SIMULATED: Map = Map::new(1.88, -0.033, 26.0, 0.033, 1.88, 4.0, 0.0, 0.0, 1.0);

#[test]
fn the_simulated_rig_is_aligned_from_its_scene_or_from_points() {
    let rig = Rig::simulated(false);
    let (found, report) = calibrate(&rig);
    assert!(distance(&found, &SIMULATED) < 1.5 && rig.path("found.png").exists(), "{report}");
    rig.edit("calibration.yaml", "found.yaml");
    rig.run("check").ok();

    let line = |[x, y]: [f64; 2]| {
        format!(
            "{x};{y};{}\r\n",
            SIMULATED
                .transform_point(&Point2::new(x, y))
                .coords
                .iter()
                .map(f64::to_string)
                .collect::<Vec<_>>()
                .join(";")
        )
    };
    rig.write(
        "points.csv",
        [[10.0, 10.0], [300.0, 20.0], [290.0, 240.0], [30.0, 230.0], [150.0, 100.0]].map(line).concat(),
    );
    let report = rig.run("calibrate --json --points points.csv").json();
    assert!(
        distance(&Map::from_fn(|row, column| number(&report["infrared_to_visible"][row][column])), &SIMULATED) < 0.01
    );
}

#[test]
fn only_a_calibration_and_a_picture_are_replaced() {
    let rig = Rig::new("cameras: {visible: {source: a.png}, infrared: {source: a.png}}\nmodel: {path: model.onnx}\n");
    GrayImage::from_pixel(320, 240, Luma([90])).save(rig.path("a.png")).unwrap();
    rig.write("points", "10 10 10 10\n300 20 300 20\n290 230 290 230\n30 220 30 220");
    ["model.onnx", "damaged.yaml"].iter().for_each(|file| rig.write(file, "precious"));
    let calibrate = |flags: &str| rig.run(&format!("calibrate --points points {flags}"));
    for flags in ["-o model.onnx", "-o rig.yaml", "-o damaged.yaml", "--overlay model.onnx", "-o b.png"] {
        calibrate(flags).fails(2, &[flags.split(' ').nth(1).unwrap()]);
    }
    assert_eq!(rig.read("model.onnx"), "precious");
    rig.append("fusion: {calibration: damaged.yaml}");
    for flags in ["-o new.yaml", "-o new.yaml", "-o damaged.yaml"] {
        assert!(calibrate(flags).ok().stdout.contains("eight or more exact points"));
    }
}

#[test]
fn blank_views_are_refused_and_nothing_is_written() {
    let rig = Rig::new("cameras: {visible: {source: a.png}, infrared: {source: a.png}}\nmodel: {path: none.onnx}");
    GrayImage::from_pixel(320, 240, Luma([90])).save(rig.path("a.png")).unwrap();
    rig.run("calibrate --output found.yaml").fails(1, &["Nothing was written"]);
    assert!(!rig.path("found.yaml").exists() && !rig.path("found.png").exists());
}

/// MSRS with its infrared side seen through `warp`, from new pixels to the original ones, at 320x256.
fn warped(data: &Path, warp: &Map) -> Rig {
    let rig =
        Rig::msrs(data, 181, &format!("model: {{path: {}/models/yolox_nano.onnx, min_score: 0.05}}", data.display()));
    for path in std::fs::read_dir(rig.path("infrared")).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>()
    {
        let original = image::open(&path).unwrap().into_luma8();
        let at = |x: f64, y: f64| {
            let point = warp.transform_point(&Point2::new(x, y));
            f64::from(
                image::imageops::interpolate_bilinear(
                    &original,
                    (point.x - 0.5).clamp(0.0, 639.0) as f32,
                    (point.y - 0.5).clamp(0.0, 479.0) as f32,
                )
                .unwrap()
                .0[0],
            )
        };
        let pixel = |x: u32, y: u32| {
            [(0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)]
                .iter()
                .map(|(dx, dy)| at(f64::from(x) + dx, f64::from(y) + dy))
                .sum::<f64>()
                / 4.0
        };
        GrayImage::from_fn(320, 256, |x, y| Luma([pixel(x, y).round() as u8]))
            .save(path.with_extension("png"))
            .unwrap();
        std::fs::remove_file(path).unwrap();
    }
    rig
}

#[test]
#[ignore = "takes several minutes"]
fn ten_seeded_warps_of_real_pairs_are_undone() {
    let data = data().unwrap();
    let map50 = |rig: &Rig| {
        number(
            &Outcome::of(rig.command("eval --json").arg("--labels").arg(data.join("msrs/labels.json"))).json()["fused"]
                ["map50"],
        )
    };
    let reduce = Map::new(2.0, 0.0, 0.0, 0.0, 1.875, 0.0, 0.0, 0.0, 1.0);
    let plain = warped(&data, &reduce);
    let (own, perfect) = (calibrate(&plain).0 * reduce.try_inverse().unwrap(), map50(&plain));
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let [angle, scale, x, y] = [0.1, 0.08, 20.0, 15.0].map(|most| most * (2.0 * random.f64() - 1.0));
        let about_centre =
            Map::new_rotation(angle).append_scaling(1.0 + scale).prepend_translation(&[-320.0, -240.0].into());
        let warp = about_centre.append_translation(&[320.0 + x, 240.0 + y].into()) * reduce;
        let (rig, started) = (warped(&data, &warp), std::time::Instant::now());
        let found = calibrate(&rig).0;
        let gap = distance(&found, &(own * warp));
        figure(format_args!("warp {seed}: {gap:.2} px in {:.0} s", started.elapsed().as_secs_f32()));
        assert!(gap <= 2.0);
        if seed == 0 {
            rig.append("fusion: {calibration: found.yaml}");
            // MSRS is itself some 4 px out of register, and its labels follow it. `own` is that error.
            let [as_found, for_the_labels] = [found, own.try_inverse().unwrap() * found].map(|map| {
                let rows: Vec<Vec<f64>> = map.row_iter().map(|row| row.iter().copied().collect()).collect();
                let sizes = "version: 1\nvisible_size: [640, 480]\ninfrared_size: [320, 256]";
                rig.write("found.yaml", format!("{sizes}\ninfrared_to_visible: {rows:?}"));
                map50(&rig)
            });
            figure(format_args!(
                "mAP50: {as_found:.2} calibrated, {for_the_labels:.2} less the data's own error, {perfect:.2} unwarped"
            ));
            assert!(for_the_labels >= perfect - 1.0);
        }
    }
}
