//! Databases, caches and storage.

use rust_decimal::Decimal;

use crate::cost::catalog::{Items, by_use, fleet, gigabytes, hourly, stored};
use crate::cost::item::Item;
use crate::cost::object::{Gap, Object};

pub fn postgres(it: &Object) -> Items {
    let size = it.number("storage_mb")?.map_or(32.into(), |mb| mb / Decimal::from(1024));
    flexible_server(it, "postgres_flexible", size)
}

pub fn mysql(it: &Object) -> Items {
    let size = it.block("storage")?.number("size_gb")?.unwrap_or(20.into());
    flexible_server(it, "mysql_flexible", size)
}

fn flexible_server(it: &Object, service: &str, size: Decimal) -> Items {
    let compute = compute(service, it.required_text("sku_name")?);
    let compute = compute.ok_or_else(|| it.unexpected("sku_name"))?;
    let servers = if it.has("high_availability")? { Decimal::TWO } else { Decimal::ONE };
    fleet(vec![compute, gigabytes(service, "storage", size)], servers)
}

/// `B_Standard_B1ms` is sold whole, and `GP_Standard_D4ds_v5` as four cores of `Ddsv5`.
fn compute(service: &str, sku: &str) -> Option<Item> {
    let (tier, size) = sku.split_once("_Standard_")?;
    if tier == "B" {
        return Some(hourly(service, size));
    }
    let (name, version) = size.split_once('_')?;
    let (cores, series): (String, String) = name.chars().partition(char::is_ascii_digit);
    Some(Item::new(service, &(series + version), "vCPU-hour").quantity(cores.parse().ok()?))
}

pub fn redis(it: &Object) -> Items {
    let (tier, family) = (it.required_text("sku_name")?, it.required_text("family")?);
    let item = hourly("redis", &format!("{tier}_{family}{}", it.required_count("capacity")?));
    let shard = match it.number("replicas_per_primary")?.max(it.number("replicas_per_master")?) {
        Some(more) if more > Decimal::ONE => {
            item.variant("node").times(more.saturating_add(Decimal::ONE))
        }
        _ => item.variant("cache"),
    };
    fleet(vec![shard], it.number("shard_count")?.unwrap_or(Decimal::ONE))
}

pub fn storage_account(it: &Object) -> Items {
    if it.is("account_tier", "Premium")? {
        return by_use();
    }
    let access = it.text("access_tier")?.unwrap_or("Hot");
    let sku = format!("{access}_{}", it.required_text("account_replication_type")?);
    Ok(vec![stored("blob_storage", &sku)])
}

pub fn share(it: &Object) -> Items {
    let names = ["storage_account_id", "storage_account_name"];
    let bill = it.inherit(&names, "azurerm_storage_account", |account| {
        if !account.is("account_tier", "Premium")? {
            return by_use();
        }
        let sku = format!("Premium_{}", account.required_text("account_replication_type")?);
        Ok(vec![gigabytes("files", &sku, it.required_number("quota")?)])
    });
    bill?.ok_or(Gap::Elsewhere("storage account"))
}
