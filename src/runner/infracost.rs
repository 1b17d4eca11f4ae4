//! Has the Infracost CLI price a plan. Whatever goes wrong with it, the plan stands.

use std::fs;
use std::time::Duration;

use super::call::Call;
use super::session::{Result, Session};
use crate::config::CostEngine;
use crate::cost::{Circumstances, Inventory};
use crate::gate::Cause;
use crate::plan::Plan;

const PATIENCE: Duration = Duration::from_secs(120);

/// What the plan uses, with Infracost's figures if that is the root's engine.
pub async fn inventory(session: &mut Session<'_>, plan: &Plan) -> Result<Inventory> {
    let circumstances = Circumstances::of_this_process();
    let inventory = Inventory::of(plan, &circumstances);
    Ok(match session.spec.task.root.config.cost.engine {
        CostEngine::Builtin => inventory,
        CostEngine::Infracost => {
            inventory.quoted_by_infracost(diff(session).await?, circumstances.today)
        }
    })
}

/// Infracost's JSON, or why there is none. Fails only when the run is told to stop.
async fn diff(session: &mut Session<'_>) -> Result<std::result::Result<Vec<u8>, String>> {
    let (plan, output) = (session.dir.plan_json(), session.dir.private("infracost.json"));
    let mut variables = vec![("INFRACOST_SKIP_UPDATE_CHECK".to_owned(), "true".to_owned())];
    let currency = &session.spec.task.root.config.cost.currency;
    variables.extend(currency.iter().map(|code| ("INFRACOST_CURRENCY".into(), code.to_string())));
    let call = Call::tool("infracost", ["diff", "--path", &plan.to_string_lossy()])
        .args(["--format", "json", "--show-skipped", "--no-color"])
        .environment(&variables)
        .stdout(output.clone())
        // The steps after it need time too.
        .within(PATIENCE.min(session.time_left() / 2));
    Ok(match session.run(call).await.map(|finished| finished.code) {
        Ok(Some(0)) => fs::read(output).map_err(|_| "Infracost's output cannot be read".into()),
        Ok(Some(code)) => Err(format!("Infracost failed with exit code {code}; see the log")),
        Ok(None) => Err("Infracost took too long, or was killed".into()),
        Err(failure) => match &failure.cause {
            Cause::Stopped => return Err(failure),
            Cause::Fault(cause) => {
                session.log.say(cause);
                Err("Infracost could not be run; put `infracost` on the server's PATH".into())
            }
            _ => Err("The run had no time left for Infracost".into()),
        },
    })
}
