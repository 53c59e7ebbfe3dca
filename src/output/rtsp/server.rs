//! gst-rtsp-server, with its socket, its login and its streams.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use gstreamer::{self as gst, glib, prelude::*};
use gstreamer_app::AppSrc;
use gstreamer_rtsp_server::gst_rtsp::RTSPAuthMethod;
use gstreamer_rtsp_server::prelude::*;
use gstreamer_rtsp_server::{
    RTSP_PERM_MEDIA_FACTORY_ACCESS, RTSP_PERM_MEDIA_FACTORY_CONSTRUCT, RTSP_TOKEN_MEDIA_FACTORY_ROLE, RTSPAuth,
    RTSPFilterResult, RTSPMedia, RTSPMediaFactory, RTSPServer, RTSPToken,
};

use super::audience::Audience;
use crate::capture::start_gstreamer;
use crate::error::{Result, failure};
use crate::output::queue::Waker;
use crate::sync::Task;
use crate::video::{PACKET_CAPS, View};

const MAX_VIEWERS: u32 = 32;
const MAX_CONNECTIONS: usize = 64;
/// A new viewer's request waits for a key frame, and holds one of these meanwhile.
const CLIENT_THREADS: i32 = 8;
/// How often the sessions of viewers who have gone without a word are ended.
const CLEAN_UP_EVERY: Duration = Duration::from_secs(2);
const STOP_WITHIN: Duration = Duration::from_secs(2);
const ROLE: &str = "viewer";

/// A change of any of these ends the viewers' connections.
#[derive(Clone, PartialEq)]
pub struct ServerSettings {
    pub address: SocketAddr,
    /// The name and the password.
    pub login: Option<(String, String)>,
    pub views: Vec<View>,
}

/// A running RTSP server.
pub struct Server {
    pub settings: ServerSettings,
    /// With the port that it really has.
    pub address: SocketAddr,
    context: glib::MainContext,
    task: Task,
}

pub fn path(view: View) -> &'static str {
    match view {
        View::Camera(camera) => camera.name(),
        View::Overlay => "overlay",
    }
}

impl Server {
    pub fn start(settings: ServerSettings, audience: &Arc<Audience>, waker: &Waker) -> Result<Self> {
        start_gstreamer()?;
        let server = RTSPServer::new();
        server.set_address(&settings.address.ip().to_string());
        server.set_service(&settings.address.port().to_string());
        server.set_auth(settings.login.as_ref().map(|(name, password)| login(name, password)).as_ref());
        let mounts = server.mount_points().ok_or_else(|| failure!("the RTSP server has no mount points"))?;
        for &view in &settings.views {
            mounts.add_factory(&format!("/{}", path(view)), factory(view, audience.clone(), waker.clone()));
        }
        limit_clients(&server);

        let context = glib::MainContext::new();
        let source = server.create_source(gstreamer_rtsp_server::gio::Cancellable::NONE).map_err(|error| {
            let fix = "stop the program that has the port, or choose another port or address";
            failure!("`outputs.rtsp.listen`: cannot listen on {}: {error}; {fix}", settings.address)
        })?;
        source.attach(Some(&context));
        let address = SocketAddr::new(settings.address.ip(), server.bound_port() as u16);
        let thread_context = context.clone();
        let task = Task::spawn("rtsp-server", move |shutdown| {
            let clean_up = clean_up(&server);
            clean_up.attach(Some(&thread_context));
            while !shutdown.is_requested() {
                thread_context.iteration(true);
                turn_away_excess(&server);
            }
            clean_up.destroy();
            source.destroy();
            drop(source);
            server.client_filter(Some(&mut |_, _| RTSPFilterResult::Remove));
        })?;
        Ok(Self { settings, address, context, task })
    }

    /// Closes the socket, and ends every connection.
    pub fn stop(self) {
        self.task.request_stop();
        self.context.wakeup();
        Task::stop_all([&self.task], STOP_WITHIN);
    }
}

/// By digest, so that the password does not cross the network.
fn login(name: &str, password: &str) -> RTSPAuth {
    let auth = RTSPAuth::new();
    auth.set_supported_methods(RTSPAuthMethod::Digest);
    auth.add_digest(name, password, &RTSPToken::builder().field(RTSP_TOKEN_MEDIA_FACTORY_ROLE, ROLE).build());
    auth
}

/// Each viewer gets a pipeline of their own, which only packs what the one encoder has made.
fn factory(view: View, audience: Arc<Audience>, waker: Waker) -> RTSPMediaFactory {
    let factory = RTSPMediaFactory::new();
    factory.set_launch(&format!(
        "( appsrc name=in is-live=true format=time caps=\"{PACKET_CAPS}\" ! h264parse ! rtph264pay name=pay0 pt=96 )"
    ));
    let permissions = gst::Structure::builder(ROLE)
        .field(RTSP_PERM_MEDIA_FACTORY_ACCESS, true)
        .field(RTSP_PERM_MEDIA_FACTORY_CONSTRUCT, true);
    factory.add_role_from_structure(&permissions.build());
    factory.connect_media_configure(move |_, media| {
        let Some(source) = source_of(media) else { return };
        audience.join(view, source.clone());
        let audience = audience.clone();
        media.connect_unprepared(move |_| audience.leave(&source));
        waker.wake();
    });
    factory
}

fn source_of(media: &RTSPMedia) -> Option<AppSrc> {
    media.element().downcast::<gst::Bin>().ok()?.by_name("in")?.downcast().ok()
}

fn limit_clients(server: &RTSPServer) {
    server.set_backlog(MAX_CONNECTIONS as i32);
    if let Some(threads) = server.thread_pool() {
        threads.set_max_threads(CLIENT_THREADS);
    }
    if let Some(sessions) = server.session_pool() {
        sessions.set_max_sessions(MAX_VIEWERS);
    }
}

/// The oldest connections that watch nothing go, so that idle ones can neither keep viewers out nor push them out.
fn turn_away_excess(server: &RTSPServer) {
    let mut excess = server.client_filter(None);
    let count = excess.len().saturating_sub(MAX_CONNECTIONS);
    excess.retain(|client| count > 0 && client.session_filter(None).is_empty());
    excess.truncate(count);
    if !excess.is_empty() {
        let verdict = |client| if excess.contains(&client) { RTSPFilterResult::Remove } else { RTSPFilterResult::Keep };
        server.client_filter(Some(&mut |_, client| verdict(client.clone())));
    }
}

fn clean_up(server: &RTSPServer) -> glib::Source {
    let sessions = server.session_pool();
    glib::timeout_source_new(CLEAN_UP_EVERY, None, glib::Priority::DEFAULT, move || {
        sessions.iter().for_each(|sessions| _ = sessions.cleanup());
        glib::ControlFlow::Continue
    })
}
