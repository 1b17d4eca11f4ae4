use axum::body::Bytes;
use axum::extract::State;
use axum::extract::rejection::BytesRejection;
use axum::http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use tracing::warn;

use super::{LARGEST_WEBHOOK, Site, Unavailable};
use crate::flow::Accepted;
use crate::forge::WebhookError;

/// Verifies, commits, answers. The forge shows the answer in its list of deliveries.
pub async fn receive(
    State(Site { app, .. }): State<Site>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<(StatusCode, String), Unavailable> {
    let now = Timestamp::now();
    let refuse = |code, why: String| {
        warn!("webhook refused: {why}");
        (code, format!("Refused: {why}.\n"))
    };
    let body = match body {
        Ok(body) => body,
        Err(error) if error.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            let why = format!("a webhook can be at most {} MiB", LARGEST_WEBHOOK >> 20);
            return Ok(refuse(error.status(), why));
        }
        Err(error) => return Ok(refuse(error.status(), "the body was cut short".into())),
    };
    Ok(match app.forges.read_webhook(&headers, &body, now) {
        Err(error @ (WebhookError::BadSignature | WebhookError::NoSecret)) => {
            refuse(StatusCode::UNAUTHORIZED, error.to_string())
        }
        Err(error) => refuse(StatusCode::BAD_REQUEST, error.to_string()),
        Ok(event) => match app.accept(event, now).await.map_err(|error| app.blame_disk(error))? {
            Accepted::Stored => (StatusCode::OK, "Accepted.\n".into()),
            Accepted::Ignored => (StatusCode::OK, "Ignored.\n".into()),
            // Not a 4xx: a few of those in a row suspend a webhook that listed repositories share.
            Accepted::NotAllowed(repo) => {
                warn!("webhook ignored: {repo} is not in --repo-allowlist");
                (StatusCode::OK, format!("Ignored: {repo} is not in --repo-allowlist.\n"))
            }
        },
    })
}
