//! GitHub's webhooks.

use http::HeaderMap;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::forge::transport::header;
use crate::forge::webhook::{Push, action, parse, payload, repository, verify_hex};
use crate::forge::{Event, WebhookError, pulls};
use crate::model::Host;

pub fn event_name(headers: &HeaderMap) -> Option<&str> {
    header(headers, "x-github-event")
}

pub fn read(
    host: &Host,
    secret: Option<&SecretString>,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Event, WebhookError> {
    let signature = header(headers, "x-hub-signature-256");
    verify_hex(secret, body, signature.and_then(|value| value.strip_prefix("sha256=")))?;

    let json = &*payload(headers, body);
    let repo = || repository(json, host);
    let number = || pulls::number(json);
    Ok(match (event_name(headers).unwrap_or_default(), action(json)?.as_str()) {
        ("push", _) => parse::<Push>(json)?.event(repo()?),
        (
            "pull_request",
            "opened" | "reopened" | "synchronize" | "closed" | "ready_for_review"
            | "converted_to_draft" | "labeled" | "unlabeled",
        ) => Event::Changed { repo: repo()?, number: number()? },
        ("pull_request", "edited") if parse::<Edit>(json)?.is_retarget() => {
            Event::Changed { repo: repo()?, number: number()? }
        }
        ("pull_request_review", "submitted" | "dismissed") => {
            Event::Reviewed { repo: repo()?, number: number()? }
        }
        ("merge_group", "checks_requested") => super::queue::event(json, repo()?)?,
        ("issue_comment", action) => pulls::comment_event(action, json, host)?,
        _ => Event::Ignored,
    })
}

#[derive(Deserialize)]
struct Edit {
    changes: Option<Changes>,
}

#[derive(Deserialize)]
struct Changes {
    base: Option<IgnoredAny>,
}

impl Edit {
    fn is_retarget(&self) -> bool {
        self.changes.as_ref().is_some_and(|changes| changes.base.is_some())
    }
}
