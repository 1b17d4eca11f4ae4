//! What a plan uses before and after, with no prices.

use serde::{Deserialize, Serialize};

use super::catalog::{self, Cloud, Entry};
use super::item::Item;
use super::object::{Declared, Gap, Object, id};
use crate::plan::{Action, Plan, Resource, Values};
use crate::redact::Redactor;

/// Safe to store: it holds addresses, SKUs, regions and quantities, and nothing sensitive.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub(super) lines: Vec<Line>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Line {
    pub address: String,
    pub changed: bool,
    pub usage: Usage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Usage {
    Known { cloud: String, before: Bill, after: Bill },
    Unknown { reason: String },
}

/// Has no items when the object does not exist.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub(super) struct Bill {
    pub region: Option<String>,
    pub items: Vec<Item>,
}

impl Inventory {
    pub fn of(plan: &Plan) -> Self {
        let declared = declared(plan);
        let line = |resource: &Resource| {
            let changed = resource.action() != Action::Keep;
            let usage = usage(plan, resource, &declared).unwrap_or_else(|gap| {
                changed.then(|| Usage::Unknown { reason: gap.to_string() })
            })?;
            Some(Line { address: resource.address.clone(), changed, usage })
        };
        Self { lines: plan.resources().filter_map(line).collect() }
    }

    /// A secret can reach an attribute that is not marked, and a missing price names what it is for.
    pub fn redact(&mut self, redactor: &Redactor) {
        for line in &mut self.lines {
            line.address = redactor.redact_address(&line.address);
            let Usage::Known { before, after, .. } = &mut line.usage else { continue };
            // Not the region: a provider takes only real ones, and one is often in a parameter too.
            for item in before.items.iter_mut().chain(&mut after.items) {
                (item.sku, item.variant) =
                    (redactor.redact(&item.sku), redactor.redact(&item.variant));
            }
        }
    }
}

fn declared(plan: &Plan) -> Declared<'_> {
    let known_id = |resource| id(plan.before(resource).top().get("id").ok()?);
    plan.resources()
        .filter(|resource| catalog::find(&resource.kind).is_some())
        .filter_map(|resource| Some((resource.kind.as_str(), known_id(resource)?)))
        .collect()
}

/// `None` when the resource has no bearing on the cost.
fn usage(plan: &Plan, resource: &Resource, declared: &Declared) -> Result<Option<Usage>, Gap> {
    // A forgotten object is still billed, so it must not show as a saving.
    if resource.action() == Action::Forget || catalog::is_free(resource) {
        return Ok(None);
    }
    let (cloud, entry) =
        catalog::find(&resource.kind).ok_or(Gap::Excluded("resources of this type"))?;
    let bill = |values: Values| {
        Bill::of(cloud, entry, &Object { block: values.top(), resource, plan, declared })
    };
    let before = match resource.action() {
        Action::Create | Action::ForgetAndCreate => Bill::default(),
        _ => bill(plan.before(resource))?,
    };
    let after = match resource.action() {
        Action::Delete => Bill::default(),
        _ => bill(plan.after(resource))?,
    };
    let is_free = before.items.is_empty() && after.items.is_empty();
    Ok((!is_free).then(|| Usage::Known { cloud: cloud.name.into(), before, after }))
}

impl Bill {
    fn of(cloud: &Cloud, entry: Entry, object: &Object) -> Result<Self, Gap> {
        let mut items = entry(object)?;
        items.retain(|item| !item.quantity.is_zero());
        Ok(Self { region: (cloud.region)(object)?, items })
    }
}
