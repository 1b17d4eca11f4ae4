//! What each resource type is billed for. To price another type, add it to its cloud's `types`.

mod aws;
mod azure;
mod gcp;
mod hetzner;

use rust_decimal::Decimal;

use super::Circumstances;
use super::item::Item;
use super::object::{Gap, Object};
use crate::config::Meter;
use crate::plan::Resource;

type Items = Result<Vec<Item>, Gap>;
pub type Entry = fn(&Object) -> Items;

pub struct Cloud {
    /// As in a sheet's `cloud` column.
    pub name: &'static str,
    /// Preferred when the sheets price a resource in several currencies.
    pub currency: &'static str,
    pub region: fn(&Object) -> Result<Option<String>, Gap>,
    pub default_region: fn(&Circumstances) -> Option<String>,
    /// Each type, what the documentation says of it, and its bill.
    pub types: &'static [(&'static str, &'static str, Entry)],
    /// Types that are billed only by use, at rates that no sheet has; between spaces.
    pub by_use: &'static str,
    /// Types with no charge of their own, between spaces. `*` stands for any text.
    free: &'static str,
}

pub const CLOUDS: [&Cloud; 4] = [&aws::CLOUD, &azure::CLOUD, &gcp::CLOUD, &hetzner::CLOUD];

/// These providers make nothing in any cloud.
const FREE_PROVIDERS: [&str; 9] =
    ["archive", "cloudinit", "external", "local", "null", "random", "terraform", "time", "tls"];

pub fn cloud(name: &str) -> Option<&'static Cloud> {
    CLOUDS.into_iter().find(|cloud| cloud.name == name)
}

pub fn find(kind: &str) -> Option<(&'static Cloud, Entry)> {
    CLOUDS.into_iter().find_map(|cloud| {
        let listed = cloud.types.iter().find(|(name, ..)| *name == kind).map(|(.., entry)| *entry);
        let is_by_use = || cloud.by_use.split_whitespace().any(|name| name == kind);
        let unlisted: Entry = |_| by_use();
        Some((cloud, listed.or_else(|| is_by_use().then_some(unlisted))?))
    })
}

pub fn is_free(resource: &Resource) -> bool {
    let kind = resource.kind.as_str();
    let matches = |pattern: &str| match pattern.split_once('*') {
        Some((start, end)) => kind.starts_with(start) && kind.ends_with(end),
        None => kind == pattern,
    };
    FREE_PROVIDERS.contains(&resource.provider())
        || CLOUDS.iter().flat_map(|cloud| cloud.free.split_whitespace()).any(matches)
}

fn hourly(service: &str, sku: &str) -> Item {
    Item::new(service, sku, "hour")
}

fn monthly(service: &str, sku: &str) -> Item {
    Item::new(service, sku, "month")
}

fn gigabytes(service: &str, sku: &str, size: Decimal) -> Item {
    Item::new(service, sku, "GB-month").quantity(size)
}

fn stored(service: &str, sku: &str) -> Item {
    Item::new(service, sku, "GB-month").per(Meter::StorageGb)
}

fn processed(service: &str) -> Item {
    Item::new(service, "data", "GB").per(Meter::DataGb)
}

fn requests(service: &str) -> Item {
    Item::new(service, "request", "request").per(Meter::Requests)
}

fn by_use() -> Items {
    Ok(vec![Item::unlisted_usage()])
}

/// The bill of `count` alike.
fn fleet(one: Vec<Item>, count: Decimal) -> Items {
    Ok(one.into_iter().map(|item| item.times(count)).collect())
}
