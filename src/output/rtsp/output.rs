//! The RTSP server as an output: encodes the streams that someone watches, and no others.

use std::sync::Arc;
use std::time::Duration;

use super::audience::Audience;
use super::server::{Server, ServerSettings, path};
use crate::config::Config;
use crate::domain::{Symptom, Timestamp};
use crate::error::Result;
use crate::output::contract::{Delivery, Launcher, Output, OutputServices};
use crate::output::problem::{clear_problem, raise_problem};
use crate::output::queue::Waker;
use crate::output::report::Report;
use crate::telemetry::{Event, Monitor, RtspStatus};
use crate::video::{self, Filming, Shot, View};

const NAME: &str = "rtsp";
const FPS: u32 = 15;
const MAX_HEIGHT: u32 = 720;
/// Without frames for this long, the streams say so, because a recorder would go on showing the last picture.
const BLIND_AFTER: Duration = Duration::from_secs(2);
const BLIND_EVERY: Duration = Duration::from_millis(500);

/// The output that serves video.
pub struct Rtsp {
    monitor: Arc<Monitor>,
    waker: Waker,
    audience: Arc<Audience>,
    /// Absent after new settings have failed, until the next ones.
    server: Option<Server>,
    /// The streams that are being watched.
    streams: Vec<(View, Filming)>,
    /// When the streams next say that there are no frames, unless one comes.
    blind_due: Timestamp,
}

impl Output for Rtsp {
    type Settings = ServerSettings;
    const NAME: &'static str = NAME;
    const EXCLUSIVE: bool = true;
    /// A first start of GStreamer lists all its plugins.
    const OPEN_WITHIN: Option<Duration> = Some(Duration::from_secs(25));
    const RECONFIGURE_WITHIN: Option<Duration> = Some(Duration::from_secs(10));

    fn read_settings(config: &Config, _: Launcher) -> Result<Option<ServerSettings>> {
        let Some(rtsp) = config.outputs.rtsp() else { return Ok(None) };
        let password = rtsp.password_file.map(|file| file.read_line("rtsp.password_file")).transpose()?;
        let mut views: Vec<View> = config.cameras().map(|(camera, _)| View::Camera(camera)).collect();
        views.push(View::Overlay);
        let login = password.map(|password| (rtsp.username, password));
        Ok(Some(ServerSettings { address: rtsp.address, login, views }))
    }

    fn uses_credentials(config: &Config) -> bool {
        let password_file = config.outputs.rtsp().and_then(|rtsp| rtsp.password_file);
        password_file.is_some_and(|file| file.credential().is_some())
    }

    fn open(settings: ServerSettings, services: &OutputServices, waker: Waker) -> Result<Self> {
        let monitor = services.monitor.clone();
        let audience = Arc::default();
        let mut rtsp =
            Self { monitor, waker, audience, server: None, streams: Vec::new(), blind_due: Timestamp::now() };
        rtsp.reconfigure(settings)?;
        rtsp.report(video::encoder_names().map(drop));
        Ok(rtsp)
    }

    fn deliver(&mut self, report: Report) -> Delivery {
        let Some(shot) = report.shot() else { return Delivery::Skipped };
        let slowest = shot.set.present().map(|(_, slot)| slot.frame.interval).max().unwrap_or_default();
        self.blind_due = report.handed_over + BLIND_AFTER + slowest;
        drop(report);
        self.film(shot);
        Delivery::Pending
    }

    fn tick(&mut self, now: Timestamp) {
        let Some(server) = &self.server else { return };
        let url = format!("rtsp://{}/", server.address);
        self.monitor.set_rtsp(Some(RtspStatus { url, viewers: self.audience.count() }));
        if self.streams.is_empty() {
            self.blind_due = now + BLIND_AFTER;
        }
        self.streams.retain(|(view, _)| self.audience.watches(*view));
        for &view in &server.settings.views {
            if self.audience.watches(view) && !self.streams.iter().any(|(filmed, _)| *filmed == view) {
                self.streams.push((view, Filming::new(vec![view], MAX_HEIGHT, FPS)));
            }
        }
        if now >= self.blind_due {
            self.blind_due = now + BLIND_EVERY;
            self.film(Shot::without_frames(now));
        }
    }

    /// Viewers stay connected unless the server's own settings change.
    fn reconfigure(&mut self, settings: ServerSettings) -> Result<()> {
        if self.server.as_ref().is_some_and(|server| server.settings == settings) {
            return Ok(());
        }
        self.stop();
        let server = Server::start(settings, &self.audience, &self.waker)?;
        let paths: Vec<_> = server.settings.views.iter().map(|&view| path(view)).collect();
        let text = format!("the video is at rtsp://{}/ as {}", server.address, paths.join(", "));
        Event::Output.entry().field("OUTPUT", NAME).info(text);
        self.server = Some(server);
        Ok(())
    }

    fn wants_frames(&self) -> bool {
        !self.streams.is_empty()
    }

    fn close(mut self) {
        self.stop();
        clear_problem(&self.monitor, NAME);
    }
}

impl Rtsp {
    fn film(&mut self, shot: Shot) {
        let time = shot.time;
        let mut pictures = Vec::new();
        for (view, filming) in &mut self.streams {
            if filming.is_due(time) {
                filming.fit(&shot);
                pictures.push((*view, filming.paint(&shot), filming));
            }
        }
        // The cameras get their buffers back before the encoders' turn.
        drop(shot);
        let mut outcome = None;
        for (view, picture, filming) in pictures {
            let packets = filming.encode(picture, time);
            packets.iter().flatten().for_each(|packet| self.audience.show(view, packet));
            outcome = Some(outcome.unwrap_or(Ok(())).and(packets.map(drop)));
        }
        if let Some(outcome) = outcome {
            self.report(outcome);
        }
    }

    fn report(&self, outcome: Result<()>) {
        let Err(error) = outcome else { return clear_problem(&self.monitor, NAME) };
        let cause = format!("the RTSP streams have no video: {error}");
        raise_problem(&self.monitor, Symptom::new(NAME, cause, "restart once it can, or turn `outputs.rtsp` off"));
    }

    fn stop(&mut self) {
        if let Some(server) = self.server.take() {
            server.stop();
        }
        self.audience = Arc::default();
        self.streams.clear();
        self.monitor.set_rtsp(None);
    }
}
