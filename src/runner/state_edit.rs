//! `import` and `state rm`.

use anyhow::anyhow;

use super::call::Call;
use super::init::{init_as_planned, remove_engine_data, select_workspace};
use super::mocks;
use super::output::Conclusion;
use super::plan::state_home;
use super::plan_step::LOCK_TIMEOUT;
use super::session::{Result, Session};
use crate::gate::{Excerpt, Outcome, StateHome, Step};
use crate::model::{StateChange, StateEdit};

pub async fn run(session: &mut Session<'_>, edit: &StateEdit) -> Result<Outcome> {
    session.check(remove_engine_data(&session.spec.root_dir()))?;
    init_as_planned(session).await?;
    step(session, edit, &[]).await.map(Outcome::Applied)
}

/// The built-in step, in a directory that is initialised.
pub async fn step(
    session: &mut Session<'_>,
    edit: &StateEdit,
    extra_args: &[String],
) -> Result<Excerpt> {
    let spec = session.spec;
    select_workspace(session).await?;
    if state_home(session, true)? == StateHome::Checkout {
        let cause = "its state would be written inside Mangrove's temporary checkout, and lost; \
            give it a `backend` that keeps the state elsewhere";
        return session.check(Err(anyhow!(cause)));
    }
    let call = match edit.change {
        StateChange::Remove(_) => Call::new(["state", "rm", "-no-color", LOCK_TIMEOUT]),
        StateChange::Import { .. } => {
            // A provider that is set up from mocks could look for the object in the wrong place.
            if let Some(unit) = mocks::in_use(session).await?.first() {
                return session
                    .check(Err(anyhow!("it reads mock outputs of `{unit}`; apply that first")));
            }
            let var_files = spec.task.root.config.var_files.iter();
            Call::new(["import", "-no-color", "-input=false", LOCK_TIMEOUT])
                .args(var_files.map(|file| format!("-var-file={file}")))
        }
    };
    let call = call.args(session.expand(extra_args)).args(&edit.args).args(edit.operands());
    session.step = Step::EditState;
    let finished = session.run(call).await?;
    if finished.code == Some(0) && finished.confirms(spec, Conclusion::Edited) {
        return Ok(finished.output.end());
    }
    Err(session.failure(finished))
}
