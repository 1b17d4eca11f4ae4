//! Applies a saved plan, and nothing else.

use std::fs;

use anyhow::{Context, ensure};

use super::bundle::Manifest;
use super::call::Call;
use super::output::Conclusion;
use super::plan::{LOCK_TIMEOUT, remove_engine_data, workspace_variable};
use super::session::{Result, Session};
use super::{bundle, mocks, terragrunt};
use crate::gate::{Engine, Outcome, Step};

pub async fn run(session: &mut Session<'_>, planned_with: &Engine) -> Result<Outcome> {
    let spec = session.spec;
    let engine = session.engine().await?;
    let manifest = session.check(restore(session, &engine, planned_with))?;
    session.log.redactor.learn(manifest.secrets);

    // The backend and the modules come from the bundle, so only providers are installed.
    session.step = Step::Init;
    session.environment.extend(workspace_variable(spec));
    let init =
        ["init", "-no-color", "-input=false", "-backend=false", "-get=false", "-lockfile=readonly"];
    if !mocks::suspects(spec).is_empty() {
        // Terragrunt reads their outputs again, though the engine takes its values from the plan.
        let render = Call::terragrunt(["render", "--json"]).stdout(session.dir.private("render"));
        session.succeed(terragrunt::fetching(render, spec)).await?;
    }
    session.succeed_plainly(Call::new(init)).await?;

    session.step = Step::Apply;
    let plan_file = spec.work.plan_file().display().to_string();
    let apply = Call::new(["apply", "-no-color", "-input=false", LOCK_TIMEOUT, &plan_file]);
    let errored = spec.work.errored_state(&spec.task.root);
    let read_errored = || errored.as_ref().and_then(|path| fs::read(path).ok());
    let committed = read_errored();
    let finished = session.run(apply).await?;
    // One that Terragrunt copied from the repository must not pass for this run's.
    if let Some(path) =
        errored.as_ref().filter(|_| committed.is_some() && committed == read_errored())
    {
        let _ = fs::remove_file(path);
    }
    if finished.code == Some(0) && finished.confirms(spec, Conclusion::Applied) {
        return Ok(Outcome::Applied(finished.output.end()));
    }
    Err(session.failure(finished))
}

fn restore(
    session: &Session<'_>,
    engine: &Engine,
    planned_with: &Engine,
) -> anyhow::Result<Manifest> {
    let spec = session.spec;
    ensure!(
        engine == planned_with,
        "the plan was made by {planned_with}, and the server now has {engine}"
    );
    remove_engine_data(&spec.root_dir())?;
    let manifest =
        bundle::unpack(&session.dir.bundle(), &spec.work).context("the saved plan is damaged")?;
    ensure!(
        manifest.revision == spec.task.revision && manifest.engine == *engine,
        "the saved plan is not the one that was shown"
    );
    Ok(manifest)
}
