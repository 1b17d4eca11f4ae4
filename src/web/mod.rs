//! Webhooks, health checks and pages.

mod events;
mod health;
mod job_page;
mod login;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use tracing::error;

use crate::flow::{App, DiskFull};

/// No forge sends a larger webhook.
const LARGEST_WEBHOOK: usize = 25 << 20;

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/events", post(events::receive).layer(DefaultBodyLimit::max(LARGEST_WEBHOOK)))
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(health::metrics))
        .route("/jobs/{id}", get(job_page::show))
        .with_state(app)
}

/// The store failed. The cause goes to the log, and never to the caller.
struct Unavailable(anyhow::Error);

impl From<anyhow::Error> for Unavailable {
    fn from(error: anyhow::Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Unavailable {
    fn into_response(self) -> Response {
        error!("cannot serve a request: {:#}", self.0);
        let text = match self.0.downcast_ref::<DiskFull>() {
            Some(_) => "Mangrove's disk is full.\n",
            None => "Mangrove cannot use its database; its log says why.\n",
        };
        (StatusCode::SERVICE_UNAVAILABLE, text).into_response()
    }
}
