//! The values in a plan that must not be shown, wherever else they turn up.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::PlanError;
use super::block::parsed;
use crate::redact::{self, MASK, Redactor};

type Raw = Option<Box<RawValue>>;

/// Read apart from [`super::Plan`], because the plan of a run that failed has secrets too.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    variables: BTreeMap<String, Named>,
    configuration: Configuration,
    resource_changes: Vec<Changed>,
    resource_drift: Vec<Changed>,
    output_changes: BTreeMap<String, Change>,
    prior_state: State,
}

/// A variable or an output.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    value: Raw,
    sensitive: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    root_module: Declarations,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Declarations {
    variables: BTreeMap<String, Named>,
}

#[derive(Deserialize)]
struct Changed {
    change: Change,
}

#[derive(Deserialize)]
struct Change {
    before: Raw,
    after: Raw,
    before_sensitive: Raw,
    after_sensitive: Raw,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    values: StateValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateValues {
    outputs: BTreeMap<String, Named>,
    root_module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    resources: Vec<Stored>,
    child_modules: Vec<Module>,
}

#[derive(Deserialize)]
struct Stored {
    values: Raw,
    sensitive_values: Raw,
}

/// What the plan marks sensitive, what looks like a credential though it is not marked, and the old
/// value of whatever becomes a secret that `known` masks.
pub fn secrets(reader: impl Read, known: &Redactor) -> Result<BTreeSet<String>, PlanError> {
    let plan: Document = serde_json::from_reader(BufReader::new(reader))?;
    let mut found = Found::default();
    for (name, variable) in &plan.variables {
        let declared = plan.configuration.root_module.variables.get(name);
        found.walk(name, &parsed(&variable.value), &declared.is_some_and(|it| it.sensitive).into());
    }
    let resources = plan.resource_changes.iter().chain(&plan.resource_drift);
    let outputs = plan.output_changes.iter().map(|(name, change)| (name.as_str(), change));
    for (name, change) in resources.map(|resource| ("", &resource.change)).chain(outputs) {
        let (before, after) = (parsed(&change.before), parsed(&change.after));
        found.walk(name, &before, &parsed(&change.before_sensitive));
        found.walk(name, &after, &parsed(&change.after_sensitive));
        found.superseded(&before, &after, known);
    }
    let state = &plan.prior_state.values;
    for (name, output) in &state.outputs {
        found.walk(name, &parsed(&output.value), &output.sensitive.into());
    }
    let mut modules = vec![&state.root_module];
    while let Some(module) = modules.pop() {
        for resource in &module.resources {
            found.walk("", &parsed(&resource.values), &parsed(&resource.sensitive_values));
        }
        modules.extend(&module.child_modules);
    }
    Ok(found.0)
}

#[derive(Default)]
struct Found(BTreeSet<String>);

impl Found {
    /// `marks` has the shape of `value`, with `true` for each sensitive part.
    fn walk(&mut self, name: &str, value: &Value, marks: &Value) {
        match value {
            Value::String(text) => self.text(name, text, marks == true),
            Value::Number(number) if marks == true => _ = self.0.insert(number.to_string()),
            _ if marks == true => self.inside_sensitive(name, value),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, item)| self.walk(name, item, &marks[at]));
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    // Lists of settings are written `{name = "DB_PASSWORD", value = "…"}`.
                    let label = value["name"].as_str().filter(|_| key == "value");
                    self.walk(label.unwrap_or(key), field, &marks[key]);
                }
            }
            _ => {}
        }
    }

    fn text(&mut self, name: &str, text: &str, is_marked: bool) {
        let is_secret = is_marked || redact::is_named_secret(name, text);
        if is_secret {
            self.0.insert(text.into());
        }
        self.0.extend(redact::credentials(text).into_iter().map(|(_, span)| text[span].into()));
        // An engine shows JSON in a string field by field.
        if text.starts_with(['{', '['])
            && let Ok(inner) = serde_json::from_str(text)
        {
            self.walk(name, &inner, &is_secret.into());
        }
    }

    /// An object is often sensitive as a whole for the sake of one field. Masking its region or its
    /// user's name all over the plan would leave that unreadable.
    fn inside_sensitive(&mut self, name: &str, value: &Value) {
        const DESCRIPTIVE: [&str; 15] = [
            "database",
            "engine",
            "env",
            "environment",
            "host",
            "kind",
            "mode",
            "name",
            "namespace",
            "port",
            "region",
            "type",
            "user",
            "username",
            "zone",
        ];
        let last_word = name.rsplit(['_', '-']).next().unwrap_or(name).to_ascii_lowercase();
        let describes = DESCRIPTIVE.contains(&last_word.as_str());
        match value {
            Value::String(text) => self.text(name, text, !describes || text.len() >= 16),
            Value::Number(number) if !describes => _ = self.0.insert(number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.inside_sensitive(name, item)),
            Value::Object(fields) => {
                fields.iter().for_each(|(key, field)| self.inside_sensitive(key, field));
            }
            _ => {}
        }
    }

    fn superseded(&mut self, before: &Value, after: &Value, known: &Redactor) {
        match (before, after) {
            (Value::String(old), Value::String(new)) if old != new && known.redact(new) == MASK => {
                self.0.insert(old.clone());
            }
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                old.iter().zip(new).for_each(|(old, new)| self.superseded(old, new, known));
            }
            (Value::Object(old), Value::Object(_)) => {
                old.iter().for_each(|(key, old)| self.superseded(old, &after[key], known));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_found_in_every_part_of_a_plan_and_plain_values_are_left() {
        let plan = json!({
            "errored": true,
            "variables": {
                "marked": {"value": "s-variable"},
                "db": {"value": {"region": "us-east-1", "user": "postgres", "pw": "s-field", "on": true}},
                "plain": {"value": "plain-variable"},
            },
            "configuration": {"root_module": {"variables": {
                "marked": {"sensitive": true}, "db": {"sensitive": true}, "plain": {},
            }}},
            "resource_changes": [{"change": {
                "before": {"list": ["plain", "s-before"], "admin_password": "s-named", "in": "s-rotated"},
                "before_sensitive": {"list": [false, true]},
                "after": {
                    "pin": 123456,
                    "in": "already-known",
                    "secret_name": "plain-name",
                    "tasks": r#"[{"name": "API_TOKEN", "value": "s-in-json"}]"#,
                    "url": "amqp://app:s-in-url@queue",
                },
                "after_sensitive": {"pin": true},
            }}],
            "resource_drift": [{"change": {"before": {"a": "s-drift"}, "before_sensitive": {"a": true}}}],
            "output_changes": {"o": {"after": "s-output", "after_sensitive": true}},
            "prior_state": {"values": {
                "outputs": {"o": {"value": "s-old-output", "sensitive": true}},
                "root_module": {"child_modules": [{"resources": [
                    {"values": {"a": "s-state", "b": "plain"}, "sensitive_values": {"a": true}},
                ]}]},
            }},
        });
        let found = secrets(plan.to_string().as_bytes(), &Redactor::of(["already-known"])).unwrap();
        assert_eq!(
            Vec::from_iter(found).join(" "),
            "123456 s-before s-drift s-field s-in-json s-in-url s-named s-old-output s-output \
             s-rotated s-state s-variable"
        );
    }
}
