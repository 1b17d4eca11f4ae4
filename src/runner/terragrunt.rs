//! How Terragrunt is set up to run a unit.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use super::call::Call;
use super::{Spec, mocks};
use crate::gate::{Cause, Failure};

pub const PROGRAM: &str = "terragrunt";
pub const CACHE: &str = ".terragrunt-cache";

const SETTINGS: [(&str, &str); 18] = [
    ("TG_NON_INTERACTIVE", "true"),
    // One unit, and each of its commands once.
    ("TG_ALL", "false"),
    ("TG_GRAPH", "false"),
    ("TG_NO_AUTO_INIT", "true"),
    ("TG_NO_AUTO_RETRY", "true"),
    ("TG_SOURCE_UPDATE", "false"),
    // The engine's output as it is, and little else.
    ("TG_TF_FORWARD_STDOUT", "true"),
    ("TG_LOG_DISABLE", "false"),
    ("TG_LOG_FORMAT", "bare"),
    ("TG_LOG_LEVEL", "error"),
    ("TG_NO_COLOR", "true"),
    ("TG_NO_TIPS", "true"),
    // The run has a plugin cache of its own.
    ("TG_NO_AUTO_PROVIDER_CACHE_DIR", "true"),
    ("TG_PROVIDER_CACHE", "false"),
    // A plan creates no bucket, and Terragrunt downloads no engine and reports to nobody.
    ("TG_BACKEND_BOOTSTRAP", "false"),
    ("TG_NO_ENGINE", "true"),
    ("TG_TELEMETRY_TRACE_EXPORTER", "none"),
    ("TG_TELEMETRY_METRIC_EXPORTER", "none"),
];

pub fn environment(spec: &Spec) -> Vec<(String, String)> {
    let settings = SETTINGS.into_iter().filter(|_| spec.unit().is_some());
    let engine = spec.unit().map(|_| ("TG_TF_PATH".into(), spec.program.display().to_string()));
    let settings = settings.map(|(name, value)| (name.to_owned(), value.to_owned()));
    settings.chain(engine).chain(own_sources(spec)).collect()
}

/// A workflow's command runs Terragrunt its own way, though by default with the root's engine.
pub fn script_environment(spec: &Spec) -> Vec<(String, String)> {
    let engine = spec.program.display().to_string();
    let defaults = [("TG_NON_INTERACTIVE", "true"), ("TG_TF_PATH", &engine)].into_iter();
    let unset = defaults.filter(|(name, _)| std::env::var_os(name).is_none());
    unset
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .chain(own_sources(spec))
        .collect()
}

fn own_sources(spec: &Spec) -> Option<(String, String)> {
    let unit = spec.unit()?;
    let origin = spec.work.origin().display().to_string();
    let mut rewrites = Vec::new();
    for url in unit.own_sources.iter().filter_map(|source| source.url.as_ref()) {
        rewrites.push(rewrite(url, &origin));
        // Git rewrites by the longest prefix, and `infra` must not catch `infra-modules`.
        rewrites.extend(["-", "_"].map(|next| format!("{url}{next}")).map(|it| rewrite(&it, &it)));
    }
    let rewrites = rewrites.join(" ");
    // Not `GIT_CONFIG_COUNT`, which the login for other repositories takes.
    (!rewrites.is_empty()).then(|| ("GIT_CONFIG_PARAMETERS".into(), rewrites))
}

fn rewrite(from: &str, to: &str) -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    format!("{}={}", quoted(&format!("url.{to}.insteadOf")), quoted(from))
}

/// Lets a command fetch modules. Terragrunt may then also init the units whose outputs it reads.
pub fn fetching(call: Call, spec: &Spec) -> Call {
    let auto_init = spec.unit().map(|_| ("TG_NO_AUTO_INIT".to_owned(), "false".to_owned()));
    call.environment(&spec.fetch_environment).environment(auto_init.as_slice())
}

/// Whether Terragrunt gave up over a dependency that has no outputs, or not the one that is read.
pub fn may_lack_outputs(spec: &Spec, failure: &Failure) -> bool {
    let signs = ["but detected no outputs", "dependency."];
    failure.cause == Cause::Engine
        && !mocks::suspects(spec).is_empty()
        && signs.iter().any(|sign| failure.output.text.contains(sign))
}

/// The copy that the engine runs in. Terragrunt leaves a list there of the unit's files.
pub fn working_dir(unit: &Path) -> Option<PathBuf> {
    let mut pending = VecDeque::from([unit.join(CACHE)]);
    while let Some(dir) = pending.pop_front() {
        if dir.join(".terragrunt-module-manifest").is_file() {
            return Some(dir);
        }
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let dirs = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(dirs.map(|entry| entry.path()));
    }
    None
}
