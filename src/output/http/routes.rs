//! What each address answers.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use tokio::sync::broadcast::error::RecvError;

use super::guard::{self, Guard};
use super::{NAME, Site, pictures};
use crate::domain::Camera;
use crate::sync::lock;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const PAGE: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("/page.js", SCRIPT, include_str!("page/page.js")),
    ("/views.js", SCRIPT, include_str!("page/views.js")),
    ("/charts.js", SCRIPT, include_str!("page/charts.js")),
];

type Reach = State<Arc<Site>>;

pub fn router(site: Arc<Site>, guard: Guard) -> Router {
    let mut router = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .route("/status", get(async |State(site): Reach| Json(site.monitor.status())))
        .route("/messages", get(messages))
        .route(
            "/view",
            get(async |State(site): Reach| picture("application/octet-stream", pictures::view(&site).await)),
        );
    for camera in Camera::BOTH {
        router = router.route(&format!("/snapshot/{camera}.jpg"), get(move |site: Reach| snapshot(site, camera)));
    }
    for (path, kind, content) in PAGE {
        router = router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], content) }));
    }
    let known = "Not found. Try /, /metrics, /healthz, /status, /messages or /snapshot/visible.jpg.\n";
    router
        .fallback(move || async move { (StatusCode::NOT_FOUND, known) })
        .layer(axum::middleware::from_fn_with_state(guard, guard::check))
        .with_state(site)
}

async fn metrics(State(site): Reach) -> Response {
    let (status, max_fps) = (site.monitor.status(), lock(&site.config).max_fps);
    let text = site.monitor.metrics.text(&status, status.is_detecting(max_fps));
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
}

async fn health(State(site): Reach) -> (StatusCode, String) {
    let max_fps = lock(&site.config).max_fps;
    match site.monitor.status().ailments(max_fps) {
        ailments if ailments.is_empty() => (StatusCode::OK, "ok\n".into()),
        ailments => (StatusCode::SERVICE_UNAVAILABLE, ailments.join("\n") + "\n"),
    }
}

async fn messages(State(site): Reach) -> Response {
    let Ok(permit) = site.streams.clone().try_acquire_owned() else {
        let why = "Too many streams are open. Half of `outputs.http.max_clients` may be.\n";
        return (StatusCode::SERVICE_UNAVAILABLE, why).into_response();
    };
    let state = (site.messages.subscribe(), site.monitor.clone(), permit);
    let events = futures_util::stream::unfold(state, async |(mut parcels, monitor, permit)| {
        loop {
            match parcels.recv().await {
                Ok(parcel) => {
                    monitor.metrics.delivered(NAME, parcel.handed_over.elapsed());
                    let event = Event::default().data(parcel.json());
                    return Some((Ok::<_, Infallible>(event), (parcels, monitor, permit)));
                }
                Err(RecvError::Lagged(missed)) => monitor.output_dropped(NAME, missed),
                Err(RecvError::Closed) => return None,
            }
        }
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

async fn snapshot(State(site): Reach, camera: Camera) -> Response {
    if lock(&site.config).camera(camera).is_none() {
        return (StatusCode::NOT_FOUND, format!("This rig has no {camera} camera.\n")).into_response();
    }
    picture("image/jpeg", pictures::snapshot(&site, camera).await)
}

fn picture(kind: &'static str, bytes: Option<Bytes>) -> Response {
    match bytes {
        Some(bytes) => ([(header::CONTENT_TYPE, kind)], bytes).into_response(),
        None => (StatusCode::SERVICE_UNAVAILABLE, "No frame came. /status tells the cameras' state.\n").into_response(),
    }
}
