//! Finds out whether Terragrunt gives a unit mock outputs. It does not say so when it merges them
//! with real ones, so the real ones are asked for and compared.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::call::Call;
use super::session::{Result, Session};
use super::{Spec, terragrunt};
use crate::model::RepoPath;
use crate::roots::Outputs;

/// What `terragrunt render` prints.
#[derive(Deserialize)]
struct Rendered {
    dependency: Option<BTreeMap<String, Dependency>>,
    #[serde(default)]
    inputs: Value,
}

#[derive(Deserialize)]
struct Dependency {
    config_path: String,
    enabled: Option<bool>,
    /// `skip_outputs`
    skip: Option<bool>,
    mock_outputs: Option<BTreeMap<String, Value>>,
    mock_outputs_merge_strategy_with_state: Option<String>,
    mock_outputs_merge_with_state: Option<bool>,
}

/// The units whose outputs Terragrunt may read. An opaque unit stands in for those that it hides.
pub fn suspects(spec: &Spec) -> Vec<RepoPath> {
    let root = &spec.task.root;
    match spec.unit().map(|unit| &unit.dependencies[..]) {
        None => Vec::new(),
        Some([]) => {
            Vec::from_iter(spec.unit().filter(|unit| unit.is_opaque).map(|_| root.id.dir.clone()))
        }
        Some(known) => known.iter().map(|(dir, _)| dir.clone()).collect(),
    }
}

/// The dependencies whose mocks a plan would take now. One that cannot be checked counts.
pub async fn in_use(session: &mut Session<'_>) -> Result<Vec<RepoPath>> {
    let spec = session.spec;
    let Some(unit) = spec.unit().filter(|_| !suspects(spec).is_empty()) else {
        return Ok(Vec::new());
    };
    let own = &spec.task.root.id.dir;
    let mut mocked = BTreeSet::new();
    for file in unit.dependent_files.iter().map(Some).chain([None]) {
        let from = file.and_then(RepoPath::parent).unwrap_or_else(|| own.clone());
        let config = file.map(|file| spec.work.root_dir(file));
        let Some(rendered) = render(session, config.as_deref()).await? else {
            return Ok(suspects(spec));
        };
        for dependency in rendered.dependency.unwrap_or_default().into_values() {
            let path = spec.work.root_dir(&from).join(&dependency.config_path);
            let dir = directory(spec, &path).unwrap_or_else(|| from.clone());
            let read = unit.dependencies.iter().find(|(known, _)| *known == dir);
            let read = read.map_or(&Outputs::Any, |(_, outputs)| outputs);
            if dependency.mock_outputs.is_some()
                && *read != Outputs::Named(BTreeSet::new())
                && dependency.fills_in(read, &real_outputs(session, &path).await?)
            {
                mocked.insert(dir);
            }
        }
    }
    Ok(Vec::from_iter(mocked))
}

impl Dependency {
    fn fills_in(&self, read: &Outputs, real: &Value) -> bool {
        let is_unread = self.skip == Some(true) || self.enabled == Some(false);
        if is_unread || real.as_object().is_none_or(|real| real.is_empty()) {
            return true;
        }
        let is_deep = match self.mock_outputs_merge_strategy_with_state.as_deref() {
            Some("no_merge") => return false,
            None if self.mock_outputs_merge_with_state != Some(true) => return false,
            None | Some("shallow") => false,
            Some(_) => true,
        };
        let is_read = |name: &String| match read {
            Outputs::Named(names) => names.contains(name),
            Outputs::Any => true,
        };
        let mut mocks = self.mock_outputs.iter().flatten().filter(|(name, _)| is_read(name));
        mocks.any(|(name, mock)| real.get(name).is_none_or(|real| is_deep && adds_to(real, mock)))
    }
}

/// Whether a deep merge takes anything from the mock.
fn adds_to(real: &Value, mock: &Value) -> bool {
    match (real, mock) {
        (Value::Object(real), Value::Object(mock)) => {
            mock.iter().any(|(key, mock)| real.get(key).is_none_or(|real| adds_to(real, mock)))
        }
        (Value::Null, mock) => !mock.is_null(),
        _ => false,
    }
}

/// Reads them as a unit without mocks would. Null when there are none.
async fn real_outputs(session: &mut Session<'_>, dependency: &Path) -> Result<Value> {
    let parent = session.spec.work.temp_dir();
    let dir = session.check(fs::create_dir_all(&parent).and_then(|()| TempDir::new_in(parent)))?;
    let probe = dir.path().join("terragrunt.hcl.json");
    let config = json!({
        "dependency": { "it": { "config_path": dependency, "mock_outputs": {} } },
        "inputs": { "outputs": "${dependency.it.outputs}" },
    });
    session.check(fs::write(&probe, config.to_string()))?;
    let rendered = render(session, Some(&probe)).await?;
    Ok(rendered.and_then(|it| it.inputs.get("outputs").cloned()).unwrap_or_default())
}

async fn render(session: &mut Session<'_>, config: Option<&Path>) -> Result<Option<Rendered>> {
    let path = session.dir.private("render");
    // Were the two apart, Terragrunt would put its copies of other units into this unit's cache.
    let places = [("config", config), ("working-dir", config.and_then(Path::parent))];
    let config =
        places.into_iter().filter_map(|(flag, path)| Some(format!("--{flag}={}", path?.display())));
    let call = Call::terragrunt(["render", "--json"]).args(config).stdout(path.clone());
    let finished = session.run(terragrunt::fetching(call, session.spec)).await?;
    // What `run_cmd` prints comes first.
    let printed = session.check(fs::read(path))?;
    let printed = String::from_utf8_lossy(&printed);
    let mut starts = printed.match_indices("{\"").map(|(at, _)| &printed[at..]);
    let rendered = starts.find_map(|json| serde_json::from_str(json).ok());
    Ok(rendered.filter(|_| finished.code == Some(0)))
}

fn directory(spec: &Spec, path: &Path) -> Option<RepoPath> {
    let path = path.canonicalize().ok()?;
    let dir = if path.is_dir() { &path } else { path.parent()? };
    dir.strip_prefix(spec.work.checkout().canonicalize().ok()?).ok()?.to_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mocks_count_when_they_stand_in_for_something_that_is_read() {
        let tags = Outputs::Named(["tags".to_owned()].into());
        for (strategy, read, real, expected) in [
            ("no_merge", &tags, json!(null), true),
            ("no_merge", &tags, json!({}), true),
            ("no_merge", &Outputs::Any, json!({"id": 1}), false),
            ("shallow", &tags, json!({"id": 1}), true),
            ("shallow", &tags, json!({"tags": {}}), false),
            ("shallow", &Outputs::Any, json!({"tags": {}}), true),
            ("deep_map_only", &tags, json!({"tags": {}}), true),
            ("deep_map_only", &tags, json!({"tags": {"a": "real"}}), false),
        ] {
            let dependency: Dependency = serde_json::from_value(json!({
                "config_path": "../a",
                "mock_outputs": {"id": "mock", "tags": {"a": "mock"}},
                "mock_outputs_merge_strategy_with_state": strategy,
            }))
            .unwrap();
            assert_eq!(dependency.fills_in(read, &real), expected, "{strategy} over {real}");
        }
    }
}
