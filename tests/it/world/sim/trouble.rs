//! Slow trouble: silence, quotas, lag and the passing of time.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};

use super::Sim;
use super::wire::Answer;

/// As the status of a fault: the connection stays open and nothing comes.
pub const SILENCE: u16 = 599;
const LIMIT: i64 = 5000;

/// GitHub's primary rate limit.
#[derive(Default)]
pub struct Quota {
    remaining: i64,
    /// In seconds since the epoch. From then on there is no limit.
    reset: i64,
    spent: usize,
    refused: usize,
}

impl Quota {
    pub(super) fn refusal(&mut self) -> Option<Response> {
        (self.is_in_force() && self.remaining == 0).then(|| {
            self.refused += 1;
            self.stamp(Answer::error(403, "API rate limit exceeded").into_response())
        })
    }

    pub(super) fn charge(&mut self, response: Response) -> Response {
        if response.status() != StatusCode::NOT_MODIFIED {
            self.spent += 1;
            self.remaining = (self.remaining - 1).max(0);
        }
        self.stamp(response)
    }

    fn stamp(&self, mut response: Response) -> Response {
        if self.is_in_force() {
            let headers = response.headers_mut();
            headers.insert("x-ratelimit-limit", LIMIT.into());
            headers.insert("x-ratelimit-remaining", self.remaining.into());
            headers.insert("x-ratelimit-reset", self.reset.into());
        }
        response
    }

    fn is_in_force(&self) -> bool {
        Timestamp::now().as_second() < self.reset
    }
}

impl Sim {
    /// Takes the next `times` matching requests, and never answers them.
    pub fn hang(&self, pattern: &str, times: usize) {
        self.fail_after_effect(pattern, SILENCE, times);
    }

    /// Leaves so many calls of the primary rate limit, until it is reset in `seconds`.
    pub fn leave_quota(&self, remaining: i64, seconds: i64) {
        let quota = &mut self.traffic.lock().unwrap().quota;
        (quota.remaining, quota.reset) = (remaining, Timestamp::now().as_second() + seconds);
    }

    /// How many calls have counted against the primary rate limit.
    pub fn quota_spent(&self) -> usize {
        self.traffic.lock().unwrap().quota.spent
    }

    pub fn quota_refusals(&self) -> usize {
        self.traffic.lock().unwrap().quota.refused
    }

    /// Refuses longer comments, as a GitHub with a lower limit than the documented one would.
    pub fn limit_comments(&self, bytes: usize) {
        self.model().comment_limit = Some(bytes);
    }

    /// Points an MR's ref at `commit`, whatever the API says its head is.
    pub fn set_head_ref(&self, number: u64, commit: &str) {
        self.model().git(&["update-ref", &self.dialect.head_ref(number), commit]).unwrap();
    }

    /// As if an MR's pushes and comments so far had been made that much earlier.
    pub fn backdate(&self, number: u64, by: SignedDuration) {
        let mut model = self.model();
        model.pull_mut(number).versions.iter_mut().for_each(|version| version.at -= by);
        for note in model.notes.iter_mut().filter(|note| note.number == number) {
            note.created -= by;
            note.updated -= by;
        }
    }
}
