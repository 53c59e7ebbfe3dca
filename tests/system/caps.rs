//! More candidates and detections than a run keeps.

use crate::support::daemon::{Daemon, wait_for};
use crate::support::onnx::Net;
use crate::support::*;

/// A rig whose model gives 8,400 candidates, in no order of score, for `objects` boxes that do not touch. Returns the
/// objects' scores too, best first.
fn crowd(objects: i64) -> (Rig, Vec<f64>) {
    let score = |row: i64| 0.3 + (row * 5003 % 8400) as f32 / 14_000.0;
    let net = Net::giving(640, &[1, 5, 8400], |at| match (at / 8400, at % 8400 % objects) {
        (0, object) => (object % 50 * 12 + 10) as f32,
        (1, object) => (object / 50 * 12 + 10) as f32,
        (2 | 3, _) => 10.0,
        _ => score(at % 8400),
    });
    let rig = Rig::new(
        "cameras: {visible: {source: picture.png, fps: 10}}\nmodel: {path: model.onnx, backend: cpu, labels: [ant]}\n",
    );
    rig.write("model.onnx", net.bytes());
    image::GrayImage::new(640, 640).save(rig.path("picture.png")).unwrap();
    let best = |object| (object..8400).step_by(objects as usize).map(score).fold(0.0, f32::max).into();
    let mut scores: Vec<f64> = (0..objects).map(best).collect();
    scores.sort_by(|first, second| second.total_cmp(first));
    (rig, scores)
}

#[test]
fn past_the_caps_the_lowest_scores_are_dropped_and_counted() {
    for (objects, kept, dropped) in [(100, 100, 8400 - 8192), (1200, 1000, 8400 - 8192 + 200)] {
        let (rig, scores) = crowd(objects);
        let replay = rig.run("replay");
        assert!(replay.stderr.contains(&format!("{dropped} of the lowest-scoring")), "{}", replay.stderr);
        let message = replay.lines().remove(0);
        let found: Vec<f64> = list(&message["detections"]).iter().map(|object| number(&object["score"])).collect();
        assert_eq!(found.len(), kept);
        assert!(found.iter().zip(scores).all(|(found, best)| (found - best).abs() < 6e-5));

        rig.edit("fps: 10", "fps: 10, loop: true");
        let daemon = Daemon::start(&rig);
        daemon.in_mode("visible_only");
        let counted = || Some(number(&rig.run("status --json").json()["over_cap"]) as u64).filter(|&count| count > 0);
        assert_eq!(wait_for(|| daemon.log(), counted) % dropped, 0);
    }
}
