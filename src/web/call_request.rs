//! The body of `/api/plan` and `/api/apply`, as Atlantis's callers write it.

use serde::Deserialize;
use serde_json::Value;

use crate::flow::RunRequest;
use crate::model::MrNumber;
use crate::store::Selector;

// An unknown key is refused: a misspelt `Workspace` would otherwise mean the default one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    repository: Option<String>,
    r#ref: Option<String>,
    r#type: Option<String>,
    pr: Option<i64>,
    #[serde(alias = "basebranch")]
    base_branch: Option<String>,
    projects: Option<Vec<String>>,
    paths: Option<Vec<Path>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Path {
    directory: Option<String>,
    workspace: Option<String>,
    #[serde(alias = "projectname")]
    project_name: Option<String>,
}

pub fn parse(body: &[u8]) -> Result<RunRequest, String> {
    let body: Body = serde_json::from_slice(body)
        .and_then(|json| serde_json::from_value(with_lower_keys(json)))
        .map_err(|error| format!("The request cannot be read: {error}."))?;
    let required = |text, key| given(text).ok_or(format!("`{key}` is missing."));
    let repository = required(body.repository, "Repository")?;
    let is_name = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.chars().all(|c| c.is_alphanumeric() || "-_.+".contains(c))
    };
    if !repository.contains('/') || !repository.split('/').all(is_name) {
        return Err("Write `Repository` as `owner/name`.".into());
    }
    let names = body.projects.into_iter().flatten().map(|name| Ok(Selector::Name(name)));
    let places = body.paths.into_iter().flatten().map(Path::selector);
    let roots = names.chain(places).collect::<Result<Vec<_>, _>>()?;
    if roots.is_empty() {
        return Err(
            "Name the roots in `Projects` or `Paths`. A call never means all of them.".into()
        );
    }
    Ok(RunRequest {
        forge: required(body.r#type, "Type")?,
        reference: required(body.r#ref, "Ref")?,
        merge_request: body.pr.filter(|number| *number > 0).map(|it| MrNumber(it.cast_unsigned())),
        base_branch: given(body.base_branch),
        repository,
        roots,
    })
}

impl Path {
    fn selector(self) -> Result<Selector, String> {
        if let Some(name) = given(self.project_name) {
            return Ok(Selector::Name(name));
        }
        let invalid = |why| format!("`Paths` is wrong: {why}.");
        Ok(Selector::Place {
            dir: given(self.directory).as_deref().unwrap_or(".").parse().map_err(invalid)?,
            workspace: given(self.workspace).map(|it| it.parse()).transpose().map_err(invalid)?,
        })
    }
}

/// Go's clients write an empty text for none.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn with_lower_keys(json: Value) -> Value {
    match json {
        Value::Object(map) => map
            .into_iter()
            .map(|(key, value)| (key.to_lowercase(), with_lower_keys(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(with_lower_keys).collect(),
        scalar => scalar,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_have_any_case_and_empty_values_mean_none() {
        let body = json!({
            "REPOSITORY": "acme/sub/infra", "ref": "Main", "Type": "Gitlab", "PR": 0,
            "base_branch": "", "Projects": ["One"],
            "paths": [
                {"Directory": "./envs/prod/", "Workspace": "blue"},
                {"directory": "", "workspace": "", "project_name": null},
                {"Directory": "x", "Project_Name": "Two"},
            ],
        });
        let place = |dir: &str, workspace| Selector::Place { dir: dir.parse().unwrap(), workspace };
        let expected = RunRequest {
            forge: "Gitlab".into(),
            repository: "acme/sub/infra".into(),
            reference: "Main".into(),
            merge_request: None,
            base_branch: None,
            roots: vec![
                Selector::Name("One".into()),
                place("envs/prod", "blue".parse().ok()),
                place(".", None),
                Selector::Name("Two".into()),
            ],
        };
        assert_eq!(parse(body.to_string().as_bytes()), Ok(expected));
    }

    #[test]
    fn a_mistake_is_named_and_never_widens_the_call() {
        for (key, value, complaint) in [
            ("Ref", json!(""), "`Ref` is missing"),
            ("Type", json!(null), "`Type` is missing"),
            ("Repository", json!("acme/../other/infra"), "`owner/name`"),
            ("Repository", json!("acme/infra?x"), "`owner/name`"),
            ("Repository", json!("infra"), "`owner/name`"),
            ("PR", json!("7"), "invalid type"),
            ("Paths", json!([]), "never means all"),
            ("Paths", json!([{"Directory": "../up"}]), "`Paths` is wrong"),
            ("Paths", json!([{"Workspace": "-flag"}]), "not a workspace name"),
            ("Paths", json!([{"Workspce": "prod"}]), "unknown field `workspce`"),
        ] {
            let mut body = json!({"Repository": "a/b", "Ref": "main", "Type": "x", "Paths": [{}]});
            body[key] = value;
            let error = parse(body.to_string().as_bytes()).unwrap_err();
            assert!(error.contains(complaint), "{body}: {error}");
        }
    }
}
