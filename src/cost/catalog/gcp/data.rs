//! Cloud SQL and Memorystore.

use rust_decimal::Decimal;

use crate::cost::catalog::{Items, gigabytes, hourly};
use crate::cost::item::Item;
use crate::cost::object::{Gap, Object, exclude};

/// The size in GB at which each of Memorystore's capacity tiers ends. The fifth has no end.
const REDIS_TIERS: [u8; 4] = [4, 10, 35, 100];

pub fn database(it: &Object) -> Items {
    let version = it.text("database_version")?.unwrap_or_default();
    exclude("SQL Server databases", version.starts_with("SQLSERVER"))?;
    let settings = it.block("settings")?;
    let mut items = match settings.required_text("tier")? {
        shared @ ("db-f1-micro" | "db-g1-small") => vec![hourly("cloud_sql", shared)],
        tier => {
            let (cores, mebibytes) = shape(tier).ok_or(Gap::Excluded("databases of this tier"))?;
            let memory = Decimal::from(mebibytes) / Decimal::from(1024);
            vec![
                Item::new("cloud_sql", "cpu", "vCPU-hour").quantity(cores.into()),
                Item::new("cloud_sql", "memory", "GB-hour").quantity(memory),
            ]
        }
    };
    let size = settings.number("disk_size")?.unwrap_or(10.into());
    items.push(gigabytes("cloud_sql", settings.text("disk_type")?.unwrap_or("PD_SSD"), size));
    let variant = if settings.is("availability_type", "REGIONAL")? { "regional" } else { "zonal" };
    Ok(items.into_iter().map(|item| item.variant(variant)).collect())
}

/// A tier's cores and mebibytes.
fn shape(tier: &str) -> Option<(u32, u32)> {
    let each = |cores: &str, memory: u32| {
        let cores: u32 = cores.parse().ok()?;
        Some((cores, cores.checked_mul(memory)?))
    };
    match tier.split('-').collect::<Vec<_>>()[..] {
        ["db", "custom", cores, memory] => Some((cores.parse().ok()?, memory.parse().ok()?)),
        ["db", "n1", "standard", cores] => each(cores, 3840),
        ["db", "n1", "highmem", cores] => each(cores, 6656),
        _ => None,
    }
}

pub fn redis(it: &Object) -> Items {
    exclude("caches with read replicas", it.is("read_replicas_mode", "READ_REPLICAS_ENABLED")?)?;
    let size = it.required_number("memory_size_gb")?;
    let tier = 1 + REDIS_TIERS.into_iter().filter(|end| size > Decimal::from(*end)).count();
    let variant = if it.is("tier", "STANDARD_HA")? { "standard" } else { "basic" };
    Ok(vec![Item::new("redis", &format!("M{tier}"), "GB-hour").variant(variant).quantity(size)])
}
