//! What a plan uses before and after, with no prices.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::catalog::{self, Cloud, Entry};
use super::item::{Item, Usage};
use super::object::{Gap, Object, Scene};
use super::{Estimate, Unpriced};
use crate::config::{Meter, UsageConfig};
use crate::plan::{Action, Links, Plan, Resource, Side};
use crate::redact::Redactor;

/// Safe to store: it holds addresses, SKUs, regions and quantities, and nothing sensitive.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub(super) lines: Vec<Line>,
    /// Another engine's figures, which take the place of the lines.
    pub(super) quoted: Option<Box<Estimate>>,
}

/// What bears on the cost and is not in a plan.
pub struct Circumstances {
    pub aws_region: Option<String>,
    pub today: Date,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Line {
    pub address: String,
    pub kind: String,
    pub fate: Fate,
    pub demand: Demand,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Fate {
    Kept,
    Created,
    Changed,
    Deleted,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Demand {
    Known {
        cloud: String,
        before: Bill,
        after: Bill,
    },
    Unknown {
        reason: String,
    },
    /// The catalog lacks the type, which only a sheet's own row for it can price.
    Uncovered,
}

/// Has no items when the object does not exist.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub(super) struct Bill {
    pub region: Option<String>,
    pub is_region_assumed: bool,
    pub items: Vec<Item>,
}

impl Circumstances {
    pub fn of_this_process() -> Self {
        let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            aws_region: set("AWS_REGION").or_else(|| set("AWS_DEFAULT_REGION")),
            today: TimeZone::UTC.to_datetime(Timestamp::now()).date(),
        }
    }
}

impl Inventory {
    pub fn unknown(reason: String) -> Self {
        Self { lines: Vec::new(), quoted: Some(Estimate::failed(reason).into()) }
    }

    pub fn of(plan: &Plan, circumstances: &Circumstances) -> Self {
        let scene = Scene { plan, links: Links::of(plan), today: circumstances.today };
        let lines = plan.resources().filter_map(|it| Line::of(it, &scene, circumstances));
        Self { lines: lines.collect(), quoted: None }
    }

    /// A secret can reach an attribute that is not marked, and a missing price names what it is for.
    pub fn redact(&mut self, redactor: &Redactor) {
        for address in self.quoted.iter_mut().flat_map(|quoted| quoted.addresses()) {
            *address = redactor.redact_address(address);
        }
        for line in &mut self.lines {
            line.address = redactor.redact_address(&line.address);
            let Demand::Known { before, after, .. } = &mut line.demand else { continue };
            // Not the region: a provider takes only real ones, and one is often in a parameter too.
            for item in before.items.iter_mut().chain(&mut after.items) {
                (item.sku, item.variant) =
                    (redactor.redact(&item.sku), redactor.redact(&item.variant));
            }
        }
    }
}

impl Line {
    /// `None` when the resource has no bearing on the cost.
    fn of(resource: &Resource, scene: &Scene, circumstances: &Circumstances) -> Option<Self> {
        let fate = match resource.action() {
            _ if catalog::is_free(resource) => return None,
            // A forgotten object is still billed, so it must not show as a saving.
            Action::Forget => return None,
            Action::Keep => Fate::Kept,
            Action::Create | Action::ForgetAndCreate => Fate::Created,
            Action::Delete => Fate::Deleted,
            _ => Fate::Changed,
        };
        let (address, kind) = (resource.address.clone(), resource.kind.clone());
        let Some((cloud, entry)) = catalog::find(&kind) else {
            return Some(Self { address, kind, fate, demand: Demand::Uncovered });
        };
        let bill = |side, absent| {
            if fate == absent {
                return Ok(Bill::default());
            }
            scene.read(resource, side, |it| Bill::of(cloud, entry, it, circumstances))
        };
        let (before, after) = (bill(Side::Before, Fate::Created), bill(Side::After, Fate::Deleted));
        // What it inherits may change while the resource itself does not.
        let fate = if fate == Fate::Kept && before != after { Fate::Changed } else { fate };
        let demand = match (before, after) {
            (Ok(before), Ok(after)) if before.items.is_empty() && after.items.is_empty() => {
                return None;
            }
            (Ok(before), Ok(after)) => Demand::Known { cloud: cloud.name.into(), before, after },
            (_, Err(gap)) | (Err(gap), _) => Demand::Unknown { reason: gap.to_string() },
        };
        Some(Self { address, kind, fate, demand })
    }

    pub fn bills(&self) -> Vec<&Bill> {
        match &self.demand {
            Demand::Known { before, after, .. } => vec![before, after],
            _ => Vec::new(),
        }
    }

    pub fn usage(&self) -> impl Iterator<Item = Usage> {
        self.bills().into_iter().flat_map(|bill| &bill.items).filter_map(|item| item.usage)
    }

    pub fn has_meter(&self, meter: Meter) -> bool {
        self.usage().any(|usage| usage == Usage::Metered(meter))
    }

    pub fn unpriced(&self, reason: impl Into<String>) -> Unpriced {
        let is_deletion = self.fate == Fate::Deleted;
        Unpriced { address: self.address.clone(), reason: reason.into(), is_deletion }
    }
}

impl Bill {
    fn of(
        cloud: &Cloud,
        entry: Entry,
        object: &Object,
        circumstances: &Circumstances,
    ) -> Result<Self, Gap> {
        let mut items = entry(object)?;
        items.retain(|item| !item.quantity.is_zero() && !item.times.is_zero());
        if items.iter().all(|item| item.usage == Some(Usage::Unlisted)) {
            return Ok(Self { items, ..Self::default() });
        }
        let own = (cloud.region)(object)?;
        let assumed = (cloud.default_region)(circumstances).filter(|_| own.is_none());
        Ok(Self { is_region_assumed: assumed.is_some(), region: own.or(assumed), items })
    }

    /// The items whose quantity is known, from the plan or from `usage`.
    pub fn measured(&self, address: &str, usage: &UsageConfig) -> Vec<Item> {
        let measure = |item: &Item| {
            let quantity = match item.usage {
                None => item.quantity,
                Some(Usage::Unlisted) => return None,
                Some(Usage::Metered(meter)) => {
                    usage.quantity(address, meter)?.saturating_mul(item.quantity)
                }
            };
            (!quantity.is_zero()).then(|| item.clone().quantity(quantity))
        };
        self.items.iter().filter_map(measure).collect()
    }
}
