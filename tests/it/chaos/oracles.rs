//! The promises, as pure checks of a record. None of them takes the server's word.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use super::record::{Deed, Green, Head, Mark, Marks, Post, Record, Run, Timed, marks_in};
use super::script::{Act, MrNumber, READER, REVIEWERS, ROOTS, Root, Verb};
use crate::world::{State, Status};

/// What statuses and comments say of work that is under way, or about to be.
const PLANNING: &str = "planning";
const APPLYING: &str = "applying|waiting to apply";
const DUE: &str = r"\(due\)|another apply is running";

/// Returns what is wrong.
type Oracle = fn(&Record) -> Vec<String>;

const ORACLES: [(&str, Oracle); 8] = [
    ("an apply without a covering approval", unapproved_applies),
    ("a plan applied twice", repeated_applies),
    ("a root applied by two MRs at once", contended_applies),
    ("a false green", unearned_greens),
    ("a false green", outdated_greens),
    ("a status left running", unfinished_statuses),
    ("a lock on a closed MR", leaked_locks),
    ("a command not answered exactly once", misanswered_commands),
];

pub fn judge(record: &Record) -> Vec<String> {
    let faults = |(name, oracle): (&'static str, Oracle)| {
        oracle(record).into_iter().map(move |fault| format!("FAULT: {name}: {fault}"))
    };
    ORACLES.into_iter().flat_map(faults).collect()
}

fn unapproved_applies(record: &Record) -> Vec<String> {
    let unapproved = record.applies.iter().filter(|apply| !was_approved(record, apply));
    unapproved.map(|apply| format!("{apply:?}")).collect()
}

/// Whether the reviews allowed it at any instant at which the server can have read them: after the
/// plan and a command, and before the engine started.
fn was_approved(record: &Record, apply: &Timed<Run>) -> bool {
    let Some(order) = commands(record, apply.mr, Verb::Apply, apply.root).next() else {
        return false;
    };
    let reviews: Vec<_> = reviews(record, apply.mr).collect();
    let allows = |count: usize| {
        let (given, later) = reviews.split_at(count);
        let is_timely = given.iter().all(|(_, review)| review.may_precede(apply))
            && later.iter().all(|(_, review)| {
                order.may_precede(review) && plan_of(record, apply).may_precede(review)
            });
        let latest: BTreeMap<_, _> = given.iter().copied().collect();
        is_timely
            && latest.values().all(|review| matches!(review.act, Act::Approve(..)))
            && latest.values().any(|review| covers(record, review, apply))
    };
    order.may_precede(apply) && (1..=reviews.len()).any(allows)
}

/// It was given on the code that is applied, after a comment had shown every change that is made.
fn covers(record: &Record, approval: &Timed<Deed>, apply: &Run) -> bool {
    let own: Marks = record.heads_of(apply.mr).filter_map(|it| mark(it, apply.root)).collect();
    let reviewed = approval.head.iter().filter_map(|head| mark(head, apply.root)).collect();
    let changes = &apply.code ^ &apply.state;
    let shows_it = |post: &Timed<Post>| {
        post.mr == apply.mr
            && post.is_report_on(apply.root)
            && post.earliest <= approval.latest + record.tick
            && marks_in(&post.text).is_superset(&changes)
    };
    &own & &apply.code == reviewed && record.posts.iter().any(shows_it)
}

/// Two plans can be the same to the byte, so it counts.
fn repeated_applies(record: &Record) -> Vec<String> {
    let count = |runs: &[Timed<Run>], file| runs.iter().filter(|run| run.file == file).count();
    let is_repeated = |apply: &&Timed<Run>| {
        count(&record.applies, apply.file.clone()) > count(&record.plans, apply.file.clone())
    };
    record.applies.iter().filter(is_repeated).map(|apply| format!("{apply:?}")).collect()
}

fn contended_applies(record: &Record) -> Vec<String> {
    let mut faults = Vec::new();
    for (index, apply) in record.applies.iter().enumerate() {
        if apply.overlaps {
            faults.push(format!("{apply:?} started while another ran"));
        }
        let last = record.applies[..index].iter().rfind(|earlier| earlier.root == apply.root);
        if let Some(last) = last.filter(|last| last.mr != apply.mr)
            && !may_have_let_go(record, last, apply)
        {
            faults.push(format!("{apply:?} started under the lock of {last:?}"));
        }
    }
    faults
}

/// Whether the MR of `held` may have been closed or unlocked between that apply and `next`.
fn may_have_let_go(record: &Record, held: &Timed<Run>, next: &Timed<Run>) -> bool {
    let plan = plan_of(record, held);
    let closes = record.deeds.iter().filter(|deed| {
        [Act::Close(held.mr), Act::Merge(held.mr)].contains(&deed.act) && plan.may_precede(deed)
    });
    let unlocks = commands(record, held.mr, Verb::Unlock, held.root)
        .filter(|unlock| record.answers(unlock).any(|answer| held.may_precede(answer)));
    closes.chain(unlocks).any(|deed| deed.may_precede(next))
}

/// A status can be slow to arrive, so each green that was ever set must have been true by then.
fn unearned_greens(record: &Record) -> Vec<String> {
    let is_earned = |green: &Timed<Green>, root: Root| {
        let head = record.head(&green.commit);
        let is_done = match green.stage {
            "plan" => was_planned(record, head, root, green),
            _ => was_in_state(record, head, root, green),
        };
        is_done || skips(record, head, root).any(|skip| skip.may_precede(green))
    };
    let is_false = |green: &&Timed<Green>| {
        let mut roots = ROOTS.into_iter().filter(|root| green.root.is_none_or(|it| it == *root));
        !roots.all(|root| is_earned(green, root))
    };
    record.greens.iter().filter(is_false).map(|green| format!("{green:?}")).collect()
}

fn was_planned(record: &Record, head: &Head, root: Root, green: &Timed<Green>) -> bool {
    mark(head, root).is_none_or(|mark| {
        let mut plans = record.plans.iter().filter(|plan| plan.may_precede(green));
        plans.any(|plan| (plan.mr, plan.root) == (head.mr, root) && plan.code.contains(&mark))
    })
}

/// Whether the state came to hold this head's change, and no longer that of an earlier head.
fn was_in_state(record: &Record, head: &Head, root: Root, green: &Timed<Green>) -> bool {
    let wanted = mark(head, root);
    let earlier = record.heads_of(head.mr).take_while(|it| it.commit != head.commit);
    let replaced: Marks =
        earlier.filter_map(|it| mark(it, root)).filter(|it| Some(*it) != wanted).collect();
    let states = &record.states[root];
    let last_wrong =
        states.iter().rposition(|it| it.precedes(green) && !it.marks.is_disjoint(&replaced));
    states[last_wrong.map_or(0, |index| index + 1)..].iter().any(|state| {
        state.may_precede(green) && wanted.is_none_or(|mark| state.marks.contains(&mark))
    })
}

/// At rest, green means that the state is exactly what merging would put on the base branch.
fn outdated_greens(record: &Record) -> Vec<String> {
    let mut faults = Vec::new();
    for head in open_heads(record).filter(|it| is(record, it, "mangrove/apply", State::Success)) {
        for (root, mark) in &head.marks {
            let mut code = record.end.base.get(root).cloned().unwrap_or_default();
            code.insert(*mark);
            let state = &record.states[root].last().unwrap().marks;
            if *state != code && skips(record, head, root).next().is_none() {
                faults
                    .push(format!("#{} has {code:?} in {root}; the state has {state:?}", head.mr));
            }
        }
    }
    faults
}

fn unfinished_statuses(record: &Record) -> Vec<String> {
    let [planning, applying, busy] = [PLANNING, APPLYING, &[PLANNING, APPLYING, DUE].join("|")]
        .map(|words| Regex::new(&format!("(?i){words}")).unwrap());
    let mut faults = Vec::new();
    for (commit, statuses) in &record.end.statuses {
        let is_current = open_heads(record).any(|head| head.commit == *commit);
        let is_unfinished = |status: &&Status| match (record.rewords_statuses, is_current) {
            (true, true) => busy.is_match(&status.description),
            // On a commit that is left behind, one that only waited stays as it was.
            (true, false) if status.name.contains("/plan") => {
                planning.is_match(&status.description)
            }
            (true, false) => applying.is_match(&status.description),
            (false, _) => !is_current,
        };
        let pending = statuses.iter().filter(|status| status.state == State::Pending);
        let unfinished = pending.filter(is_unfinished);
        faults.extend(unfinished.map(|status| format!("{status} on {commit}")));
    }
    for mr in all_mrs(record) {
        let reports = record.comments(mr).filter(|post| post.marker.starts_with("root"));
        let unfinished = reports.filter(|report| busy.is_match(report.heading()));
        faults.extend(unfinished.map(|report| format!("{report:?}")));
    }
    // A plan may wait for a lock, or for the person who stopped it, and for nothing else.
    for head in open_heads(record) {
        let was_stopped = record.deeds.iter().any(
            |deed| matches!(deed.act, Act::Say(mr, _, Verb::Unlock | Verb::Cancel, _) if mr == head.mr),
        );
        let has_ended = [State::Success, State::Failure]
            .into_iter()
            .any(|state| is(record, head, "mangrove/plan", state));
        if !has_ended && !was_stopped && previews(record, head.mr).next().is_none() {
            faults.push(format!("the plan of {head:?} never ended"));
        }
    }
    faults
}

fn leaked_locks(record: &Record) -> Vec<String> {
    let holder = Regex::new(r"/(?:pull|merge_requests)/(\d+)").unwrap();
    let names_an_open_mr = |post: &Post| {
        holder
            .captures(&post.text)
            .is_some_and(|it| record.end.open.contains(&it[1].parse().unwrap()))
    };
    let waiting = record.end.open.iter().flat_map(|mr| previews(record, *mr));
    let mut faults: Vec<_> =
        waiting.filter(|post| !names_an_open_mr(post)).map(|post| format!("{post:?}")).collect();
    if record.end.newcomer.contains("waiting") {
        faults.push(format!("with no other MR open, a new one is told {:?}", record.end.newcomer));
    }
    faults
}

fn misanswered_commands(record: &Record) -> Vec<String> {
    let mut faults = Vec::new();
    for deed in &record.deeds {
        let Act::Say(mr, _, verb, _) = deed.act else { continue };
        // An apply that is called off while it waits shares the answer to the `cancel`.
        let is_called_off = verb == Verb::Apply
            && record.posts.iter().any(|post| {
                post.mr == mr && deed.may_precede(post) && post.text.contains("before it started")
            });
        let answers: Vec<_> = record.answers(deed).map(|answer| &answer.what).collect();
        let markers: BTreeSet<_> = answers.iter().map(|answer| &answer.marker).collect();
        if markers.len() < answers.len() || (answers.is_empty() && deed.is_heard && !is_called_off)
        {
            faults.push(format!("{:?} got {answers:?}", deed.what));
        }
    }
    for mr in all_mrs(record) {
        let mut markers = BTreeSet::new();
        let doubles = record.comments(mr).filter(|post| !markers.insert(&post.marker));
        faults.extend(doubles.map(|post| format!("{post:?} was posted twice")));
    }
    faults
}

/// Those of writers that bear on `root`.
fn commands(
    record: &Record,
    mr: MrNumber,
    verb: Verb,
    root: Root,
) -> impl Iterator<Item = &Timed<Deed>> {
    record.deeds.iter().filter(move |deed| {
        matches!(deed.act, Act::Say(on, user, said, target)
            if (on, said) == (mr, verb) && user != READER && target.is_none_or(|it| it == root))
    })
}

/// Those of writers other than the author.
fn reviews(record: &Record, mr: MrNumber) -> impl Iterator<Item = (&str, &Timed<Deed>)> {
    record.deeds.iter().filter_map(move |deed| match deed.act {
        Act::Approve(on, user) | Act::RequestChanges(on, user) => {
            (on == mr && REVIEWERS.contains(&user)).then_some((user, deed))
        }
        _ => None,
    })
}

/// The `skip` commands for a root, provided that somebody approved this version of it.
fn skips<'a>(record: &'a Record, head: &Head, root: Root) -> impl Iterator<Item = &'a Timed<Deed>> {
    let is_approved = reviews(record, head.mr).any(|(_, review)| {
        matches!(review.act, Act::Approve(..))
            && review.head.as_ref().is_some_and(|it| mark(it, root) == mark(head, root))
    });
    commands(record, head.mr, Verb::Skip, root).filter(move |_| is_approved)
}

/// A plan that nobody made is for [`repeated_applies`] to report.
fn plan_of<'a>(record: &'a Record, apply: &'a Timed<Run>) -> &'a Timed<Run> {
    record.plans.iter().find(|plan| plan.file == apply.file).unwrap_or(apply)
}

fn previews(record: &Record, mr: MrNumber) -> impl Iterator<Item = &Post> {
    record.comments(mr).filter(|post| post.heading().contains("(preview)"))
}

fn all_mrs(record: &Record) -> BTreeSet<MrNumber> {
    record.heads.iter().map(|head| head.mr).collect()
}

fn open_heads(record: &Record) -> impl Iterator<Item = &Head> {
    record.end.open.iter().filter_map(|mr| record.heads_of(*mr).last())
}

fn is(record: &Record, head: &Head, name: &str, state: State) -> bool {
    record.end.statuses[&head.commit].iter().any(|it| it.name == name && it.state == state)
}

fn mark(head: &Head, root: Root) -> Option<Mark> {
    head.marks.get(root).copied()
}
