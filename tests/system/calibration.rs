//! `calibrate`, on scenes whose alignment is known.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use image::{GrayImage, Luma};
use nalgebra::{Matrix3, Point2};
use serde_json::Value;

use crate::support::*;

/// A homography from infrared pixels to visible ones.
type Transform = Matrix3<f64>;

/// The true alignment of the simulated cameras.
const SIMULATED: Transform = Transform::new(1.88, -0.033, 26.0, 0.033, 1.88, 4.0, 0.0, 0.0, 1.0);

/// Calibrates from the scene into `found.yaml`, and returns the report.
fn calibrate(rig: &Rig) -> Value {
    rig.run("calibrate --json --output found.yaml").json()
}

fn alignment_in(report: &Value) -> Transform {
    Transform::from_fn(|row, column| number(&report["infrared_to_visible"][row][column]))
}

/// The mean distance over the part of a 320x256 infrared image that lies in a 640x480 visible one.
fn distance(found: &Transform, truth: &Transform) -> f64 {
    let mut gaps = Vec::new();
    for y in (8..256).step_by(16) {
        for x in (8..320).step_by(16) {
            let point = Point2::new(f64::from(x), f64::from(y));
            let expected = truth.transform_point(&point);
            if (0.0..640.0).contains(&expected.x) && (0.0..480.0).contains(&expected.y) {
                gaps.push((found.transform_point(&point) - expected).norm());
            }
        }
    }
    gaps.iter().sum::<f64>() / gaps.len() as f64
}

#[test]
fn the_simulated_rig_is_aligned_from_its_scene_or_from_points() {
    let rig = Rig::simulated_once();
    let report = calibrate(&rig);
    assert!(distance(&alignment_in(&report), &SIMULATED) < 1.5, "{report}");
    assert!(rig.path("found.png").exists(), "{report}");
    rig.edit("calibration.yaml", "found.yaml");
    rig.run("check").ok();

    let mut csv = String::new();
    for [x, y] in [[10.0, 10.0], [300.0, 20.0], [290.0, 240.0], [30.0, 230.0], [150.0, 100.0]] {
        let visible = SIMULATED.transform_point(&Point2::new(x, y));
        csv += &format!("{x};{y};{};{}\r\n", visible.x, visible.y);
    }
    rig.write("points.csv", csv);
    let report = rig.run("calibrate --json --points points.csv").json();
    assert!(distance(&alignment_in(&report), &SIMULATED) < 0.01);
}

/// Five matches in a rig whose infrared view is 40 px to the right and 10 px down: visible x and y, then infrared.
const VISIBLE_FIRST: &str = "50,20,10,10\n300,30,260,20\n290,230,250,220\n70,220,30,210\n160,110,120,100\n";

/// A 320x240 view of blocks, from this far to the right and down.
fn view_of_blocks(left: u32, top: u32) -> GrayImage {
    let mut random = fastrand::Rng::with_seed(1);
    let mut world = GrayImage::new(480, 280);
    for _ in 0..500 {
        let block = GrayImage::from_pixel(random.u32(8..40), random.u32(8..40), Luma([random.u8(..)]));
        image::imageops::replace(&mut world, &block, random.i64(-20..480), random.i64(-20..280));
    }
    image::imageops::crop_imm(&world, left, top, 320, 240).to_image()
}

#[test]
fn points_are_read_by_their_names_and_refused_when_in_doubt() {
    let rig = Rig::new("cameras: {visible: {source: a.png}, infrared: {source: b.png}}\nmodel: {path: none.onnx}");
    view_of_blocks(0, 0).save(rig.path("a.png")).unwrap();
    view_of_blocks(40, 10).save(rig.path("b.png")).unwrap();
    let calibrate = |text: String| {
        rig.write("points.csv", text);
        rig.run("calibrate --json --points points.csv --output found.yaml")
    };
    let advised = "visible_x,visible_y,infrared_x,infrared_y";
    calibrate(format!("x1,y1,x2,y2\n{VISIBLE_FIRST}")).fails(78, &["ambiguous", "visible_x"]);
    calibrate(VISIBLE_FIRST.into()).fails(1, &["swapped", advised]);
    calibrate(format!("{advised}\n{VISIBLE_FIRST}400,50,360,40")).fails(1, &["pair 6", "outside", "320x240"]);
    assert!(!rig.path("found.yaml").exists());
    for header in ["rgb_x,rgb_y,thermal_x,thermal_y", advised] {
        let found = alignment_in(&calibrate(format!("{header}\n{VISIBLE_FIRST}")).json());
        assert!(distance(&found, &Transform::new_translation(&[40.0, 10.0].into())) < 0.01, "{found}");
    }
}

const ANY_POINTS: &str = "10 10 10 10\n300 20 300 20\n290 230 290 230\n30 220 30 220";

fn advised_offset(rig: &Rig) -> Option<f64> {
    rig.write("points", ANY_POINTS);
    rig.run("calibrate --json --points points").json()["time_offset_ms"].as_f64()
}

#[test]
fn following_the_advised_time_offset_puts_the_cameras_in_step() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut left = 80;
    let mut frames = Vec::new();
    for _ in 0..130 {
        frames.push(view_of_blocks(left, 0));
        if random.f32() < 0.3 {
            left = random.u32(76..84);
        }
    }
    for late_frames in [-4, 7] {
        let rig = Rig::new(
            "cameras:\n  visible: {source: visible, fps: 10, time_offset_ms: 100}\n  \
             infrared: {source: infrared, fps: 10, time_offset_ms: 200}\nmodel: {path: none.onnx}",
        );
        for (camera, first) in [("visible", 10), ("infrared", 10 - late_frames)] {
            std::fs::create_dir(rig.path(camera)).unwrap();
            for (index, frame) in frames[first as usize..][..110].iter().enumerate() {
                frame.save(rig.path(&format!("{camera}/{index:03}.pgm"))).unwrap();
            }
        }
        let advised = advised_offset(&rig).unwrap();
        assert!((advised - f64::from(100 - 100 * late_frames)).abs() < 20.0, "{advised} for {late_frames}");
        let advice = format!("time_offset_ms: {advised}");
        assert!(rig.run("calibrate --points points").ok().stdout.contains(&advice));
        let expected = rig.read("rig.yaml").replace("time_offset_ms: 200", &advice);
        rig.run("calibrate --points points --apply").ok();
        assert_eq!(rig.read("rig.yaml"), expected + "\nfusion:\n  calibration: rig.calibration.yaml");
        assert!(rig.run("calibrate --points points").ok().stdout.contains("in step"));
    }
}

#[test]
fn real_clips_that_are_in_step_give_no_other_offset() {
    let Some(data) = data() else { return };
    for clip in ["smoke", "stairs", "pier"] {
        let advised = advised_offset(&Rig::clip(&data, clip, "model: {path: none.onnx}"));
        assert!(advised.is_none_or(|offset| offset.abs() <= 40.0), "{advised:?} for {clip}");
    }
}

#[test]
fn only_a_calibration_and_an_image_are_replaced() {
    let rig = Rig::new("cameras: {visible: {source: a.png}, infrared: {source: a.png}}\nmodel: {path: model.onnx}\n");
    GrayImage::from_pixel(320, 240, Luma([90])).save(rig.path("a.png")).unwrap();
    rig.write("points", ANY_POINTS);
    rig.write("model.onnx", "precious");
    rig.write("damaged.yaml", "precious");
    let calibrate = |flags: &str| rig.run(&format!("calibrate --points points {flags}"));
    for flags in ["-o model.onnx", "-o rig.yaml", "-o damaged.yaml", "--overlay model.onnx", "-o b.png"] {
        let (_, file) = flags.split_once(' ').unwrap();
        calibrate(flags).fails(2, &[file]);
    }
    assert_eq!(rig.read("model.onnx"), "precious");
    rig.append("fusion: {calibration: damaged.yaml}");
    for flags in ["-o new.yaml", "-o new.yaml", "-o damaged.yaml"] {
        assert!(calibrate(flags).ok().stdout.contains("eight or more exact points"));
    }
}

/// A rig of two blank pictures, which points can calibrate.
fn blank_rig(yaml: &str) -> Rig {
    let rig = Rig::new(yaml);
    GrayImage::from_pixel(320, 240, Luma([90])).save(rig.path("a.png")).unwrap();
    rig.write("points", ANY_POINTS);
    rig
}

#[test]
fn applying_changes_one_key_and_nothing_else_about_the_file() {
    let before = "\u{feff}# Tor Süd\r\ncameras: {visible: &a {source: a.png}, infrared: *a}\r\n\
                  fusion:\r\n    mode: late # why\r\nmodel: {path: none.onnx}\r\n";
    let after = before.replace("why\r\n", "why\r\n    calibration: rig.calibration.yaml\r\n");
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let rig = blank_rig("");
        let real = rig.path("kept/real.yaml");
        rig.write("kept/real.yaml", encode(before));
        std::fs::remove_file(rig.path("rig.yaml")).unwrap();
        std::os::unix::fs::symlink(&real, rig.path("rig.yaml")).unwrap();
        std::fs::set_permissions(&real, std::fs::Permissions::from_mode(0o640)).unwrap();
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&real, Some(12), Some(34)).unwrap();
        }
        let access = || real.metadata().map(|file| [file.uid(), file.gid(), file.mode()]).unwrap();
        let access_before = access();

        rig.run("calibrate --points points").ok();
        assert_eq!(std::fs::read(&real).unwrap(), encode(before));
        for changed_keys in [1, 0] {
            let report = rig.run("calibrate --points points --apply --json").json();
            assert_eq!(list(&report["applied"]).len(), changed_keys);
            assert_eq!(std::fs::read(&real).unwrap(), encode(&after));
            assert_eq!(access(), access_before);
        }
    }
}

#[test]
fn a_key_that_cannot_be_set_alone_is_left_to_the_operator() {
    let text = "fusion: {calibration: &c old}\nname: *c\n\
                cameras: {visible: {source: a.png}, infrared: {source: a.png}}\nmodel: {path: none.onnx}";
    let rig = blank_rig(text);
    let command = "calibrate --points points --apply --output new.yaml";
    rig.run(command).fails(1, &["unchanged", "`calibration: new.yaml` under `fusion`"]);
    assert_eq!(rig.read("rig.yaml"), text);
    assert!(rig.path("new.yaml").exists());
}

#[test]
fn blank_views_are_refused_and_nothing_is_written() {
    let rig = Rig::new("cameras: {visible: {source: a.png}, infrared: {source: a.png}}\nmodel: {path: none.onnx}");
    GrayImage::from_pixel(320, 240, Luma([90])).save(rig.path("a.png")).unwrap();
    rig.run("calibrate --output found.yaml").fails(1, &["Nothing was written"]);
    assert!(!rig.path("found.yaml").exists());
    assert!(!rig.path("found.png").exists());
}

/// MSRS with its infrared side seen through `warp`, from new pixels to the original ones, at 320x256.
fn warped_rig(data: &Path, warp: &Transform) -> Rig {
    let model = format!("model: {{path: {}/models/yolox_nano.onnx, min_score: 0.05}}", data.display());
    let rig = Rig::msrs(data, 181, &model);
    // Listed first, because the loop adds files to the folder.
    let entries = std::fs::read_dir(rig.path("infrared")).unwrap();
    let paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    for path in paths {
        let original = image::open(&path).unwrap().into_luma8();
        let warped = GrayImage::from_fn(320, 256, |x, y| warped_pixel(&original, warp, x, y));
        warped.save(path.with_extension("png")).unwrap();
        std::fs::remove_file(path).unwrap();
    }
    rig
}

/// The mean of four samples of a 640x480 image, spread over where `warp` puts one pixel.
fn warped_pixel(original: &GrayImage, warp: &Transform, x: u32, y: u32) -> Luma<u8> {
    let mut sum = 0.0;
    for [dx, dy] in [[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]] {
        let point = warp.transform_point(&Point2::new(f64::from(x) + dx, f64::from(y) + dy));
        let column = (point.x - 0.5).clamp(0.0, 639.0) as f32;
        let row = (point.y - 0.5).clamp(0.0, 479.0) as f32;
        let Luma([level]) = image::imageops::interpolate_bilinear(original, column, row).unwrap();
        sum += f64::from(level);
    }
    Luma([(sum / 4.0).round() as u8])
}

/// A small turn, change of scale and shift, about the centre of a 640x480 image.
fn random_misalignment(seed: u64) -> Transform {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut up_to = |most: f64| most * (2.0 * random.f64() - 1.0);
    let radians = up_to(0.1);
    let scale = 1.0 + up_to(0.08);
    let centre = [320.0 + up_to(20.0), 240.0 + up_to(15.0)];
    Transform::new_rotation(radians)
        .append_scaling(scale)
        .prepend_translation(&[-320.0, -240.0].into())
        .append_translation(&centre.into())
}

fn fused_map50(rig: &Rig, data: &Path) -> f64 {
    let labels = data.join("msrs/labels.json");
    let report = Outcome::of(rig.command("eval --json").arg("--labels").arg(labels)).json();
    number(&report["fused"]["map50"])
}

fn write_calibration(rig: &Rig, alignment: &Transform) {
    let rows: Vec<Vec<f64>> = alignment.row_iter().map(|row| row.iter().copied().collect()).collect();
    let sizes = "version: 1\nvisible_size: [640, 480]\ninfrared_size: [320, 256]";
    rig.write("found.yaml", format!("{sizes}\ninfrared_to_visible: {rows:?}"));
}

#[test]
#[ignore = "takes several minutes"]
fn ten_seeded_warps_of_real_pairs_are_undone() {
    let data = data().unwrap();
    let reduce = Transform::new(2.0, 0.0, 0.0, 0.0, 1.875, 0.0, 0.0, 0.0, 1.0);
    let plain = warped_rig(&data, &reduce);
    // MSRS is itself some 4 px out of register, and its labels follow it.
    let own_error = alignment_in(&calibrate(&plain)) * reduce.try_inverse().unwrap();
    let unwarped = fused_map50(&plain, &data);
    for seed in 0..10 {
        let warp = random_misalignment(seed) * reduce;
        let rig = warped_rig(&data, &warp);
        let started = std::time::Instant::now();
        let found = alignment_in(&calibrate(&rig));
        let gap = distance(&found, &(own_error * warp));
        figure(format_args!("warp {seed}: {gap:.2} px in {:.0} s", started.elapsed().as_secs_f32()));
        assert!(gap <= 2.0);
        if seed == 0 {
            rig.append("fusion: {calibration: found.yaml}");
            write_calibration(&rig, &found);
            let as_found = fused_map50(&rig, &data);
            write_calibration(&rig, &(own_error.try_inverse().unwrap() * found));
            let corrected = fused_map50(&rig, &data);
            figure(format_args!(
                "mAP50: {as_found:.2} calibrated, {corrected:.2} less the data's own error, {unwarped:.2} unwarped"
            ));
            assert!(corrected >= unwarped - 1.0);
        }
    }
}
