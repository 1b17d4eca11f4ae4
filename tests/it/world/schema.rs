//! Holds a value to a schema: the few keywords that GitHub's OpenAPI and our JSON Schemas use.

use serde_json::Value;

/// The document that references point into.
pub struct Description(pub &'static Value);

impl Description {
    pub fn resolve(&self, value: &'static Value) -> &'static Value {
        match value["$ref"].as_str() {
            Some(reference) => self.resolve(self.0.pointer(&reference[1..]).unwrap()),
            None => value,
        }
    }

    pub fn faults(&self, schema: &'static Value, value: &Value, at: &str) -> Vec<String> {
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
        if schema.get("const").is_some_and(|only| only != value) {
            faults.push(format!("{at} is {value}, not {}", schema["const"]));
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
    let is = |kind: &Value| match kind.as_str() {
        Some("null") => value.is_null(),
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
    };
    schema["type"].as_array().map_or_else(|| is(&schema["type"]), |kinds| kinds.iter().any(is))
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
