//! Who holds the lock on each state, who waits, and how a circle of waiting is broken.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::ledger::Peer;
use crate::model::{RootId, StateKey, SubjectId};

/// A subject's hold on, or place in the queue for, one state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub state: StateKey,
    pub subject: SubjectId,
    /// The root through which the subject reaches the state, for telling people what to unlock.
    pub root: RootId,
    /// An applied lock is never yielded.
    pub applied: bool,
    pub held: bool,
    /// It waits to hear that the lock is free, and does not take it. Two that took it in turn
    /// would keep sending each other back to the queue.
    pub only_waits: bool,
    /// Lower is earlier in the queue.
    pub ticket: i64,
}

impl Claim {
    pub fn new(state: StateKey, subject: SubjectId, root: RootId, applied: bool) -> Self {
        Self { state, subject, root, applied, held: false, only_waits: false, ticket: 0 }
    }
}

/// How a root's lock looks from one subject.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Free,
    Held,
    Taken(Taken),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Taken {
    pub holder: Peer,
    /// From 1, when the subject is in the queue.
    pub place: Option<usize>,
    /// The applied locks that wait on each other, if any do. Unlocking one of them ends it.
    pub deadlock: Vec<(Peer, RootId)>,
}

/// The claims that are linked to one subject, directly or through others.
#[derive(Debug, Clone, Default)]
pub struct Table {
    /// By state, and then in the order of its queue.
    claims: Vec<Claim>,
    /// For each subject, one of the locks in `claims` of each other subject that it waits for.
    waits: BTreeMap<SubjectId, BTreeMap<SubjectId, usize>>,
    peers: BTreeMap<SubjectId, Peer>,
}

impl Table {
    pub fn new(mut claims: Vec<Claim>, peers: impl IntoIterator<Item = Peer>) -> Self {
        claims.sort_by(|a, b| (&a.state, a.ticket).cmp(&(&b.state, b.ticket)));
        let peers = peers.into_iter().map(|peer| (peer.id, peer)).collect();
        let mut table = Self { claims, waits: BTreeMap::new(), peers };
        table.note_waits();
        table
    }

    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    /// Replaces one subject's claims, then hands out every free lock and breaks what circles it can.
    pub fn with_claims(&self, subject: SubjectId, wanted: &[Claim]) -> Self {
        let ticket = self.claims.iter().map(|claim| claim.ticket).max().unwrap_or(0) + 1;
        let mut own = BTreeMap::<&StateKey, Claim>::new();
        for want in wanted {
            let known = self.on(&want.state).iter().find(|claim| claim.subject == subject);
            let (held, ticket) = known.map_or((false, ticket), |claim| (claim.held, claim.ticket));
            let applied = want.applied || own.get(&want.state).is_some_and(|claim| claim.applied);
            let only_waits = want.only_waits && own.get(&want.state).is_none_or(|it| it.only_waits);
            own.insert(&want.state, Claim { applied, held, only_waits, ticket, ..want.clone() });
        }
        let others = self.claims.iter().filter(|claim| claim.subject != subject).cloned();
        let claims = others.chain(own.into_values()).collect();
        let mut table = Self::new(claims, self.peers.values().cloned());
        table.grant();
        // Yielding can close another circle, so bound the rounds. What is left is reported.
        for _ in 0..table.claims.len().pow(2) {
            if !table.break_a_circle() {
                break;
            }
        }
        table
    }

    pub fn standing(&self, subject: SubjectId, state: &StateKey) -> Standing {
        let Some(holder) = self.holder(state) else { return Standing::Free };
        if holder.subject == subject {
            return Standing::Held;
        }
        let mut queue = self.on(state).iter().filter(|claim| !claim.held);
        let place = queue.position(|claim| claim.subject == subject).map(|index| index + 1);
        let circle = place.and_then(|_| self.circle(subject, holder)).unwrap_or_default();
        let named = |link: &Link| (self.peer(link.lock.subject), link.lock.root.clone());
        let deadlock = circle.iter().map(named).collect();
        Standing::Taken(Taken { holder: self.peer(holder.subject), place, deadlock })
    }

    /// The subjects for which something is different in `next`.
    pub fn affected_by(&self, next: &Self) -> BTreeSet<SubjectId> {
        let view = |table: &Self, claim: &Claim| table.standing(claim.subject, &claim.state);
        let changed = next.claims.iter().filter(|claim| view(self, claim) != view(next, claim));
        changed.map(|claim| claim.subject).collect()
    }

    fn peer(&self, id: SubjectId) -> Peer {
        let unnamed = || Peer { id, label: "another merge request".into(), url: String::new() };
        self.peers.get(&id).cloned().unwrap_or_else(unnamed)
    }

    /// The claims on one state, in the order of its queue.
    pub fn on(&self, state: &StateKey) -> &[Claim] {
        let start = self.claims.partition_point(|claim| claim.state < *state);
        &self.claims[start..self.claims.partition_point(|claim| claim.state <= *state)]
    }

    fn holder(&self, state: &StateKey) -> Option<&Claim> {
        self.on(state).iter().find(|claim| claim.held)
    }

    fn note_waits(&mut self) {
        let mut waits = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (index, lock) in self.claims.iter().enumerate().filter(|(_, claim)| claim.held) {
            for waiter in self.on(&lock.state).iter().filter(|claim| !claim.held) {
                waits.entry(waiter.subject).or_default().entry(lock.subject).or_insert(index);
            }
        }
        self.waits = waits;
    }

    fn grant(&mut self) {
        let held = self.claims.iter().filter(|claim| claim.held);
        let mut taken: BTreeSet<StateKey> = held.map(|claim| claim.state.clone()).collect();
        for claim in self.claims.iter_mut().filter(|claim| !claim.only_waits) {
            claim.held |= taken.insert(claim.state.clone());
        }
        self.note_waits();
    }

    /// In one circle, the newest subject that can yield hands its lock to the one waiting for it.
    fn break_a_circle(&mut self) -> bool {
        let yielded = self.claims.iter().filter(|claim| !claim.held).find_map(|waiting| {
            let circle = self.circle(waiting.subject, self.holder(&waiting.state)?)?;
            let unapplied = circle.into_iter().filter(|link| !link.lock.applied);
            let link = unapplied.max_by_key(|link| link.lock.subject)?;
            Some((link.lock.state.clone(), link.waiter))
        });
        let Some((state, heir)) = yielded else { return false };
        for claim in self.claims.iter_mut().filter(|claim| claim.state == state) {
            claim.held = claim.subject == heir;
        }
        self.note_waits();
        true
    }

    /// The shortest chain of waiting that starts with `waiter` at `lock` and comes back to it.
    fn circle<'a>(&'a self, waiter: SubjectId, lock: &'a Claim) -> Option<Vec<Link<'a>>> {
        let mut reached = BTreeSet::from([lock.subject]);
        let mut chains = VecDeque::from([vec![Link { waiter, lock }]]);
        while let Some(chain) = chains.pop_front() {
            let last = chain.last()?.lock.subject;
            if last == waiter {
                return Some(chain);
            }
            let waits = self.waits.get(&last).into_iter().flat_map(BTreeMap::values);
            for lock in waits.filter_map(|index| self.claims.get(*index)) {
                if reached.insert(lock.subject) {
                    chains.push_back([chain.as_slice(), &[Link { waiter: last, lock }]].concat());
                }
            }
        }
        None
    }
}

/// `waiter` waits for `lock`.
#[derive(Clone, Copy)]
struct Link<'a> {
    waiter: SubjectId,
    lock: &'a Claim,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::gate::testing::{root_id, state};

    /// An upper-case letter is a state that the subject has applied.
    fn claim(table: &Table, subject: i64, states: &str) -> Table {
        let claim = |letter: char| {
            let name = letter.to_ascii_lowercase().to_string();
            Claim::new(state(&name), SubjectId(subject), root_id(&name), letter.is_uppercase())
        };
        table.with_claims(SubjectId(subject), &states.chars().map(claim).collect::<Vec<_>>())
    }

    fn play(moves: &[(i64, &str)]) -> Table {
        moves.iter().fold(Table::default(), |table, (who, states)| claim(&table, *who, states))
    }

    fn holders(table: &Table, states: &str) -> Vec<i64> {
        states.chars().map(|s| table.holder(&state(&s.to_string())).unwrap().subject.0).collect()
    }

    fn taken(table: &Table, subject: i64, name: &str) -> Taken {
        match table.standing(SubjectId(subject), &state(name)) {
            Standing::Taken(taken) => taken,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn the_queue_is_first_come_first_served() {
        let table = play(&[(2, "a"), (3, "a"), (1, "a")]);
        assert_eq!((taken(&table, 3, "a").place, taken(&table, 1, "a").place), (Some(1), Some(2)));

        let next = claim(&table, 2, "");
        assert_eq!(holders(&next, "a"), [3]);
        assert_eq!(table.affected_by(&next), [SubjectId(1), SubjectId(3)].into());
    }

    #[test]
    fn circles_are_broken_by_the_newest_that_can_yield() {
        for (moves, expected) in [
            (&[(1, "a"), (2, "b"), (1, "ab"), (2, "ab")][..], [1, 1]),
            (&[(1, "a"), (2, "b"), (2, "ab"), (1, "ab")], [1, 1]),
            (&[(1, "a"), (2, "B"), (1, "ab"), (2, "aB")], [2, 2]),
            (&[(1, "a"), (2, "b"), (3, "b"), (1, "ab"), (2, "ab")], [1, 1]),
        ] {
            assert_eq!(holders(&play(moves), "ab"), expected, "{moves:?}");
        }
    }

    #[test]
    fn applied_locks_in_a_circle_stay_and_both_sides_are_told() {
        let table = play(&[(1, "A"), (2, "B"), (1, "Ab"), (2, "aB")]);
        assert_eq!(holders(&table, "ab"), [1, 2]);
        let told = |subject, name| -> Vec<_> {
            let deadlock = taken(&table, subject, name).deadlock;
            deadlock.iter().map(|(peer, root)| format!("{root} in {}", peer.id)).collect()
        };
        assert_eq!(told(1, "b"), ["b in 2", "a in 1"]);
        assert_eq!(told(2, "a"), ["a in 1", "b in 2"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn every_state_has_one_holder_and_nobody_waits_in_a_circle(
            moves in prop::collection::vec((1..6i64, "a?b?c?d?e?"), 1..30),
        ) {
            let mut table = Table::default();
            for (subject, states) in &moves {
                table = claim(&table, *subject, states);
                for claim in &table.claims {
                    let holders = table.claims.iter().filter(|c| c.held && c.state == claim.state);
                    prop_assert_eq!(holders.count(), 1);
                    if let Standing::Taken(taken) = table.standing(claim.subject, &claim.state) {
                        prop_assert_eq!(taken.deadlock, []);
                    }
                }
            }
        }
    }
}
