//! The `--config` file: flag names and their values.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::error::{ConfigError, Place, nearest};
use super::written::Text;
use super::yaml;

pub struct FileSetting {
    pub flag: String,
    /// As they would follow the flag on a command line. What holds a map is one value, as JSON.
    pub values: Vec<String>,
    /// The file and the line.
    pub place: String,
}

/// `flags` are the keys that it may have.
pub fn read_settings_file(
    name: &str,
    bytes: &[u8],
    flags: &[&str],
) -> Result<Vec<FileSetting>, ConfigError> {
    let Some(Pairs(pairs)) = yaml::read(name, bytes)? else { return Ok(Vec::new()) };
    let source = yaml::decode(bytes).unwrap_or_default();
    let setting = |(key, value): (Text, Spanned<Value>)| {
        let (place, flag) = (Place::of(name, &key), key.value);
        if !flags.contains(&flag.as_str()) {
            let fix = match nearest(&flag.trim_start_matches('-').replace('_', "-"), flags) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "`mangrove server --help` lists them".to_owned(),
            };
            return Err(place.error(format!("`{flag}` is not a flag; {fix}")));
        }
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let mut values = match &value.value {
            Value::Null => Vec::new(),
            // The version 1.10 is not 1.1, and the mode `off` is not `false`.
            Value::Number(_) | Value::Bool(_) => vec![as_written(&source, &value)],
            Value::Array(list) if !list.iter().any(Value::is_object) => {
                list.iter().map(text).collect()
            }
            value => vec![text(value)],
        };
        values.retain(|value| !value.is_empty());
        Ok(FileSetting { place: place.to_string(), flag, values })
    };
    pairs.into_iter().map(setting).collect()
}

fn as_written(source: &str, scalar: &Spanned<Value>) -> String {
    let span = scalar.defined.span();
    let count = |characters: u64| usize::try_from(characters).unwrap_or(usize::MAX);
    source.chars().skip(count(span.offset())).take(count(span.len())).collect()
}

/// A map whose keys know their lines.
struct Pairs(Vec<(Text, Spanned<Value>)>);

impl<'de> Deserialize<'de> for Pairs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Pairs {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`key: value` pairs")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(pair) = map.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<String>, String> {
        match read_settings_file("s.yaml", text.as_bytes(), &["data-dir", "port"]) {
            Ok(mut settings) => Ok(settings.pop().unwrap().values),
            Err(error) => Err(error.to_string()),
        }
    }

    #[test]
    fn a_value_means_what_it_would_on_the_command_line() {
        for (value, expected) in [
            ("1.10", &["1.10"][..]),
            ("0123 # a comment", &["0123"]),
            ("off", &["off"]),
            ("2024-01-01", &["2024-01-01"]),
            ("*version", &["1.50"]),
            ("'a b'", &["a b"]),
            ("[a, 1]", &["a", "1"]),
            ("[{b: c}]", &[r#"[{"b":"c"}]"#]),
            ("''", &[]),
            ("", &[]),
        ] {
            let text = format!("\u{feff}# café\r\nport: &version 1.50\r\ndata-dir: {value}");
            assert_eq!(read(&text).unwrap(), expected, "{value}");
        }
    }

    #[test]
    fn a_wrong_key_gets_its_line_and_its_fix() {
        for key in ["data_dir", "DATA_DIR", "--data-dir", "dat-dir"] {
            let error = read(&format!("port: 1\n{key}:\n  - a")).unwrap_err();
            assert_eq!(error, format!("s.yaml:2: `{key}` is not a flag; did you mean `data-dir`?"));
        }
    }
}
