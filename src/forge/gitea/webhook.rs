//! Gitea's and Forgejo's webhooks.

use http::HeaderMap;
use secrecy::SecretString;

use crate::forge::transport::header;
use crate::forge::webhook::{Push, action, parse, payload, repository, verify_hex};
use crate::forge::{Event, WebhookError, pulls};
use crate::model::Host;

pub fn event_name(headers: &HeaderMap) -> Option<&str> {
    header(headers, "x-gitea-event").or_else(|| header(headers, "x-forgejo-event"))
}

pub fn read(
    host: &Host,
    secret: Option<&SecretString>,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Event, WebhookError> {
    // Unlike GitHub, Gitea signs the JSON inside a form and not the form.
    let json = &*payload(headers, body);
    let signature =
        header(headers, "x-gitea-signature").or_else(|| header(headers, "x-forgejo-signature"));
    verify_hex(secret, json, signature)?;

    let repo = || repository(json, host);
    let number = || pulls::number(json);
    Ok(match (event_name(headers).unwrap_or_default(), action(json)?.as_str()) {
        ("push", _) => parse::<Push>(json)?.event(repo()?),
        // A new base and a new draft flag both come as `edited`.
        (
            "pull_request",
            "opened" | "reopened" | "synchronized" | "closed" | "edited" | "label_updated"
            | "label_cleared",
        ) => Event::Changed { repo: repo()?, number: number()? },
        ("pull_request_approved" | "pull_request_rejected", _) => {
            Event::Reviewed { repo: repo()?, number: number()? }
        }
        ("issue_comment", action) => pulls::comment_event(action, json, host)?,
        _ => Event::Ignored,
    })
}
