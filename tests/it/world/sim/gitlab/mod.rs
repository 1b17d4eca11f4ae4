//! Self-managed GitLab, Enterprise Edition, with the project in a subgroup.

mod hooks;
mod json;
mod merging;
mod pipelines;
mod quick_actions;
mod rest;
mod webhooks;

use std::collections::BTreeMap;

use base64::prelude::*;
use jiff::Timestamp;

pub use self::pipelines::status_of;
use super::Dialect;
use super::model::{Event, Model, Phase, Pull, Token};
use super::wire::{Answer, Request, random_hex};
use crate::world::courier::Webhook;
use crate::world::forge::{CI, State, Verdict, WEBHOOK_SECRET};

const SIGNING_KEY: &[u8; 32] = b"dummy-signing-key-of-32-bytes-xx";

pub fn signing_token() -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(SIGNING_KEY))
}

/// From the query and the body alike.
type Params = BTreeMap<String, String>;

pub struct GitLab {
    signed: bool,
}

impl GitLab {
    pub fn new(model: &mut Model, signed: bool) -> Self {
        model
            .tokens
            .push(Token { secret: format!("glpat-{}", random_hex(10)), expires: Timestamp::MAX });
        Self { signed }
    }
}

impl Dialect for GitLab {
    fn namespace(&self) -> &'static str {
        "acme/platform"
    }

    fn head_ref(&self, number: u64) -> String {
        head_ref(number)
    }

    fn server_options(&self, model: &Model) -> Vec<(&'static str, String)> {
        let secret = match self.signed {
            true => ("--gitlab-webhook-signing-token", signing_token()),
            false => ("--gitlab-webhook-secret", WEBHOOK_SECRET.into()),
        };
        vec![
            ("--gitlab-hostname", model.url.clone()),
            ("--gitlab-token", model.tokens[0].secret.clone()),
            secret,
        ]
    }

    fn answer(&self, model: &mut Model, request: &Request) -> Answer {
        let bearer = request.header("authorization").strip_prefix("Bearer ");
        if !model.accepts(bearer.unwrap_or(request.header("private-token"))) {
            return Answer::error(401, "401 Unauthorized");
        }
        let answer = webhooks::answer(model, request).or_else(|| rest::answer(model, request));
        answer.unwrap_or_else(|| {
            model.violations.push(format!("unknown route: {}", request.line()));
            Answer::new(404, serde_json::json!({"error": "404 Not Found"}))
        })
    }

    fn webhook(&self, model: &Model, event: &Event) -> Option<Webhook> {
        hooks::webhook(model, event, self.signed)
    }

    fn merge_refusal(&self, model: &Model, pull: &Pull) -> Option<String> {
        let status = detailed_merge_status(model, pull);
        (status != "mergeable").then(|| format!("the merge request's status is {status}"))
    }

    /// The other CI is the project's own, and runs merge request pipelines.
    fn report(&self, model: &mut Model, number: u64, commit: &str, name: &str, state: State) {
        let state = match state {
            State::Pending => "running",
            State::Success => "success",
            State::Failure => "failed",
            State::Skipped => "skipped",
        };
        let params = [("name", name), ("state", state), ("ref", &head_ref(number))];
        let params = params.map(|(name, value)| (name.into(), value.into())).into();
        let answer = pipelines::post_status(model, model.user(CI).unwrap(), commit, &params);
        assert_eq!(answer.status, 201, "{}", answer.body);
    }
}

fn head_ref(number: u64) -> String {
    format!("refs/merge-requests/{number}/head")
}

/// The first check that fails; CI comes last.
fn detailed_merge_status(model: &Model, pull: &Pull) -> &'static str {
    let protection = model.protection(&pull.base);
    if pull.phase != Phase::Open {
        "not_open"
    } else if pull.draft {
        "draft_status"
    } else if model.merged_tree(pull).is_none() {
        "conflict"
    } else if model.count(pull, Verdict::RequestChanges) > 0 {
        "requested_changes"
    } else if model.count(pull, Verdict::Approve) < protection.approvals {
        "not_approved"
    } else if protection.statuses.is_empty() {
        "mergeable"
    } else {
        match pipelines::head_pipeline(model, pull).map(|pipeline| status_of(model, pipeline)) {
            Some("success") => "mergeable",
            Some("pending" | "running") => "ci_still_running",
            _ => "ci_must_pass",
        }
    }
}

/// Refuses what the server should never have sent.
fn invalid(model: &mut Model, status: u16, message: &str) -> Answer {
    model.violations.push(format!("GitLab refused a write: {message}"));
    Answer::error(status, message)
}
