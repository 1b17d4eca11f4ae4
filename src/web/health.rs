//! These need no login, so they name no repository.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::Unavailable;
use crate::flow::App;
use crate::store::Backlog;

pub async fn alive() -> Json<Value> {
    Json(json!({ "status": "ok" }))
}

pub async fn ready(State(app): State<Arc<App>>) -> Result<Response, Unavailable> {
    if app.is_stopping.load(Ordering::Relaxed) {
        return Ok((StatusCode::SERVICE_UNAVAILABLE, Json(json!({ "status": "stopping" })))
            .into_response());
    }
    app.check_disk().map_err(anyhow::Error::from)?;
    app.store.backlog().await?;
    Ok(alive().await.into_response())
}

pub async fn metrics(State(app): State<Arc<App>>) -> Result<String, Unavailable> {
    let Backlog { inbox, runs, outbox } = app.store.backlog().await?;
    let mut text = "# HELP mangrove_backlog Work that is waiting or under way.\n# TYPE mangrove_backlog gauge\n".to_owned();
    for (queue, size) in [("inbox", inbox), ("runs", runs), ("outbox", outbox)] {
        text.push_str(&format!("mangrove_backlog{{queue=\"{queue}\"}} {size}\n"));
    }
    Ok(text)
}
