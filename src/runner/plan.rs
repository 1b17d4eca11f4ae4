//! The steps of a plan: format, init, validate, plan, and saving the bundle.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::Context;
use serde_json::Value;

use super::bundle::{Manifest, Snapshot};
use super::call::Call;
use super::format::check_format;
use super::inspect::list_workspaces;
use super::output::{Conclusion, excerpt};
use super::session::{Finished, Result, Session};
use super::spec::Spec;
use super::{infracost, mocks, policy, terragrunt};
use crate::gate::{
    Cause, Diagnostic, Engine, Failure, Format, Outcome, PlanResult, StateHome, Step,
};
use crate::plan::{Plan, secrets};
use crate::roots::Role;

pub const LOCK_TIMEOUT: &str = "-lock-timeout=5m";

/// Local execution takes this flag. Remote execution refuses it, before it uploads anything.
const LOCAL_ONLY: &str = "-parallelism=11";

const LOCK_RACES: usize = 3;

type Secrets = BTreeSet<String>;

pub async fn run(session: &mut Session<'_>, args: &[String], preview: bool) -> Result<Outcome> {
    // A committed `.terraform` could select another workspace or backend than the one we locked.
    session.check(remove_engine_data(&session.spec.root_dir()))?;
    let before = session.check(Snapshot::take(session.spec))?;
    let engine = session.engine().await?;
    let format = check_format(session).await?;
    let planned = plan(session, engine, format.clone(), args, preview).await;
    let (result, secrets) = planned.map_err(|failure| Box::new(Failure { format, ..*failure }))?;
    if result.changes.is_some() && !preview {
        let manifest = Manifest {
            engine: result.engine.clone(),
            revision: session.spec.task.revision.clone(),
            secrets,
        };
        let saved = before.bundle(session.spec, &manifest, &session.dir.bundle());
        session.check(saved.context("the plan could not be saved"))?;
    }
    Ok(Outcome::Planned(Box::new(result)))
}

async fn plan(
    session: &mut Session<'_>,
    engine: Engine,
    format: Format,
    args: &[String],
    preview: bool,
) -> Result<(PlanResult, Secrets)> {
    const FAILED: i32 = 1;
    const HAS_CHANGES: i32 = 2;
    let spec = session.spec;
    // A unit may allow its mocks for `plan` alone. Terragrunt then has to do the init itself.
    let (warnings, is_prepared) = match prepare(session).await {
        Ok(warnings) => (warnings, true),
        Err(failure) if terragrunt::may_lack_outputs(spec, &failure) => (Vec::new(), false),
        Err(failure) => return Err(failure),
    };

    session.step = Step::Plan;
    let mut mocked = mocks::in_use(session).await?;
    if !is_prepared && mocked.is_empty() {
        mocked = mocks::suspects(spec);
    }
    let plan_file = spec.work.plan_file().display().to_string();
    let call = Call::new(["plan", "-no-color", "-input=false", "-detailed-exitcode"])
        .args([if preview { "-lock=false" } else { LOCK_TIMEOUT }])
        .args([format!("-out={plan_file}")])
        .args(is_hosted(spec).then_some(LOCAL_ONLY))
        .args((spec.task.root.role == Role::Deleted).then_some("-destroy"))
        .args(spec.task.root.config.var_files.iter().map(|file| format!("-var-file={file}")))
        .args(args);
    let call = if is_prepared { call } else { terragrunt::fetching(call, spec) };
    let mut held = session.hold(call.clone()).await?;
    for _ in 0..LOCK_RACES {
        if held.code == Some(FAILED) && raced_for_local_lock(&session.dir.private("held")) {
            held = session.hold(call.clone()).await?;
        }
    }
    // An engine that fails may still print a part of a plan, and save it.
    let is_saved = held.code == Some(HAS_CHANGES) || spec.work.plan_file().exists();
    let read =
        if is_saved && !saved_a_pointer(spec) { Some(read_plan(session).await) } else { None };
    let read = match read {
        Some(Err(failure))
            if held.code != Some(FAILED)
                || matches!(failure.cause, Cause::Stopped | Cause::TimedOut) =>
        {
            session.log.say("[The plan's output is left out: its secrets could not be read.]");
            return Err(failure);
        }
        read => read.and_then(Result::ok),
    };
    session.log.say("[The plan's output:]");
    let finished = session.release(held).await?;
    if ran_remotely(spec, &finished) {
        return Err(Box::new(Failure::new(Step::Plan, Cause::RemoteExecution)));
    }
    let is_unchanged = finished.code == Some(0) && finished.confirms(spec, Conclusion::NoChanges);
    if !is_unchanged && finished.code != Some(HAS_CHANGES) {
        return Err(session.failure(finished));
    }

    let (plan, secrets) = session.check(read.context("the engine saved no plan"))?;
    let has_changes = finished.code == Some(HAS_CHANGES);
    let policies = if has_changes { policy::check(session).await? } else { Default::default() };
    let result = PlanResult {
        policies,
        engine,
        format,
        warnings,
        changes: has_changes.then(|| plan.changes()),
        inventory: infracost::inventory(session, &plan).await?,
        text: finished.output.plan_text(),
        outline: excerpt(&plan.outline()),
        state_home: state_home(spec, &session.check(spec.engine_dir())?),
        mocked,
    };
    Ok((result, secrets))
}

/// The `local` backend does not wait for a lock whose holder is yet to describe it, or is letting go.
fn raced_for_local_lock(output: &Path) -> bool {
    let mut text = String::new();
    let _ = File::open(output).and_then(|file| file.take(4096).read_to_string(&mut text));
    ["resource temporarily unavailable", ".lock.info:"].iter().all(|sign| text.contains(sign))
}

/// From here on, the session masks the plan's secrets.
async fn read_plan(session: &mut Session<'_>) -> Result<(Plan, Secrets)> {
    let (json, plan_file) = (session.dir.plan_json(), session.spec.work.plan_file());
    let show = Call::new(["show", "-no-color", "-json", &plan_file.to_string_lossy()]);
    session.succeed_plainly(show.stdout(json.clone())).await?;
    let file = session.check(File::open(&json))?;
    let secrets = session.check(secrets(file, &session.log.redactor))?;
    session.log.redactor.learn(&secrets);
    Ok((session.check(Plan::parse(session.check(File::open(&json))?))?, secrets))
}

/// Returns the warnings of validation.
async fn prepare(session: &mut Session<'_>) -> Result<Vec<Diagnostic>> {
    init(session).await?;
    select_workspace(session).await?;
    session.step = Step::Validate;
    Ok(session.succeed(Call::new(["validate", "-no-color"])).await?.warnings)
}

pub async fn init(session: &mut Session<'_>) -> Result<()> {
    session.step = Step::Init;
    let spec = session.spec;
    session.environment.extend(workspace_variable(spec));
    let settings = spec.task.root.config.backend_config.iter();
    let call = Call::new(["init", "-no-color", "-input=false"]);
    let call = match spec.task.root.role {
        Role::Module => call.args(["-backend=false"]),
        _ => call.args(settings.map(|setting| format!("-backend-config={setting}"))),
    };
    let initialised = session.succeed(terragrunt::fetching(call, spec)).await;
    initialised.map(drop).map_err(|failure| advise_on_login(spec, failure))
}

/// A workspace that was only guessed at is never created: its plan would build everything anew.
pub async fn select_workspace(session: &mut Session<'_>) -> Result<()> {
    let root = &session.spec.task.root;
    let workspace = &root.id.workspace;
    if workspace.is_default() || is_hosted(session.spec) {
        return Ok(());
    }
    let switch = |verb| Call::new(["workspace", verb, "-no-color", workspace.as_str()]);
    let selected = session.run(switch("select")).await?;
    if selected.code == Some(0) {
        Ok(())
    } else if root.is_declared && root.role == Role::Live {
        session.succeed(switch("new")).await.map(drop)
    } else if list_workspaces(session).await?.contains(workspace) {
        Err(session.failure(selected))
    } else {
        Err(Box::new(Failure::new(Step::Init, Cause::NoWorkspace)))
    }
}

fn advise_on_login(spec: &Spec, mut failure: Box<Failure>) -> Box<Failure> {
    // The engine wraps git's words at any space.
    let words = failure.output.text.split_whitespace().collect::<Vec<_>>().join(" ");
    let signs = ["could not read Username", "Permission denied (publickey"];
    if failure.cause == Cause::Engine
        && spec.fetch_environment.is_empty()
        && signs.iter().any(|sign| words.contains(sign))
    {
        let advice = "git has no login for a module's repository; if it is on this forge, \
            start the server with `--write-git-creds`";
        failure.cause = Cause::Fault(advice.into());
    }
    failure
}

/// A hosted backend must know its workspace at init. The others refuse one that is not made yet.
pub fn workspace_variable(spec: &Spec) -> Option<(String, String)> {
    let workspace = &spec.task.root.id.workspace;
    (is_hosted(spec) && !workspace.is_default())
        .then(|| ("TF_WORKSPACE".into(), workspace.to_string()))
}

fn is_hosted(spec: &Spec) -> bool {
    matches!(spec.task.root.backend.as_deref(), Some("cloud" | "remote"))
}

/// Under remote execution an engine refuses our flags, or else saves a pointer to its run for a plan.
fn ran_remotely(spec: &Spec, finished: &Finished) -> bool {
    let refusals = ["Saving a generated plan", "Custom parallelism values"];
    let refused = finished
        .output
        .errors
        .iter()
        .any(|error| refusals.iter().any(|refusal| error.summary.starts_with(refusal)));
    (is_hosted(spec) && refused) || saved_a_pointer(spec)
}

fn saved_a_pointer(spec: &Spec) -> bool {
    let mut magic = [0; 2];
    let saved = File::open(spec.work.plan_file()).and_then(|mut file| file.read_exact(&mut magic));
    is_hosted(spec) && saved.is_ok() && magic != *b"PK"
}

/// Asks the engine's own record of the backend, which has every override and setting applied.
fn state_home(spec: &Spec, engine_dir: &Path) -> StateHome {
    let record = fs::read(engine_dir.join(".terraform/terraform.tfstate")).unwrap_or_default();
    let record: Value = serde_json::from_slice(&record).unwrap_or_default();
    let backend = &record["backend"];
    let setting = if spec.task.root.id.workspace.is_default() { "path" } else { "workspace_dir" };
    let elsewhere = |path: &Path| path.is_absolute() && !path.starts_with(&spec.work.0);
    match backend["type"].as_str() {
        Some("local")
            if backend["config"][setting].as_str().map(Path::new).is_some_and(elsewhere) =>
        {
            StateHome::Backend
        }
        Some("local" | "inmem") | None => StateHome::Checkout,
        Some(_) => StateHome::Backend,
    }
}

pub fn remove_engine_data(root_dir: &Path) -> std::io::Result<()> {
    for data in [".terraform", terragrunt::CACHE].map(|name| root_dir.join(name)) {
        match fs::symlink_metadata(&data) {
            Ok(found) if found.is_dir() => fs::remove_dir_all(data)?,
            Ok(_) => fs::remove_file(data)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
