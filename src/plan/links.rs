//! Finds the resource that an attribute of another one points at.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::configuration::without_keys;
use super::{Action, Block, Plan, Resource, Side};

pub struct Links<'a> {
    plan: &'a Plan,
    by_name: BTreeMap<(Side, &'a str, String), Vec<&'a Resource>>,
    by_kind: BTreeMap<&'a str, Vec<&'a Resource>>,
}

/// What others call an object by. These are only compared, so they may be sensitive.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    id: Value,
    arn: Value,
    name: Value,
    identifier: Value,
}

impl<'a> Links<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let mut links = Self { plan, by_name: BTreeMap::new(), by_kind: BTreeMap::new() };
        for resource in plan.resources().filter(|resource| resource.deposed.is_none()) {
            let kind = resource.kind.as_str();
            links.by_kind.entry(kind).or_default().push(resource);
            for side in [Side::Before, Side::After] {
                let names = resource.raw(side).and_then(|raw| serde_json::from_str(raw.get()).ok());
                let Names { id, arn, name, identifier } = names.unwrap_or_default();
                for name in [id, arn, name, identifier].iter().filter_map(plain_name) {
                    links.by_name.entry((side, kind, name)).or_default().push(resource);
                }
            }
        }
        links
    }

    /// The objects of a type that go by this id or name.
    pub fn named(&self, side: Side, kind: &'a str, name: &Value) -> Vec<&'a Resource> {
        let found = plain_name(name).and_then(|name| self.by_name.get(&(side, kind, name)));
        found.cloned().unwrap_or_default()
    }

    /// The objects of a type that one of the block's attributes may mean: by its value, or else by
    /// what its expression refers to.
    pub fn targets(
        &self,
        from: &Resource,
        side: Side,
        block: &Block,
        attributes: &[&str],
        kind: &'a str,
    ) -> Vec<&'a Resource> {
        let values = || attributes.iter().filter_map(|name| block.get(name).ok());
        let mut named = values().map(|value| self.named(side, kind, value));
        if let Some(found) = named.find(|found| !found.is_empty()) {
            return found;
        }

        let configuration = &self.plan.0.configuration;
        let written = |name: &&str| configuration.references_at(from, &block.label(name));
        let written: Vec<String> = attributes.iter().flat_map(written).collect();
        let reached = configuration.follow(from, &written);
        let all = self.by_kind.get(kind).into_iter().flatten().copied();
        let all = all.filter(|it| it.raw(side).is_some());
        let mut found: Vec<_> =
            all.clone().filter(|it| reached.contains(&without_keys(&it.address))).collect();

        // A plan shows neither locals nor dynamic blocks, but an unknown id is that of a new object.
        let is_awaited =
            attributes.iter().any(|name| block.is_unknown(name)) && values().all(Value::is_null);
        let is_traced = reached.iter().any(|it| it.split('.').any(|part| part == kind));
        if is_awaited && !is_traced {
            let is_new = |it: &Resource| !matches!(it.action(), Action::Keep | Action::Update);
            found.extend(all.filter(|it| it.module_address == from.module_address && is_new(it)));
        }

        let nearest = found.iter().map(|it| shared_path(it, from)).max();
        found.retain(|it| Some(shared_path(it, from)) == nearest);
        prefer(&mut found, |it| written.iter().any(|text| it.address.ends_with(text)));
        if written.iter().any(|text| matches!(text.as_str(), "count.index" | "each.key")) {
            prefer(&mut found, |it| key(it) == key(from));
        }
        found
    }
}

fn prefer(found: &mut Vec<&Resource>, is_better: impl Fn(&Resource) -> bool) {
    if found.iter().any(|it| is_better(it)) {
        found.retain(|it| is_better(it));
    }
}

/// How far two resources are in the same instances of the same modules.
fn shared_path(a: &Resource, b: &Resource) -> usize {
    let steps = a.module_address.split('.').zip(b.module_address.split('.'));
    steps.take_while(|(a, b)| a == b).count()
}

fn key(resource: &Resource) -> Option<&str> {
    Some(resource.address.strip_prefix(&resource.module_address)?.split_once('[')?.1)
}

/// Hetzner's ids are text or numbers, Google's are often whole URLs, and Azure's have any case.
fn plain_name(value: &Value) -> Option<String> {
    match value {
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) if !text.is_empty() => {
            text.rsplit("projects/").next().map(str::to_lowercase)
        }
        _ => None,
    }
}
