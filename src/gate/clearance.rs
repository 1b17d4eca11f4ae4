//! May this root be planned? Where `plan_requirements` or a list of teams have a say, a plan starts
//! only in a turn that has just looked them up. Any other turn leaves it for one that does.

use serde::{Deserialize, Serialize};

use super::access::{Denial, Ground};
use super::entry::{Entry, Intent, Order, Stage, Wait, code_digest};
use super::history::Fingerprint;
use super::ledger::Ledger;
use super::verdict::{Facts, Unmet, unmet_on_code};
use crate::model::{Digest, RootId};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clearance {
    /// The code that was last judged.
    judged: Option<Digest>,
    /// The code that the author asked to have planned, which counts under `self_approval`.
    vouched: Option<Digest>,
    /// This turn's verdict. It is never stored, so it is never stale.
    #[serde(skip)]
    verdict: Option<Vec<Unmet>>,
    #[serde(skip)]
    is_withheld: bool,
}

impl Ledger {
    pub fn has_plan_requirements(&self) -> bool {
        self.affected().any(|entry| !entry.root.config.plan_requirements.is_empty())
    }

    /// Whether a root is due but for a verdict.
    pub fn lacks_clearance(&self) -> bool {
        self.affected().any(|entry| entry.is_due() && entry.clearance.is_withheld)
    }

    /// Whether a verdict of this turn rests on a lookup that failed, and so is worth another try.
    pub fn lacks_facts(&self) -> bool {
        let mut unmet = self.affected().flat_map(|entry| entry.clearance.verdict.iter().flatten());
        unmet.any(|why| {
            matches!(
                why,
                Unmet::LookupFailed(_)
                    | Unmet::Denied(Denial { ground: Ground::LookupFailed(_), .. })
            )
        })
    }

    /// What keeps roots from being planned.
    pub fn unmet_for_plans(&self) -> impl Iterator<Item = &Unmet> {
        self.affected().filter_map(Entry::unmet_for_plan).flatten()
    }

    /// Notes who asked for a plan of `root`.
    pub fn vouch(&mut self, root: &RootId, order: &Order) {
        if self.is_authors(order)
            && let (Ok(sight), Some(entry)) = (&self.summary.sight, self.entries.get_mut(root))
        {
            entry.clearance.vouched = Some(code_digest(&entry.root, sight));
        }
    }

    /// Gives every root this turn's verdict. `author` is why its author may not have it planned unasked.
    pub fn clear_plans(&mut self, facts: &Facts, author: impl Fn(&RootId) -> Option<Denial>) {
        let Ok(sight) = &self.summary.sight else { return };
        let judge = |entry: &Entry| {
            let code = Some(code_digest(&entry.root, sight));
            let (requirements, is_vouched) =
                (&entry.root.config.plan_requirements, entry.clearance.vouched == code);
            let mut unmet = unmet_on_code(self, entry, requirements, is_vouched, facts);
            let denial = author(&entry.root.id).filter(|_| entry.intent == Intent::Automatic);
            unmet.extend(denial.map(Unmet::Denied));
            (code, Some(unmet))
        };
        let verdicts = Vec::from_iter(self.entries.values().map(judge));
        for (entry, (code, verdict)) in self.entries.values_mut().zip(verdicts) {
            let clearance = &mut entry.clearance;
            (clearance.judged, clearance.verdict) = (code, verdict);
        }
    }
}

impl Entry {
    /// What a root that is otherwise due waits for.
    pub(super) fn after_clearance(&mut self, due: Wait, vets_authors: bool) -> Wait {
        let needs_verdict = !self.root.config.plan_requirements.is_empty()
            || (vets_authors && self.intent == Intent::Automatic);
        let verdict = self.clearance.verdict.as_deref().or(self.unmet_for_plan());
        let (is_withheld, wait) = match verdict {
            _ if !needs_verdict => (false, due),
            Some([]) => (false, due),
            Some(unmet) => (true, Wait::Requirements(unmet.to_vec())),
            None => (true, due),
        };
        self.clearance.is_withheld = is_withheld;
        wait
    }

    pub(super) fn is_cleared(&self) -> bool {
        !self.clearance.is_withheld
    }

    fn unmet_for_plan(&self) -> Option<&[Unmet]> {
        match &self.stage {
            Stage::Unplanned(Wait::Requirements(unmet)) => Some(unmet),
            _ => None,
        }
    }

    /// What its comment puts on show. Asking for an approval shows the code in place of a plan, or
    /// code that the base has changed could never be approved.
    pub fn exhibit(&self) -> Option<Fingerprint> {
        let code = self.unmet_for_plan().and(self.clearance.judged.clone());
        self.fingerprint().or(code.map(|code| Fingerprint { code, changes: None }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Requirement;
    use crate::gate::testing::{digest, facts, order, planning, root_id, run_ids};
    use crate::gate::{Activity, Policy};
    use crate::model::Verb;

    /// One turn on a ledger as it comes from the store. Says whether `a` is planned and locked.
    fn turn(ledger: &mut Ledger, vets_authors: bool, look_up: impl FnOnce(&mut Ledger)) -> bool {
        for entry in ledger.entries.values_mut() {
            *entry = serde_json::from_value(serde_json::to_value(&*entry).unwrap()).unwrap();
        }
        look_up(ledger);
        let policy = Policy { vets_authors, autoplan_max_roots: 9, ..Policy::default() };
        ledger.review(policy, &Activity::default());
        let is_planned = !ledger.start_plans(&Activity::default(), &mut run_ids()).is_empty();
        assert_eq!(std::mem::take(&mut a(ledger).claimed), is_planned);
        is_planned
    }

    fn a(ledger: &mut Ledger) -> &mut Entry {
        ledger.entries.get_mut(&root_id("a")).unwrap()
    }

    fn unplanned() -> Ledger {
        let (mut ledger, _) = planning([root_id("a")]);
        a(&mut ledger).stage = Stage::Unplanned(Wait::Nothing);
        ledger
    }

    #[test]
    fn only_a_fresh_verdict_lets_a_plan_start() {
        let (ledger, look_up) =
            (&mut unplanned(), |it: &mut Ledger| it.clear_plans(&facts(), |_| None));
        let config = &mut a(ledger).root.config;
        (config.plan_requirements, config.self_approval) = (vec![Requirement::Approved], true);
        assert!(!turn(ledger, false, |_| {}) && ledger.lacks_clearance());

        ledger.vouch(&root_id("a"), &order("bob"));
        assert!(!turn(ledger, false, look_up));
        assert!(!turn(ledger, false, |_| {}) && !ledger.lacks_clearance());
        assert!(ledger.unmet_for_plans().eq([&Unmet::Unapproved]));

        ledger.vouch(&root_id("a"), &order("alice"));
        assert!(turn(ledger, false, look_up));
        a(ledger).stage = Stage::Unplanned(Wait::Nothing);
        assert!(!turn(ledger, false, |_| {}) && ledger.lacks_clearance());
        a(ledger).root.inputs = digest("pushed");
        assert!(!turn(ledger, false, look_up));
    }

    #[test]
    fn an_author_who_may_not_plan_needs_someone_to_ask() {
        let ground = Ground::NotInTeam(Vec::new());
        let denial = Denial { login: "alice".into(), verb: Verb::Plan, ground };
        assert!(turn(&mut unplanned(), true, |it| it.clear_plans(&facts(), |_| None)));

        let ledger = &mut unplanned();
        assert!(!turn(ledger, true, |_| {}));
        assert!(!turn(ledger, true, |it| it.clear_plans(&facts(), |_| Some(denial.clone()))));
        a(ledger).ask_for_plan(Vec::new());
        assert!(turn(ledger, true, |it| it.clear_plans(&facts(), |_| Some(denial.clone()))));
    }
}
