use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CallId, CommentId, MrNumber};

/// What a subject is, which also names it within its repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SubjectKind {
    MergeRequest(MrNumber),
    /// The commit that a call named, for as long as that call lasts. The forge knows nothing of it.
    Call(CallId),
}

impl SubjectKind {
    pub fn merge_request(self) -> Option<MrNumber> {
        match self {
            Self::MergeRequest(number) => Some(number),
            Self::Call(_) => None,
        }
    }
}

impl fmt::Display for SubjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MergeRequest(number) => number.fmt(f),
            Self::Call(id) => write!(f, "call-{id}"),
        }
    }
}

/// How something was asked for, and so where its answer goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Comment(CommentId),
    Call(CallId),
}

impl Via {
    /// Whether a person of the forge is behind it, who has rights there and has read what it shows.
    pub fn is_comment(self) -> bool {
        matches!(self, Self::Comment(_))
    }
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Comment(id) => id.fmt(f),
            Self::Call(id) => write!(f, "call-{id}"),
        }
    }
}
