//! When the server's hooks run, and what waits for them.
//!
//! The pre-workflow hooks for `plan` *prepare* a commit: what they write becomes part of its code,
//! so nothing is known of the roots until they are done. Those of another command only hold that
//! command back. Post-workflow hooks are owed until the subject has nothing left to do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::entry::Stage;
use super::ledger::{Ledger, Problem};
use super::outcome::Outcome;
use super::task::{Action, Task};
use super::verdict::Unmet;
use crate::config::{HookTime, WorkflowRules};
use crate::model::{CommitId, Digest, Revision, RunId, Source, Via};
use crate::roots::Root;

const PLAN: &str = "plan";
const APPLY: &str = "apply";
const LETTING_GO: [&str; 2] = ["unlock", "cancel"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hooks {
    /// The code that is yet to be prepared, and the command that asked for that.
    unprepared: Option<(Revision, Option<Occasion>)>,
    pub preparation: Option<Preparation>,
    due: Vec<HookCall>,
    running: BTreeMap<RunId, HookCall>,
    held: Vec<(Via, Hold)>,
    /// The last result of each hook on the head.
    pub reports: Vec<(RunId, HookTime, HookReport)>,
    /// Who last asked for a plan of the head.
    pub planner: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preparation {
    pub run: RunId,
    pub revision: Revision,
    /// Of the hooks themselves.
    pub hooks: Digest,
    pub end: Option<Result<(), HookFailure>>,
}

/// The command that hooks run for. An automatic plan is the author's `plan`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Occasion {
    pub via: Option<Via>,
    pub command: String,
    pub user: String,
    pub args: Vec<String>,
    pub project: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookCall {
    pub time: HookTime,
    pub occasion: Occasion,
    /// How many of the subject's applies had ended before the command.
    applies_before: u64,
    pub has_errors: bool,
    /// The plans whose files the hooks find in their checkout.
    pub plans: Vec<RunId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookReport {
    pub label: String,
    pub has_succeeded: bool,
    /// What it wrote to `OUTPUT_STATUS_FILE`.
    pub description: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookFailure {
    pub run: RunId,
    /// `None` when the run itself failed.
    pub label: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Hold {
    /// Its own hooks have not been asked for yet.
    Waiting,
    Hooked,
    Failed(HookFailure),
    Cancelled,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Passage {
    Go,
    Wait,
    Refuse(Unmet),
}

impl HookCall {
    /// Whether what the hooks write is kept.
    pub fn prepares(&self) -> bool {
        self.time == HookTime::Pre && self.occasion.command == PLAN
    }
}

impl Hooks {
    pub fn is_preparing(&self) -> bool {
        self.unprepared.is_some()
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = &RunId> {
        self.running.keys()
    }

    /// The runs whose bundles they have made or will read.
    pub(super) fn bundles(&self) -> impl Iterator<Item = &RunId> {
        self.runs().chain(self.running.values().flat_map(|call| &call.plans))
    }

    pub(super) fn are_busy(&self) -> bool {
        !self.due.is_empty() || !self.running.is_empty()
    }

    /// Takes in a look at the code. `unprepared` is that code, if it has to be prepared first.
    pub(super) fn observe(&mut self, unprepared: Option<&Revision>) {
        let asked = self.unprepared.take().and_then(|(_, occasion)| occasion);
        self.unprepared = unprepared.map(|revision| (revision.clone(), asked));
    }

    pub(super) fn forget_head(&mut self) {
        (self.reports, self.planner) = (Vec::new(), None);
    }

    fn hold(&mut self, via: Via, hold: Hold) {
        self.held.retain(|(other, _)| *other != via);
        self.held.push((via, hold));
    }

    fn calls(&self) -> impl Iterator<Item = &HookCall> {
        self.due.iter().chain(self.running.values())
    }

    fn drop_calls(&mut self, is_dropped: impl Fn(&HookCall) -> bool) {
        self.due.retain(|call| !is_dropped(call));
        self.running.retain(|_, call| !is_dropped(call));
    }
}

impl Ledger {
    /// Whether a command may go ahead, or has to wait for hooks. It is asked again when any end.
    pub fn admit(&mut self, via: Via, occasion: &Occasion, rules: &WorkflowRules) -> Passage {
        let hold = self.summary.hooks.held.iter().find(|it| it.0 == via).map(|it| it.1.clone());
        let needs_own = rules.has_hooks(HookTime::Pre, &occasion.command)
            && matches!(hold, None | Some(Hold::Waiting));
        let next = match hold {
            Some(Hold::Failed(failure)) => return Passage::Refuse(Unmet::HookFailed(failure)),
            Some(Hold::Cancelled) => return Passage::Refuse(Unmet::Withdrawn),
            _ if !self.is_open() || self.is_untrusted_fork() || self.is_ignored() => {
                return Passage::Go;
            }
            _ if needs_own && occasion.command == PLAN && self.prepare_again(occasion) => {
                Hold::Hooked
            }
            hold if self.summary.hooks.is_preparing() => hold.unwrap_or(Hold::Waiting),
            _ if needs_own && self.summary.sight.is_ok() => {
                self.owe(HookTime::Pre, occasion);
                Hold::Hooked
            }
            _ if self
                .summary
                .hooks
                .calls()
                .any(|call| call.time == HookTime::Pre && call.occasion.via == Some(via)) =>
            {
                Hold::Hooked
            }
            _ => return Passage::Go,
        };
        self.summary.hooks.hold(via, next);
        Passage::Wait
    }

    /// `false` when there is no code to prepare.
    fn prepare_again(&mut self, occasion: &Occasion) -> bool {
        let (hooks, sight) = (&mut self.summary.hooks, &self.summary.sight);
        let has_code = !matches!(
            sight,
            Err(Problem::Conflict(_) | Problem::Unreadable(_) | Problem::OutOfReach)
        );
        let last = hooks.preparation.take_if(|_| has_code).map(|last| last.revision);
        let revision = hooks.unprepared.take().map(|(revision, _)| revision).or(last);
        hooks.unprepared = revision.map(|revision| (revision, Some(occasion.clone())));
        self.summary.may_affect_more |= hooks.is_preparing();
        hooks.is_preparing()
    }

    /// To be called in the turn that carries a command out, or refuses it.
    pub fn note_command(&mut self, occasion: &Occasion, rules: &WorkflowRules) {
        let hooks = &mut self.summary.hooks;
        hooks.held.retain(|(via, _)| Some(*via) != occasion.via);
        if occasion.command == PLAN {
            hooks.planner = Some(occasion.user.clone());
        }
        // These wait for nothing, and overtake the commands that do.
        if LETTING_GO.contains(&occasion.command.as_str()) {
            hooks.held.iter_mut().for_each(|(_, hold)| *hold = Hold::Cancelled);
            hooks.drop_calls(|call| call.time == HookTime::Pre && !call.prepares());
            if rules.has_hooks(HookTime::Pre, &occasion.command) {
                self.owe(HookTime::Pre, occasion);
            }
        }
        if rules.has_hooks(HookTime::Post, &occasion.command) {
            self.owe(HookTime::Post, occasion);
        }
    }

    fn owe(&mut self, time: HookTime, occasion: &Occasion) {
        let is_same = |it: &HookCall| it.time == time && it.occasion.command == occasion.command;
        let due = &mut self.summary.hooks.due;
        if time == HookTime::Pre || !due.iter().any(is_same) {
            let (occasion, applies_before) = (occasion.clone(), self.summary.applies);
            due.push(HookCall {
                time,
                occasion,
                applies_before,
                has_errors: false,
                plans: Vec::new(),
            });
        }
    }

    /// Starts the hooks whose time has come. `has_planned` tells of plans started in this turn.
    pub fn start_hooks(
        &mut self,
        rules: &WorkflowRules,
        has_planned: bool,
        ids: &mut impl Iterator<Item = RunId>,
    ) -> Vec<Task> {
        let autoplan = Occasion {
            via: None,
            command: PLAN.into(),
            user: self.mr().author.login.clone(),
            args: Vec::new(),
            project: None,
        };
        if has_planned && rules.has_hooks(HookTime::Post, PLAN) {
            self.owe(HookTime::Post, &autoplan);
        }
        if !self.is_open() {
            self.summary.hooks.unprepared = None;
            self.summary.hooks.drop_calls(|call| call.time == HookTime::Pre);
        }
        let mut tasks = Vec::from_iter(self.start_preparing(rules, autoplan, ids));
        let revision = match (&self.summary.sight, &self.summary.hooks.preparation) {
            (Ok(sight), _) => Some(sight.revision.clone()),
            (Err(_), last) => last.as_ref().map(|last| last.revision.clone()),
        };
        let revision = revision.filter(|it| self.may_run(&it.head) && !self.is_ignored());
        for mut call in std::mem::take(&mut self.summary.hooks.due) {
            if call.time == HookTime::Post && !self.is_idle() {
                self.summary.hooks.due.push(call);
            } else if let Some((revision, run)) = revision.clone().zip(ids.next()) {
                self.sum_up(&mut call);
                tasks.push(self.start_call(run, revision, call));
            }
        }
        tasks
    }

    fn start_preparing(
        &mut self,
        rules: &WorkflowRules,
        autoplan: Occasion,
        ids: &mut impl Iterator<Item = RunId>,
    ) -> Option<Task> {
        let (wanted, digest) = (self.summary.hooks.unprepared.clone(), rules.preparation()?);
        let hooks = &mut self.summary.hooks;
        let is_under_way = hooks.preparation.as_ref().is_some_and(|last| {
            let is_wanted = wanted.as_ref().is_some_and(|it| it.0.commit == last.revision.commit);
            is_wanted && last.hooks == digest && hooks.running.contains_key(&last.run)
        });
        if is_under_way {
            return None;
        }
        hooks.drop_calls(HookCall::prepares);
        let (revision, asked) = wanted.filter(|(revision, _)| self.may_run(&revision.head))?;
        let (run, occasion) = (ids.next()?, asked.unwrap_or(autoplan));
        let last = self.summary.hooks.preparation.replace(Preparation {
            run: run.clone(),
            revision: revision.clone(),
            hooks: digest,
            end: None,
        });
        // A base that has merely moved is no command.
        let is_new =
            occasion.via.is_none() && last.is_none_or(|it| it.revision.head != revision.head);
        if is_new && rules.has_hooks(HookTime::Post, PLAN) {
            self.owe(HookTime::Post, &occasion);
        }
        let (time, applies_before) = (HookTime::Pre, self.summary.applies);
        let call =
            HookCall { time, occasion, applies_before, has_errors: false, plans: Vec::new() };
        Some(self.start_call(run, revision, call))
    }

    fn start_call(&mut self, run: RunId, revision: Revision, call: HookCall) -> Task {
        self.summary.hooks.running.insert(run.clone(), call.clone());
        let root = Root::placeholder(format!("{}-workflow hooks", call.time));
        Task { run, root, revision, action: Action::Hooks(call) }
    }

    /// A hook's command may be a script of the repository's.
    fn may_run(&self, head: &CommitId) -> bool {
        self.mr().source == Source::SameRepo || self.summary.trusted_head.as_ref() == Some(head)
    }

    fn is_idle(&self) -> bool {
        let is_looking = self.is_open()
            && self.summary.may_affect_more
            && matches!(self.summary.sight, Ok(_) | Err(Problem::Preparing(_)));
        let is_expected =
            self.entries.values().any(|it| it.is_due() || it.sequence.promise.is_some());
        !is_looking && !is_expected && self.wanted_runs().is_empty()
    }

    /// Tells post-workflow hooks how their command went.
    fn sum_up(&self, call: &mut HookCall) {
        if call.time == HookTime::Pre {
            return;
        }
        let has_failed =
            |stage: &Stage| matches!(stage, Stage::PlanFailed(..) | Stage::ApplyFailed(..));
        let applied_nothing =
            call.occasion.command == APPLY && self.summary.applies == call.applies_before;
        call.has_errors = self.summary.sight.is_err()
            || applied_nothing
            || self.affected().any(|entry| has_failed(&entry.stage));
        let saved = self.affected().filter(|entry| entry.is_applicable() && self.is_open());
        call.plans = saved.filter_map(|entry| Some(entry.attempt()?.run.clone())).collect();
    }

    /// `is_strict` makes a pre-workflow hook that fails stop its command.
    pub fn finish_hooks(&mut self, run: &RunId, outcome: Outcome, is_strict: bool) {
        let hooks = &mut self.summary.hooks;
        let Some(call) = hooks.running.remove(run) else { return };
        let failure = |label| HookFailure { run: run.clone(), label };
        let (reports, end) = match outcome {
            Outcome::Hooked(reports) => {
                let failed = reports.iter().find(|report| is_strict && !report.has_succeeded);
                let end = failed.map_or(Ok(()), |it| Err(failure(Some(it.label.clone()))));
                (reports, end)
            }
            _ => (Vec::new(), Err(failure(None))),
        };
        for report in reports {
            hooks
                .reports
                .retain(|(_, time, old)| (*time, &old.label) != (call.time, &report.label));
            hooks.reports.push((run.clone(), call.time, report));
        }
        let is_held = |via: &Via| hooks.held.iter().any(|(held, _)| held == via);
        if let Some(preparation) = hooks.preparation.as_mut().filter(|it| it.run == *run) {
            (preparation.end, hooks.unprepared) = (Some(end), None);
            self.summary.may_affect_more = true;
        } else if let (Some(via), Err(failure)) = (call.occasion.via.filter(is_held), end) {
            hooks.hold(via, Hold::Failed(failure));
        }
    }
}
