//! What the forges' ways of merging have in common.

use jiff::Timestamp;

use super::Result;
use super::transport::Reply;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MergeAnswer {
    Merged,
    /// The base branch has a merge queue, and it is in that now.
    Queued,
    /// The forge says itself that asking again may help.
    NotReady(String),
    Declined(String),
}

impl MergeAnswer {
    /// A conflict is how every forge says that the head is no longer the one that we named.
    pub(super) fn of(reply: &Reply<'_>) -> Result<Self> {
        let reason = || reply.reason().unwrap_or_else(|| reply.status.to_string());
        match reply.status.as_u16() {
            200 => Ok(Self::Merged),
            409 => Ok(Self::NotReady(reason())),
            405 if reason().contains("try again later") => Ok(Self::NotReady(reason())),
            405 | 406 | 422 => Ok(Self::Declined(reason())),
            _ => Err(reply.error(Timestamp::now())),
        }
    }
}

/// For the answer to a deletion, which has no body.
pub(super) fn deleted(reply: &Reply<'_>) -> Result<()> {
    if reply.status.is_success() { Ok(()) } else { Err(reply.error(Timestamp::now())) }
}
