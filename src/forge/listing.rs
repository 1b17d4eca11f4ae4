//! What a forge says when it is asked for news.

use std::time::Duration;

use http::HeaderMap;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::transport::{header, number};
use crate::model::{Comment, CommitId, MrNumber};

/// Asking for news stops when one part in so many of a rate limit is left.
const RESERVE: i64 = 10;
const LONGEST_RESPITE: i64 = 3600;

/// A repository's open merge requests.
#[derive(Debug)]
pub struct Listing {
    pub open: Vec<Listed>,
    /// By the forge's clock.
    pub at: Timestamp,
    /// How long after its `updated_at` a merge request can get a comment without that time moving.
    pub blind_for: SignedDuration,
    /// How long to ask for no more news, so that the rest of the rate limit goes to real work.
    pub respite: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    pub number: MrNumber,
    pub proposal: Proposal,
    pub opened_at: Timestamp,
    pub updated_at: Timestamp,
}

/// What decides a merge request's plans, apart from the tip of its base.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub head: Option<CommitId>,
    pub base_branch: String,
    pub draft: bool,
    pub labels: Vec<String>,
}

/// A comment as it reads now.
#[derive(Debug, Clone)]
pub struct Posted {
    pub comment: Comment,
    /// Others can edit a comment, so these may not be its author's words.
    pub is_edited: bool,
}

impl Listing {
    /// `headers` are those of the first page.
    pub(super) fn new(open: Vec<Listed>, headers: &HeaderMap, blind_for: SignedDuration) -> Self {
        let date = header(headers, "date");
        let date = date.and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        let at = date.unwrap_or_else(Timestamp::now);
        let respite = ["x-ratelimit", "ratelimit"].into_iter().find_map(|prefix| {
            let read = |name| number(headers, &format!("{prefix}-{name}"));
            let seconds = read("reset")?.saturating_sub(at.as_second()).clamp(0, LONGEST_RESPITE);
            (read("remaining")? <= read("limit")? / RESERVE).then_some(seconds.unsigned_abs())
        });
        Self { open, at, blind_for, respite: Duration::from_secs(respite.unwrap_or(0)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::tests::headers;

    #[test]
    fn the_last_tenth_of_a_rate_limit_is_left_alone_until_its_reset() {
        for (prefix, remaining, seconds) in
            [("x-ratelimit", "501", 0), ("x-ratelimit", "500", 240), ("ratelimit", "0", 240)]
        {
            let headers = headers(&[
                ("date", "Thu, 01 Jan 1970 00:01:00 GMT"),
                (&format!("{prefix}-limit"), "5000"),
                (&format!("{prefix}-remaining"), remaining),
                (&format!("{prefix}-reset"), "300"),
            ]);
            let listing = Listing::new(Vec::new(), &headers, SignedDuration::ZERO);
            assert_eq!((listing.at.as_second(), listing.respite.as_secs()), (60, seconds));
        }
    }
}
