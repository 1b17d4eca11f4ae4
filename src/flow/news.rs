//! What a sweep makes of what it finds.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::forge::Listed;
use crate::model::MrNumber;
use crate::report::Unrun;
use crate::store::Bookmark;

/// A comment's webhook that has not come by then is taken for lost.
pub const WEBHOOK_GRACE: Duration = Duration::from_secs(30);
/// How much later than the next round a poll may still run a comment. It outlasts a restart.
const POLL_GRACE: Duration = Duration::from_mins(5);

/// The merge requests that were opened, pushed to or closed. One that was open before we knew its
/// repository is left alone until somebody touches it, as it would be with webhooks.
pub fn changed(
    before: Option<&Bookmark>,
    open: &[Listed],
    known_since: Timestamp,
) -> Vec<MrNumber> {
    let is_news = |listed: &&Listed| match before.map(|before| before.open.get(&listed.number)) {
        None => listed.opened_at >= known_since,
        Some(Some(mark)) => mark.listed.proposal != listed.proposal,
        // An old one can also have slipped between the pages of the last listing.
        Some(None) => listed.updated_at >= known_since,
    };
    let still_open: BTreeSet<_> = open.iter().map(|listed| listed.number).collect();
    let were_open = before.iter().flat_map(|before| before.open.keys().copied());
    // Closes go first, so that their locks are free for the others.
    let closed = were_open.filter(|number| !still_open.contains(number));
    closed.chain(open.iter().filter(is_news).map(|listed| listed.number)).collect()
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fate {
    Run,
    AwaitWebhook,
    Decline(Unrun),
}

/// For a comment that we had not heard of. Its `age` is by the forge's clock.
pub fn fate(age: SignedDuration, is_edited: bool, poll: Option<Duration>) -> Fate {
    let age = Duration::try_from(age).unwrap_or_default();
    match poll {
        None if age < WEBHOOK_GRACE => Fate::AwaitWebhook,
        _ if is_edited => Fate::Decline(Unrun::Edited),
        Some(period) if age <= period + POLL_GRACE => Fate::Run,
        _ => Fate::Decline(Unrun::Missed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::Proposal;
    use crate::store::Mark;

    fn listed(number: u64, opened: i64, updated: i64, base: &str) -> Listed {
        let [opened_at, updated_at] =
            [opened, updated].map(|at| Timestamp::from_second(at).unwrap());
        let proposal =
            Proposal { head: None, base_branch: base.into(), draft: false, labels: Vec::new() };
        Listed { number: MrNumber(number), proposal, opened_at, updated_at }
    }

    #[test]
    fn old_merge_requests_are_left_alone_until_their_code_changes() {
        let known_since = Timestamp::from_second(10).unwrap();
        let open = [
            listed(1, 1, 20, "main"),
            listed(2, 1, 20, "other"),
            listed(3, 1, 20, "main"),
            listed(4, 1, 1, "main"),
            listed(5, 10, 10, "main"),
        ];
        assert_eq!(changed(None, &open, known_since), [MrNumber(5)]);

        let mark = |n| (MrNumber(n), Mark { listed: listed(n, 1, 1, "main"), is_read: true });
        let before = Bookmark { open: [1, 2, 9].map(mark).into(), ..Bookmark::default() };
        assert_eq!(changed(Some(&before), &open, known_since), [9, 2, 3, 5].map(MrNumber));
    }

    #[test]
    fn only_a_poll_runs_a_comment_and_only_a_fresh_one_as_it_was_written() {
        let poll = Some(Duration::from_secs(60));
        for (age, is_edited, poll, expected) in [
            (29, true, None, Fate::AwaitWebhook),
            (30, false, None, Fate::Decline(Unrun::Missed)),
            (-1, false, poll, Fate::Run),
            (360, false, poll, Fate::Run),
            (361, false, poll, Fate::Decline(Unrun::Missed)),
            (1, true, poll, Fate::Decline(Unrun::Edited)),
        ] {
            assert_eq!(fate(SignedDuration::from_secs(age), is_edited, poll), expected, "{age}");
        }
    }
}
