//! What each path answers.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::guard::{self, Guard};
use super::settings::NAME;
use super::state::AppState;
use super::{history, images};
use crate::domain::{Camera, Problem};
use crate::output::report::Report;
use crate::sync::lock;
use crate::telemetry::{Monitor, Status};

/// One file of the live page.
struct PageFile {
    path: &'static str,
    content_type: &'static str,
    content: &'static str,
}

/// A script of the page, by the name of its file.
macro_rules! script {
    ($file:literal) => {
        PageFile {
            path: concat!("/", $file),
            content_type: "text/javascript; charset=utf-8",
            content: include_str!(concat!("page/", $file)),
        }
    };
}

const PAGE: [PageFile; 11] = [
    PageFile { path: "/", content_type: "text/html; charset=utf-8", content: include_str!("page/index.html") },
    PageFile { path: "/page.css", content_type: "text/css; charset=utf-8", content: include_str!("page/page.css") },
    script!("page.js"),
    script!("alarms.js"),
    script!("charts.js"),
    script!("daemon.js"),
    script!("editor.js"),
    script!("elements.js"),
    script!("health.js"),
    script!("shapes.js"),
    script!("views.js"),
];

type SharedState = State<Arc<AppState>>;

pub fn router(state: Arc<AppState>, guard: Guard) -> Router {
    let mut router = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .route("/status", get(status))
        .route("/messages", get(messages))
        .route("/view", get(view))
        .route("/events", get(history::events))
        .route("/near-misses", get(history::near_misses))
        .route("/alarms", get(history::alarms))
        .route("/alarms/{id}/{file}", get(history::evidence));
    for camera in Camera::BOTH {
        let handler = move |state: SharedState| snapshot(state, camera);
        router = router.route(&format!("/snapshot/{camera}.jpg"), get(handler));
    }
    for PageFile { path, content_type, content } in PAGE {
        let handler = move || async move { ([(header::CONTENT_TYPE, content_type)], content) };
        router = router.route(path, get(handler));
    }
    router.fallback(not_found).layer(axum::middleware::from_fn_with_state(guard, guard::check)).with_state(state)
}

async fn not_found() -> (StatusCode, &'static str) {
    (
        StatusCode::NOT_FOUND,
        "Not found. Try /, /metrics, /healthz, /status, /messages, /alarms or /snapshot/visible.jpg.\n",
    )
}

async fn metrics(State(state): SharedState) -> Response {
    let mut status = state.monitor.status();
    // A counter that is there from the start shows its first step to `increase`.
    for &name in &state.output_names {
        status.output_drops.entry(name.into()).or_default();
    }
    let text = state.monitor.metrics.text(&status);
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
}

async fn health(State(state): SharedState) -> (StatusCode, String) {
    let health = state.monitor.status().health;
    if health.healthy {
        return (StatusCode::OK, "ok\n".into());
    }
    let line = |problem: &Problem| format!("{}: {problem}", problem.name).replace('\n', " ") + "\n";
    (StatusCode::SERVICE_UNAVAILABLE, health.problems.iter().map(line).collect())
}

async fn status(State(state): SharedState) -> Json<Status> {
    Json(state.monitor.status())
}

async fn messages(State(state): SharedState) -> Response {
    let Ok(permit) = state.stream_permits.clone().try_acquire_owned() else {
        let why = "Too many streams are open. Half of `outputs.http.max_clients` may be.\n";
        return (StatusCode::SERVICE_UNAVAILABLE, why).into_response();
    };
    let stream = MessageStream { reports: state.messages.subscribe(), monitor: state.monitor.clone(), _permit: permit };
    let events = futures_util::stream::unfold(stream, async |mut stream| {
        let event = stream.next_event().await?;
        Some((Ok::<_, Infallible>(event), stream))
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

/// One client's server-sent events.
struct MessageStream {
    reports: Receiver<Report>,
    monitor: Arc<Monitor>,
    _permit: OwnedSemaphorePermit,
}

impl MessageStream {
    async fn next_event(&mut self) -> Option<Event> {
        loop {
            match self.reports.recv().await {
                Ok(report) => {
                    self.monitor.metrics.delivered(NAME, report.handed_over.elapsed());
                    return Some(Event::default().data(report.json()));
                }
                Err(RecvError::Lagged(missed)) => self.monitor.output_dropped(NAME, missed),
                Err(RecvError::Closed) => return None,
            }
        }
    }
}

async fn view(State(state): SharedState) -> Response {
    image_response("application/octet-stream", images::view(&state).await)
}

async fn snapshot(State(state): SharedState, camera: Camera) -> Response {
    if lock(&state.config).camera(camera).is_none() {
        return (StatusCode::NOT_FOUND, format!("This rig has no {camera} camera.\n")).into_response();
    }
    image_response("image/jpeg", images::snapshot(&state, camera).await)
}

fn image_response(content_type: &'static str, bytes: Option<Bytes>) -> Response {
    match bytes {
        Some(bytes) => ([(header::CONTENT_TYPE, content_type)], bytes).into_response(),
        None => (StatusCode::SERVICE_UNAVAILABLE, "No frame came. /status tells the cameras' state.\n").into_response(),
    }
}
