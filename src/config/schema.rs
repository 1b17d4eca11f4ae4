//! The JSON Schemas in `config/`, and telling the kinds of file apart by their keys.

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::error::nearest;
use super::variables::FLAGS;
use super::{ConfigError, REPO_FILES, written, written_rules, yaml};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    RepoFile,
    Rules,
    /// The `--config` file.
    Settings,
}

impl FileKind {
    /// The kind that has most of the file's keys, or near misses of them. The name breaks a tie.
    pub fn of(name: &str, bytes: &[u8]) -> Result<Self, ConfigError> {
        let written: BTreeMap<String, IgnoredAny> = yaml::read(name, bytes)?.unwrap_or_default();
        let fit = |kind: &Self| {
            let keys = kind.keys();
            let keys = Vec::from_iter(keys.iter().map(String::as_str));
            let exact = written.keys().filter(|key| keys.contains(&key.as_str())).count();
            let near = written.keys().filter(|key| nearest(key, &keys).is_some()).count();
            let is_named = REPO_FILES.iter().any(|usual| name.ends_with(usual));
            (exact + near, is_named && *kind == Self::RepoFile)
        };
        let kinds = [Self::Settings, Self::RepoFile, Self::Rules];
        Ok(kinds.into_iter().max_by_key(fit).unwrap_or(Self::RepoFile))
    }

    fn keys(self) -> Vec<String> {
        let schema = match self {
            Self::RepoFile => schema::<written::RepoFile>(),
            Self::Rules => schema::<written_rules::Rules>(),
            Self::Settings => return FLAGS.clone(),
        };
        schema["properties"].as_object().into_iter().flat_map(|it| it.keys().cloned()).collect()
    }
}

/// In the draft that editors know best.
fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(take_any_scalar));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Text need not be quoted, even where it looks like a number or a switch.
fn take_any_scalar(schema: &mut Schema) {
    let is_choice = schema.get("enum").or(schema.get("const")).is_some();
    let widened = match schema.get("type").filter(|_| !is_choice) {
        Some(kind) if *kind == json!("string") => json!(["string", "number", "boolean"]),
        Some(kind) if *kind == json!(["string", "null"]) => {
            json!(["string", "number", "boolean", "null"])
        }
        _ => return,
    };
    schema.insert("type".into(), widened);
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use super::*;

    #[test]
    fn the_schemas_are_those_of_the_types() {
        for (name, schema) in [
            ("mangrove", schema::<written::RepoFile>()),
            ("repos", schema::<written_rules::Rules>()),
        ] {
            let file = format!("{}/config/{name}.schema.json", env!("CARGO_MANIFEST_DIR"));
            let text = format!("{schema:#}\n");
            if env::var_os("UPDATE_SCHEMAS").is_some() {
                fs::write(&file, &text).unwrap();
            }
            assert!(
                fs::read_to_string(&file).is_ok_and(|stored| stored == text),
                "{file} is stale; run `UPDATE_SCHEMAS=1 scripts/test the_schemas`"
            );
        }
    }
}
