//! What the guards found, and what came of waiving them.

use std::collections::BTreeMap;

use super::Reporter;
use super::disclosure::Disclosure;
use super::markdown::{bullets, code, count, list, paragraphs, prose};
use crate::config::{Ceiling, Guard, Measure, Owners, Period, Scope};
use crate::cost::amount;
use crate::gate::{Check, Entry, Finding, PolicyMessage, PolicyReport, Waiving};
use crate::model::RootId;

const ROOM: usize = 12_000;

impl Reporter {
    pub(super) fn guard_section(&self, entry: &Entry, shown: &Disclosure) -> String {
        let guards = entry.root.config.guards.iter();
        let checked =
            Vec::from_iter(guards.filter_map(|guard| Some((guard, entry.check_of(guard)?))));
        let room = ROOM / checked.len().max(1) / 2;
        let (mut parts, mut passed) = (Vec::new(), Vec::new());
        for (guard, check) in checked {
            if check.findings.is_empty() && self.settings.quiet_policy_checks {
                continue;
            }
            if check.findings.is_empty() {
                passed.push(code(&guard.name));
            } else {
                parts.extend([verdict(guard, check), bullets(findings(guard, check, shown), room)]);
            }
            let report = entry.plan().and_then(|plan| plan.result.policies.get(&guard.name));
            if let Some(PolicyReport::Ran { warnings, .. }) = report.filter(|it| has_warnings(it)) {
                parts.push(format!("⚠️ **Warnings** from {}:", code(&guard.name)));
                parts.push(bullets(by_rule(warnings.iter(), shown), room));
            }
        }
        parts.extend(
            (!passed.is_empty()).then(|| format!("**Guards passed:** {}", list(passed, 20))),
        );
        paragraphs(parts)
    }

    pub(super) fn waiver_step(&self, entry: &Entry) -> String {
        let is_waivable = entry.blocking_guards().all(|guard| guard.owners != Owners::default());
        let waive = self.command_on("approve_policies", &entry.root.id);
        match is_waivable {
            true => format!(
                "**Next:** change the plan, or have an owner waive what blocks it with {waive}."
            ),
            false => "**Next:** change the plan. A guard with no `owners` cannot be waived.".into(),
        }
    }

    pub(super) fn waived(&self, results: &[(RootId, Guard, Waiving)]) -> String {
        let line = |(root, guard, result): &(RootId, Guard, Waiving)| {
            let what = format!("{} on {}", code(&guard.name), code(root));
            let refusal = |why: &str| format!("**Not changed:** {what}. {why}");
            match result {
                Waiving::Done if guard.is_sticky => {
                    format!("**Waived** {what}, until it finds something new.")
                }
                Waiving::Done => format!("**Waived** {what}, for this plan alone."),
                Waiving::Counted(more) => {
                    format!(
                        "**Counted** towards waiving {what}. It takes {}.",
                        count(*more, "more owner")
                    )
                }
                Waiving::Withdrawn => format!("**Took back** the waivers of {what}."),
                Waiving::NotOwner => refusal(&owners(&guard.owners)),
                Waiving::OwnChange => {
                    refusal("The author cannot waive it (`prevent_self_approve`).")
                }
                Waiving::NotShown => refusal(
                    "This plan was not on show when you commented. Read it, then ask again.",
                ),
                Waiving::LookupFailed(cause) => {
                    refusal(&format!("Its owners could not be checked: {}.", prose(cause)))
                }
            }
        };
        match results {
            [only] => line(only),
            several => bullets(several.iter().map(line), 2 * ROOM),
        }
    }
}

fn has_warnings(report: &PolicyReport) -> bool {
    matches!(report, PolicyReport::Ran { warnings, .. } if !warnings.is_empty())
}

fn verdict(guard: &Guard, check: &Check) -> String {
    let (name, by) =
        (code(&guard.name), list(check.waived_by.iter().map(|user| code(&user.login)), 5));
    match (check.blocks, guard.quorum.get()) {
        (false, _) => format!("**Waived:** {name}, by {by}."),
        (true, 1) => format!("🛑 **Blocked by** {name}. {}", owners(&guard.owners)),
        (true, quorum) => format!(
            "🛑 **Blocked by** {name}, with {} of {quorum} waivers. {}",
            check.waived_by.len(),
            owners(&guard.owners)
        ),
    }
}

fn owners(owners: &Owners) -> String {
    let teams = owners.teams.iter().map(|team| format!("the team {}", code(team)));
    match list(owners.users.iter().map(code).chain(teams), 8) {
        nobody if nobody.is_empty() => "It has no owners.".into(),
        names => format!("Its owners: {names}."),
    }
}

fn findings(guard: &Guard, check: &Check, shown: &Disclosure) -> Vec<String> {
    let currency = guard.budget().map_or("", |budget| budget.currency.as_str());
    let detail = |text: &str| {
        if shown.shows_values() { format!(": {}", prose(text)) } else { String::new() }
    };
    let (mut lines, mut violations) = (Vec::new(), Vec::new());
    for finding in &check.findings {
        lines.push(match finding {
            Finding::OverBudget(ceiling, actual) => {
                format!(
                    "{}, over the ceiling of {}.",
                    spending(ceiling, &format!("{} {currency}", amount(*actual))),
                    amount(ceiling.amount)
                )
            }
            Finding::OtherCurrency(other) => {
                format!("Some costs are in {}, and the budget is in {currency}.", code(other))
            }
            Finding::NoTotal => "A plan with arguments does not show the root's total cost.".into(),
            Finding::Unpriced { address, reason } => {
                format!("{} is not priced{}.", code(address), detail(reason))
            }
            Finding::Destroys(address) => format!("It destroys {}.", code(address)),
            Finding::Replaces(address) => format!("It replaces {}.", code(address)),
            Finding::NotRun(cause) => format!("It could not be run{}.", detail(cause)),
            Finding::Violation(message) => {
                violations.push(message);
                continue;
            }
        });
    }
    lines.extend(by_rule(violations.into_iter(), shown));
    lines
}

fn spending(ceiling: &Ceiling, amount: &str) -> String {
    let period = if ceiling.period == Period::Year { "year" } else { "month" };
    match (ceiling.scope, ceiling.measure) {
        (Scope::Root, Measure::Increase) => format!("This root adds {amount} a {period}"),
        (Scope::Root, Measure::Total) => format!("This root would cost {amount} a {period}"),
        (Scope::Repository, Measure::Increase) => {
            format!("This merge request adds {amount} a {period}")
        }
        (Scope::Repository, Measure::Total) => {
            format!("The repository would cost {amount} a {period}")
        }
    }
}

/// A policy's message may quote any value of the plan.
fn by_rule<'a>(
    messages: impl Iterator<Item = &'a PolicyMessage>,
    shown: &Disclosure,
) -> Vec<String> {
    let mut rules = BTreeMap::<&str, Vec<&str>>::new();
    messages.for_each(|message| rules.entry(&message.rule).or_default().push(&message.text));
    let lines = |(rule, texts): (&str, Vec<&str>)| match shown.shows_values() {
        true => texts.iter().map(|text| format!("{}: {}", code(rule), prose(text))).collect(),
        false => {
            vec![format!("{}: {}, in the full log", code(rule), count(texts.len(), "finding"))]
        }
    };
    rules.into_iter().flat_map(lines).collect()
}
