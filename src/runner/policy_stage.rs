//! The workflow's `policy_check` stage. However its steps go, every policy set gets a verdict.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::anyhow;
use regex::Regex;
use serde_json::json;

use super::plan_file::PlanFile;
use super::script::{self, Narrative};
use super::session::{Result, Session};
use super::{Spec, policy};
use crate::config::{Builtin, Instruction, Phase};
use crate::gate::{Cause, Excerpt, PolicyMessage, PolicyReport};
use crate::model::Hasher;

static FAILURES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^FAIL|[1-9]\d* failure|failures": \["#).expect("the pattern is valid")
});

type Reports = BTreeMap<String, PolicyReport>;

pub async fn run(
    session: &mut Session<'_>,
    file: &mut PlanFile,
    remarks: &mut Narrative,
) -> Result<Reports> {
    let spec = session.spec;
    if sets(spec).next().is_none() {
        return Ok(Reports::new());
    }
    let cause = match perform(session, file, remarks).await {
        Ok(reports) if file.is_current(spec) => return Ok(reports),
        Ok(_) => return session.check(Err(anyhow!("a policy step changed $PLANFILE"))),
        Err(failure) if failure.was_cut_short() => return Err(failure),
        Err(failure) => match failure.cause {
            Cause::Fault(cause) => cause,
            _ => {
                remarks.add(failure.output);
                "a step of the workflow's `policy_check` stage failed".into()
            }
        },
    };
    Ok(sets(spec).map(|name| (name.clone(), PolicyReport::NotRun(cause.clone()))).collect())
}

fn sets(spec: &Spec) -> impl Iterator<Item = &String> {
    spec.task.root.config.guards.iter().filter(|it| it.is_policy()).map(|guard| &guard.name)
}

async fn perform(
    session: &mut Session<'_>,
    file: &mut PlanFile,
    remarks: &mut Narrative,
) -> Result<Reports> {
    let spec = session.spec;
    let has_scripts = spec.workflow.has_scripts_in(Phase::PolicyCheck);
    let is_custom = spec.task.root.config.custom_policy_check && has_scripts;
    let (mut reports, mut outputs) = (None, Vec::new());
    // What the plan's steps set is still needed to read the plan.
    for step in spec.workflow.steps(Phase::PolicyCheck) {
        match &step {
            Instruction::Builtin(Builtin::PolicyCheck, args) => {
                let checked = conftest(session, file, args).await?;
                if has_scripts {
                    let json = as_atlantis_writes(&checked);
                    session.check(spec.write_beside_plan("-policyout.json", json.as_bytes()))?;
                }
                reports = Some(checked);
            }
            Instruction::Builtin(Builtin::Show, _) if has_scripts => file.show(session).await?,
            Instruction::Builtin(..) => {}
            Instruction::Run(script, filters) if is_custom => {
                let finished = session.run(script::call(session, script)).await?;
                let (has_passed, output) = match script::conclude(session, finished, filters) {
                    Err(failure) if failure.cause != Cause::Engine => return Err(failure),
                    Err(failure) => (false, failure.output),
                    Ok(output) => (true, output),
                };
                outputs.extend((!output.text.is_empty()).then(|| verdict(has_passed, &output)));
                remarks.add(output);
            }
            step => remarks.add(script::perform(session, step).await?),
        }
    }
    match reports {
        _ if is_custom => Ok(by_position(sets(spec), outputs, reports)),
        Some(reports) => Ok(reports),
        None => conftest(session, file, &[]).await,
    }
}

async fn conftest(session: &mut Session<'_>, file: &PlanFile, args: &[String]) -> Result<Reports> {
    match file.plan() {
        Some(_) => policy::check(session, args).await,
        None => session.check(Err(anyhow!(crate::gate::UNSEEN))),
    }
}

/// The finding in one step's output, if there is one. A waiver covers only that very output.
fn verdict(has_passed: bool, output: &Excerpt) -> Option<PolicyMessage> {
    let digest = Hasher::new("verdict").field(&output.text).finish();
    // What was cut off may hold the failures.
    (!has_passed || output.cut || FAILURES.is_match(&output.text)).then(|| PolicyMessage {
        rule: "custom_policy_check".into(),
        text: format!("see the workflow's output ({})", digest.short()),
    })
}

/// The first step that prints something speaks for the first set, and so on. The last set also
/// answers for any further steps.
fn by_position<'a>(
    sets: impl Iterator<Item = &'a String>,
    outputs: Vec<Option<PolicyMessage>>,
    conftest: Option<Reports>,
) -> Reports {
    let (mut sets, mut outputs, mut reports) =
        (sets.peekable(), outputs.into_iter(), Reports::new());
    while let Some(name) = sets.next() {
        let own = outputs.by_ref().take(if sets.peek().is_some() { 1 } else { usize::MAX });
        let own = Vec::from_iter(own);
        let mut report = match conftest.as_ref().and_then(|reports| reports.get(name)) {
            Some(report) => report.clone(),
            None if own.is_empty() => PolicyReport::NotRun("no step printed its verdict".into()),
            None => PolicyReport::Ran { failures: Vec::new(), warnings: Vec::new() },
        };
        if let PolicyReport::Ran { failures, .. } = &mut report {
            failures.extend(own.into_iter().flatten());
        }
        reports.insert(name.clone(), report);
    }
    reports
}

fn as_atlantis_writes(reports: &Reports) -> String {
    let result = |(name, report): (&String, &PolicyReport)| {
        let lines = match report {
            PolicyReport::Ran { failures, .. } => {
                failures.iter().map(|failure| format!("FAIL - {}", failure.text)).collect()
            }
            PolicyReport::NotRun(cause) => vec![cause.clone()],
        };
        json!({"PolicySetName": name, "PolicyOutput": lines.join("\n"), "Passed": lines.is_empty()})
    };
    serde_json::Value::from_iter(reports.iter().map(result)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_set_takes_the_verdict_at_its_place_and_none_goes_without() {
        let sets = ["a", "b"].map(String::from);
        for (outputs, expected) in [
            (&["ok", "2 tests, 0 failures"][..], "0 0"),
            (&["FAIL - x", "ok"], "1 0"),
            (&["ok", "ok", "3 tests, 10 failures"], "0 1"),
            (&[r#"{"failures": [{}]}"#], "1 not run"),
            (&[], "not run not run"),
        ] {
            let output = |text: &&str| verdict(true, &Excerpt { text: (*text).into(), cut: false });
            let reports = by_position(sets.iter(), outputs.iter().map(output).collect(), None);
            let words = reports.values().map(|report| match report {
                PolicyReport::Ran { failures, .. } => failures.len().to_string(),
                PolicyReport::NotRun(_) => "not run".into(),
            });
            assert_eq!(Vec::from_iter(words).join(" "), expected, "{outputs:?}");
        }
        assert!(verdict(false, &Excerpt { text: "ok".into(), cut: false }).is_some());
    }
}
