//! Reads the attributes of one side of a change, and never hands out a sensitive one.

use std::collections::BTreeSet;

use serde_json::Value;
use serde_json::value::RawValue;

use super::{Plan, Resource};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Before,
    After,
}

/// An object as it is before or after a change.
pub struct Values {
    known: Value,
    unknown: Value,
    sensitive: Value,
    dependent: BTreeSet<String>,
}

/// A whole object, or one of its nested blocks.
#[derive(Clone)]
pub struct Block<'a> {
    path: String,
    known: &'a Value,
    unknown: &'a Value,
    sensitive: &'a Value,
    dependent: &'a BTreeSet<String>,
}

/// Why an attribute cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Hidden {
    #[error("{0} is not known until apply")]
    Unknown(String),
    #[error("{0} is sensitive")]
    Sensitive(String),
}

impl Plan {
    pub fn values(&self, resource: &Resource, side: Side) -> Values {
        match side {
            Side::Before => self.before(resource),
            Side::After => self.after(resource),
        }
    }

    pub fn before(&self, resource: &Resource) -> Values {
        Values {
            known: parsed(&resource.change.before),
            unknown: Value::Null,
            sensitive: parsed(&resource.change.before_sensitive),
            dependent: BTreeSet::new(),
        }
    }

    pub fn after(&self, resource: &Resource) -> Values {
        Values {
            known: parsed(&resource.change.after),
            unknown: parsed(&resource.change.after_unknown),
            sensitive: parsed(&resource.change.after_sensitive),
            dependent: self.0.configuration.dependent_arguments(resource),
        }
    }
}

impl Values {
    pub fn top(&self) -> Block<'_> {
        let Self { known, unknown, sensitive, dependent } = self;
        Block { path: String::new(), known, unknown, sensitive, dependent }
    }
}

impl<'a> Block<'a> {
    /// Null when the attribute is unset, or left for the provider to choose.
    pub fn get(&self, name: &str) -> Result<&'a Value, Hidden> {
        if self.sensitive == true || self.sensitive[name] == true {
            return Err(Hidden::Sensitive(self.label(name)));
        }
        if self.unknown[name] == true && self.dependent.contains(&format!("{}.{name}", self.path)) {
            return Err(Hidden::Unknown(self.label(name)));
        }
        Ok(&self.known[name])
    }

    /// The first of a list of plain values, or null.
    pub fn first(&self, name: &str) -> Result<&'a Value, Hidden> {
        let first = self.block(name)?;
        match (first.sensitive == true, first.unknown == true) {
            (true, _) => Err(Hidden::Sensitive(self.label(name))),
            (_, true) => Err(Hidden::Unknown(self.label(name))),
            _ => Ok(first.known),
        }
    }

    pub fn is_unknown(&self, name: &str) -> bool {
        self.unknown[name] == true
    }

    pub fn blocks(&self, name: &str) -> Result<Vec<Self>, Hidden> {
        let blocks = self.get(name)?.as_array().map_or(0, Vec::len);
        Ok((0..blocks).map(|index| self.nested(name, index)).collect())
    }

    /// The first block of that name, or an empty one.
    pub fn block(&self, name: &str) -> Result<Self, Hidden> {
        self.get(name).map(|_| self.nested(name, 0))
    }

    /// An attribute's name with those of the blocks around it.
    pub fn label(&self, name: &str) -> String {
        format!("{}.{name}", self.path).trim_start_matches('.').into()
    }

    fn nested(&self, name: &str, index: usize) -> Self {
        Self {
            path: format!("{}.{name}", self.path),
            known: &self.known[name][index],
            unknown: &self.unknown[name][index],
            sensitive: &self.sensitive[name][index],
            dependent: self.dependent,
        }
    }
}

/// Null when absent. What nests too deep to parse is `true`, which as a mask hides everything.
pub(super) fn parsed(raw: &Option<Box<RawValue>>) -> Value {
    raw.as_ref().map_or(Value::Null, |raw| serde_json::from_str(raw.get()).unwrap_or(true.into()))
}
