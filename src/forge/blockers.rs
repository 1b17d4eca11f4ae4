//! What keeps a merge request from merging, worded alike for every forge.

use std::time::Duration;

use super::Result;

pub type Excused<'a> = &'a (dyn for<'n> Fn(&'n str) -> bool + Sync);

pub const NOT_OPEN: &str = "it is not open";
pub const HEAD_MOVED: &str = "its head has moved";
pub const DRAFT: &str = "it is a draft";
pub const CONFLICT: &str = "it conflicts with the base branch";
pub const BEHIND: &str = "it is behind the base branch";
pub const NOT_APPROVED: &str = "it lacks a required approval";
pub const CHANGES_REQUESTED: &str = "a reviewer has requested changes";
pub const PIPELINE: &str = "its pipeline has not passed";
pub const STILL_CHECKING: &str = "the forge is still checking whether it can be merged";
const UNFINISHED: &str = "has not finished";

/// Whether a blocker may go away with nobody doing anything.
pub fn may_pass(blocker: &str) -> bool {
    [STILL_CHECKING, PIPELINE].contains(&blocker) || blocker.ends_with(UNFINISHED)
}

/// How a check stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Unfinished,
    Failed,
    Unreported,
}

impl Outcome {
    pub fn blocker(self, check: &str) -> Option<String> {
        let verb = match self {
            Self::Passed => return None,
            Self::Unfinished => UNFINISHED,
            Self::Failed => "did not pass",
            Self::Unreported => "has not reported",
        };
        Some(format!("the required check {check} {verb}"))
    }
}

/// Forges work out mergeability in the background. Reads again for a few seconds while
/// `computing`, and returns the last answer either way.
pub async fn settled<T, F: Future<Output = Result<T>>>(
    read: impl Fn() -> F,
    computing: impl Fn(&T) -> bool,
) -> Result<T> {
    for pause in [250, 500, 1000, 2000] {
        let answer = read().await?;
        if !computing(&answer) {
            return Ok(answer);
        }
        tokio::time::sleep(Duration::from_millis(pause)).await;
    }
    read().await
}
