//! The routes that look back: alarms with their evidence, near misses, and zone events.

use std::io;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tower_http::services::ServeFile;

use super::state::AppState;
use crate::history::{CLIP, SNAPSHOT, Selection, Shelf, parse_since};
use crate::sync::lock;

const DEFAULT_LIMIT: usize = 1000;
const MAX_LIMIT: usize = 20_000;

type SharedState = State<Arc<AppState>>;

/// The query of a list.
#[derive(Deserialize)]
pub struct ListQuery {
    since: Option<String>,
    limit: Option<usize>,
}

impl ListQuery {
    fn selection(&self) -> Result<Selection, String> {
        let since = self.since.as_deref().map(parse_since).transpose()?;
        Ok(Selection { since, limit: self.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT) })
    }
}

pub async fn alarms(State(state): SharedState, Query(query): Query<ListQuery>) -> Response {
    list(&state, &query, |shelf, selection| {
        Ok(shelf.alarms(selection)?.into_iter().map(|(_, record)| record).collect())
    })
    .await
}

pub async fn near_misses(State(state): SharedState, Query(query): Query<ListQuery>) -> Response {
    let unsaved = state.monitor.near_misses.unsaved();
    list(&state, &query, |shelf, selection| shelf.near_misses(unsaved, selection)).await
}

pub async fn events(State(state): SharedState) -> Response {
    Json(&*lock(&state.events)).into_response()
}

/// It answers requests for a range of bytes, without which some browsers play no clip.
pub async fn evidence(
    State(state): SharedState,
    Path((id, file)): Path<(String, String)>,
    request: Request,
) -> Response {
    let entry = match read(&state, move |shelf| shelf.find(&id)).await {
        Ok(entry) => entry,
        Err(error) => return unreadable(&error),
    };
    let path = entry.filter(|_| [SNAPSHOT, CLIP].contains(&file.as_str())).map(|entry| entry.folder.join(&file));
    let Some(path) = path else {
        return (StatusCode::NOT_FOUND, "There is no such evidence. /alarms lists what is stored.\n").into_response();
    };
    match ServeFile::new(path).try_call(request).await {
        Ok(response) => response.into_response(),
        Err(error) => unreadable(&error),
    }
}

async fn list<Item: Serialize + Send + 'static>(
    state: &AppState,
    query: &ListQuery,
    items: impl FnOnce(&Shelf, Selection) -> io::Result<Vec<Item>> + Send + 'static,
) -> Response {
    let selection = match query.selection() {
        Ok(selection) => selection,
        Err(why) => return (StatusCode::BAD_REQUEST, format!("`since`: {why}\n")).into_response(),
    };
    match read(state, move |shelf| items(shelf, selection)).await {
        Ok(items) => Json(items).into_response(),
        Err(error) => unreadable(&error),
    }
}

/// One at a time and on another thread, so that a slow disk holds up no other route.
async fn read<T: Send + 'static>(
    state: &AppState,
    work: impl FnOnce(&Shelf) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let shelf = Shelf { folder: lock(&state.config).alarms_folder() };
    let turn = state.disk_turn.clone().lock_owned().await;
    let reading = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work(&shelf)
    });
    reading.await?
}

fn unreadable(error: &io::Error) -> Response {
    (StatusCode::INTERNAL_SERVER_ERROR, format!("The stored alarms cannot be read: {error}\n")).into_response()
}
