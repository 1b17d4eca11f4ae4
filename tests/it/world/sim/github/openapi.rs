//! Holds requests and answers to GitHub's own API description, where a copy of it is at hand.
//!
//! That is OpenAPI 3.0, whose schemas are not quite JSON Schema, and it uses few keywords.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::Value;

use crate::world::sim::wire::{Answer, Request};

static DESCRIPTION: LazyLock<Option<Value>> = LazyLock::new(|| {
    let file = "../shared/data/webhooks/github/openapi-subset.json";
    let Ok(bytes) = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)) else {
        eprintln!("skipping the OpenAPI checks: there is no {file}");
        return None;
    };
    Some(serde_json::from_slice(&bytes).unwrap())
});

/// Routes of GitHub's that the copy leaves out.
const UNDESCRIBED: [&str; 3] = ["/user/repos", "/app/installations", "/installation/repositories"];

pub fn check(request: &Request, answer: &Answer) -> Vec<String> {
    let (Some(description), Some(path)) = (&*DESCRIPTION, request.path.strip_prefix("/api/v3"))
    else {
        return Vec::new();
    };
    let faults = Description(description).exchange(path, request, answer);
    faults.into_iter().map(|fault| format!("OpenAPI: {}: {fault}", request.line())).collect()
}

struct Description(&'static Value);

impl Description {
    fn exchange(&self, path: &str, request: &Request, answer: &Answer) -> Vec<String> {
        let method = request.method.to_lowercase();
        let mut paths = self.0["paths"].as_object().unwrap().iter();
        let found =
            paths.find_map(|(template, item)| item.get(&method).filter(|_| fits(template, path)));
        let Some(operation) = found else {
            let is_unknown = !UNDESCRIBED.contains(&path);
            return Vec::from_iter(is_unknown.then(|| "there is no such operation".into()));
        };

        let mut faults = Vec::new();
        for (name, text) in &request.query {
            let mut parameters = items(&operation["parameters"]).map(|it| self.resolve(it));
            match parameters.find(|it| it["in"] == "query" && it["name"] == *name) {
                Some(parameter) => {
                    let value =
                        text.parse::<i64>().map_or_else(|_| text.as_str().into(), Value::from);
                    faults.extend(self.faults(&parameter["schema"], &value, name));
                }
                None => faults.push(format!("there is no parameter {name}")),
            }
        }
        let schema = |holder: &'static Value| {
            self.resolve(&self.resolve(holder)["content"]["application/json"]["schema"])
        };
        if !request.body.is_empty() || operation["requestBody"]["required"] == true {
            let (schema, body) = (schema(&operation["requestBody"]), request.json());
            faults.extend(self.faults(schema, &body, "request"));
            let unknown =
                fields(&body).filter(|(name, _)| schema["properties"].get(name).is_none());
            faults.extend(unknown.map(|(name, _)| format!("request.{name} is not described")));
        }
        // The description lists only some of an operation's errors.
        match operation["responses"].get(answer.status.to_string()) {
            Some(response) => faults.extend(self.faults(schema(response), &answer.body, "answer")),
            None if answer.status < 400 => faults.push(format!("{} is no answer", answer.status)),
            None => {}
        }
        faults
    }

    fn resolve(&self, value: &'static Value) -> &'static Value {
        match value["$ref"].as_str() {
            Some(reference) => self.resolve(self.0.pointer(&reference[1..]).unwrap()),
            None => value,
        }
    }

    fn faults(&self, schema: &'static Value, value: &Value, at: &str) -> Vec<String> {
        let schema = self.resolve(schema);
        if value.is_null() && schema["nullable"] == true {
            return Vec::new();
        }
        let mut faults = Vec::new();
        if !has_type(schema, value) {
            faults.push(format!("{at} is {value}, not {} {}", schema["type"], schema["format"]));
        }
        if schema["enum"].as_array().is_some_and(|choices| !choices.contains(value)) {
            faults.push(format!("{at} is {value}, not one of {}", schema["enum"]));
        }
        for keyword in ["oneOf", "anyOf"] {
            let fitting =
                items(&schema[keyword]).filter(|it| self.faults(it, value, at).is_empty());
            let allowed = if keyword == "oneOf" { 1..=1 } else { 1..=usize::MAX };
            if schema[keyword].is_array() && !allowed.contains(&fitting.count()) {
                faults.push(format!("{at} breaks its {keyword}"));
            }
        }
        faults.extend(items(&schema["allOf"]).flat_map(|part| self.faults(part, value, at)));
        let required = items(&schema["required"]).filter_map(Value::as_str);
        let missing = required.filter(|name| value.get(name).is_none());
        faults.extend(missing.map(|name| format!("{at}.{name} is missing")));
        for (name, field) in fields(value) {
            match schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]) {
                Value::Bool(false) => faults.push(format!("{at}.{name} is not allowed")),
                schema => faults.extend(self.faults(schema, field, &format!("{at}.{name}"))),
            }
        }
        faults.extend(
            items(value).flat_map(|it| self.faults(&schema["items"], it, &format!("{at}[]"))),
        );
        faults
    }
}

fn has_type(schema: &Value, value: &Value) -> bool {
    match schema["type"].as_str() {
        Some("object") => value.is_object(),
        Some("array") => value.is_array(),
        Some("boolean") => value.is_boolean(),
        Some("integer") => value.is_i64(),
        Some("number") => value.is_number(),
        Some("string") => value.as_str().is_some_and(|text| match schema["format"].as_str() {
            Some("date-time") => text.parse::<jiff::Timestamp>().is_ok(),
            Some("uri") => text.parse::<url::Url>().is_ok(),
            _ => true,
        }),
        _ => true,
    }
}

/// A branch or a ref at the end of a path may have slashes.
fn fits(template: &str, path: &str) -> bool {
    let open_ended = template.ends_with("{branch}") || template.ends_with("{ref}");
    let template: Vec<_> = template.split('/').collect();
    let path: Vec<_> =
        path.splitn(if open_ended { template.len() } else { usize::MAX }, '/').collect();
    template.len() == path.len()
        && template.iter().zip(path).all(|(want, got)| want.starts_with('{') || *want == got)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
