//! Pull requests and reviews as GitHub sends them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::forge::{Result, pulls};
use crate::model::{
    CommitId, MergeRequest, MrNumber, Repo, Review, Source, User, Verdict, Visibility,
};

#[derive(Deserialize)]
pub struct Account {
    pub id: u64,
    pub login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl From<Account> for User {
    fn from(account: Account) -> Self {
        Self { id: account.id, login: account.login }
    }
}

#[derive(Deserialize)]
pub struct Pull {
    number: MrNumber,
    html_url: String,
    state: String,
    #[serde(default)]
    pub draft: bool,
    merged: bool,
    merge_commit_sha: Option<String>,
    user: Option<Account>,
    pub head: Head,
    pub base: Base,
    #[serde(default)]
    labels: pulls::Labels,
    pub mergeable: Option<bool>,
    #[serde(default)]
    pub mergeable_state: String,
}

#[derive(Deserialize)]
pub struct Head {
    #[serde(rename = "ref")]
    branch: String,
    pub sha: CommitId,
    /// Null once a fork is deleted.
    repo: Option<Identified>,
}

#[derive(Deserialize)]
pub struct Base {
    #[serde(rename = "ref")]
    pub branch: String,
    repo: Identified,
}

#[derive(Deserialize)]
struct Identified {
    id: u64,
    full_name: Option<String>,
    /// An enterprise's internal repositories have this too.
    #[serde(default)]
    private: bool,
}

impl Pull {
    pub fn within(self, repo: &Repo) -> Result<Self> {
        pulls::ensure_within(repo, self.base.repo.id).map(|()| self)
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_computing(&self) -> bool {
        self.is_open() && (self.mergeable.is_none() || self.mergeable_state == "unknown")
    }
}

impl From<Pull> for MergeRequest {
    fn from(pull: Pull) -> Self {
        let state = pulls::state(pull.is_open(), pull.merged, pull.merge_commit_sha.as_deref());
        let same_repo = pull.head.repo.as_ref().is_some_and(|repo| repo.id == pull.base.repo.id);
        Self {
            number: pull.number,
            url: pull.html_url,
            state,
            draft: pull.draft,
            source: if same_repo { Source::SameRepo } else { Source::Fork },
            head_repo: pull.head.repo.and_then(|repo| repo.full_name),
            visibility: Visibility::private_if(pull.base.repo.private),
            author: pull.user.map_or_else(|| User { id: 0, login: "ghost".into() }, User::from),
            head: pull.head.sha,
            head_branch: pull.head.branch,
            base_branch: pull.base.branch,
            labels: pull.labels.names(),
        }
    }
}

#[derive(Deserialize)]
pub struct Submitted {
    user: Option<Account>,
    state: String,
    submitted_at: Option<Timestamp>,
    commit_id: Option<String>,
}

/// Folds the history, oldest first, into each person's last word.
pub fn standing_verdicts(history: Vec<Submitted>, own_login: &str) -> Vec<Review> {
    let mut standing = BTreeMap::new();
    for review in history {
        let Some(user) = review.user else { continue };
        if user.kind.as_deref() == Some("Bot") || user.login.eq_ignore_ascii_case(own_login) {
            continue;
        }
        let verdict = match review.state.as_str() {
            "COMMENTED" | "PENDING" => continue,
            "APPROVED" => Verdict::Approved,
            "CHANGES_REQUESTED" => Verdict::ChangesRequested,
            _ => {
                standing.remove(&user.id);
                continue;
            }
        };
        let commit = review.commit_id.and_then(|sha| sha.parse().ok());
        let review = Review { user: user.into(), verdict, at: review.submitted_at, commit };
        standing.insert(review.user.id, review);
    }
    standing.into_values().collect()
}

#[cfg(test)]
pub mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::forge::tests::{decode, patched, repo, sha};
    use crate::model::MrState;

    pub fn pull(changes: Value) -> Pull {
        let open = json!({
            "number": 7, "html_url": "u", "state": "open", "merged": false,
            "merge_commit_sha": sha('f'), "user": { "id": 1, "login": "alice" },
            "head": { "ref": "topic", "sha": sha('a'), "repo": { "id": 5 } },
            "base": { "ref": "main", "repo": { "id": 5 } },
            "mergeable": true, "mergeable_state": "clean",
        });
        patched(open, changes)
    }

    #[test]
    fn state_and_source() {
        let merged = MrState::Merged { commit: Some(sha('f')) };
        for (changes, state, source) in [
            (json!({}), MrState::Open, Source::SameRepo),
            (json!({ "/state": "closed" }), MrState::Closed, Source::SameRepo),
            (json!({ "/state": "closed", "/merged": true }), merged, Source::SameRepo),
            (json!({ "/head/repo/id": 6 }), MrState::Open, Source::Fork),
            (json!({ "/head/repo": null, "/user": null }), MrState::Open, Source::Fork),
        ] {
            let mr = MergeRequest::from(pull(changes));
            assert_eq!((mr.state, mr.source), (state, source));
        }
    }

    #[test]
    fn a_repository_is_public_unless_it_says_otherwise() {
        let visibility = |changes| MergeRequest::from(pull(changes)).visibility;
        assert_eq!(visibility(json!({ "/head/repo/private": true })), Visibility::Public);
        assert_eq!(visibility(json!({ "/base/repo/private": true })), Visibility::Private);
    }

    #[test]
    fn a_path_that_changed_hands_is_not_followed() {
        assert!(pull(json!({})).within(&repo("h", 5, "a/b")).is_ok());
        assert!(pull(json!({})).within(&repo("h", 6, "a/b")).is_err());
    }

    #[test]
    fn only_a_persons_last_verdict_stands() {
        for (login, kind, states, standing) in [
            ("bob", "User", &["APPROVED", "COMMENTED", "PENDING"][..], Some(Verdict::Approved)),
            ("bob", "User", &["CHANGES_REQUESTED", "APPROVED"], Some(Verdict::Approved)),
            ("bob", "User", &["APPROVED", "CHANGES_REQUESTED"], Some(Verdict::ChangesRequested)),
            ("bob", "User", &["APPROVED", "DISMISSED"], None),
            ("bob", "User", &["APPROVED", "NOVEL"], None),
            ("ci[bot]", "Bot", &["APPROVED"], None),
            ("Mangrove", "User", &["APPROVED"], None),
        ] {
            let user = json!({ "id": 2, "login": login, "type": kind });
            let history =
                states.iter().map(|state| decode(json!({ "user": user, "state": state })));
            let found = standing_verdicts(history.collect(), "mangrove");
            assert_eq!(found.first().map(|review| review.verdict), standing, "{login} {states:?}");
        }
    }

    #[test]
    fn a_later_comment_does_not_refresh_an_approval() {
        let user = json!({ "id": 2, "login": "bob" });
        let (early, late) = ("2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z");
        let history = decode(json!([
            { "user": user, "state": "APPROVED", "submitted_at": early, "commit_id": sha('a') },
            { "user": user, "state": "COMMENTED", "submitted_at": late, "commit_id": sha('b') },
            { "user": null, "state": "APPROVED" },
        ]));
        let found: Vec<_> =
            standing_verdicts(history, "us").into_iter().map(|r| (r.at, r.commit)).collect();
        assert_eq!(found, [(early.parse().ok(), Some(sha('a')))]);
    }
}
