//! What was on show, and when. Approvals and commands are judged against it.

use std::cmp::Ordering;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{CommitId, Digest, RootId};

/// When somebody did something.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    pub by_forge: Timestamp,
    /// When we first knew of it. This only breaks ties: the two clocks are never compared.
    pub by_us: Timestamp,
}

impl Moment {
    /// Whether this came after `write`. Forges count whole seconds, so ties are common; one counts
    /// as after unless we had read this before we made that write.
    fn follows(self, write: Self) -> bool {
        let (ours, theirs) = (self.by_forge, write.by_forge);
        let order = if ours.subsec_nanosecond() == 0 || theirs.subsec_nanosecond() == 0 {
            ours.as_second().cmp(&theirs.as_second())
        } else {
            ours.cmp(&theirs)
        };
        order.then(self.by_us.cmp(&write.by_us)) != Ordering::Less
    }
}

/// Identifies a plan to its reader.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub code: Digest,
    /// The arguments and the planned changes. `None` when there is nothing to approve or apply.
    pub changes: Option<Digest>,
}

/// Something that a comment puts in front of people.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exhibit {
    /// A root's plan, or that it has none.
    Plan(RootId, Option<Fingerprint>),
    /// The fork's head that a `plan` comment would allow to run.
    Head(CommitId),
}

impl Exhibit {
    /// A later exhibit replaces an earlier one on the same topic.
    pub fn topic(&self) -> String {
        match self {
            Self::Plan(root, _) => root.key(),
            Self::Head(_) => "head".into(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Showing {
    pub exhibit: Exhibit,
    pub since: Moment,
}

/// A root's code, as we found it while `head` was the MR's head.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sighting {
    pub head: CommitId,
    pub code: Digest,
    /// Whether this is how we first found that head. Later the base can change the code under it.
    pub is_first: bool,
}

#[derive(Debug, Clone, Default)]
pub struct History {
    /// Oldest first.
    pub showings: Vec<Showing>,
    pub sightings: Vec<Sighting>,
}

impl History {
    fn shown_before(&self, moment: Moment) -> impl Iterator<Item = &Exhibit> {
        let earlier = self.showings.iter().rev().filter(move |shown| moment.follows(shown.since));
        earlier.map(|shown| &shown.exhibit)
    }

    pub fn plan_on_show(&self, root: &RootId, moment: Moment) -> Option<&Fingerprint> {
        self.shown_before(moment).find_map(|exhibit| match exhibit {
            Exhibit::Plan(shown, plan) if shown == root => Some(plan.as_ref()),
            _ => None,
        })?
    }

    pub fn head_on_show(&self, moment: Moment) -> Option<&CommitId> {
        self.shown_before(moment).find_map(|exhibit| match exhibit {
            Exhibit::Head(head) => Some(head),
            Exhibit::Plan(..) => None,
        })
    }

    /// Adds those of a reading that is not stored yet, as the store will.
    pub fn foresee(&mut self, sightings: Vec<Sighting>) {
        let is_new = |seen: &Sighting| self.sightings.iter().all(|it| it.head != seen.head);
        let is_first = sightings.iter().all(is_new);
        let foreseen = |seen: Sighting| Sighting { is_first: seen.is_first && is_first, ..seen };
        self.sightings.extend(sightings.into_iter().map(foreseen));
    }

    pub fn sighting(&self, head: &CommitId, code: &Digest) -> Option<&Sighting> {
        self.sightings.iter().find(|seen| seen.head == *head && seen.code == *code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moment((forge, ours): (i64, i64)) -> Moment {
        let at = |millis| Timestamp::from_millisecond(millis).unwrap();
        Moment { by_forge: at(forge), by_us: at(ours) }
    }

    #[test]
    fn ties_count_unless_we_read_it_before_the_write() {
        for (act, write, follows, why) in [
            ((6000, 1), (5000, 9), true, "later by the forge, whatever our clock says"),
            ((4000, 9), (5000, 1), false, "earlier by the forge"),
            ((5000, 9), (5000, 1), true, "a tie, read after the write"),
            ((5000, 1), (5000, 9), false, "a tie, read before the write"),
            ((5000, 9), (5700, 1), true, "whole seconds tie with any fraction of them"),
            ((5200, 9), (5700, 1), false, "fractions on both sides are exact"),
        ] {
            assert_eq!(moment(act).follows(moment(write)), follows, "{why}");
        }
    }
}
