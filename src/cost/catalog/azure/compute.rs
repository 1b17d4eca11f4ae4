//! Machines, disks, Kubernetes and App Service.

use rust_decimal::Decimal;

use crate::cost::catalog::{Items, by_use, fleet, hourly, monthly};
use crate::cost::item::Item;
use crate::cost::object::{Gap, Object, exclude};

/// The size steps that disks are sold in. The first is 4 GB, and each doubles the one before.
const STEPS: [u8; 14] = [1, 2, 3, 4, 6, 10, 15, 20, 30, 40, 50, 60, 70, 80];

/// What most Linux images take.
const OS_DISK_GB: u8 = 30;

/// `size` names the attribute that holds it.
pub fn machine(it: &Object, size: &str) -> Items {
    exclude("spot machines", it.is("priority", "Spot")?)?;
    let host = it.text("dedicated_host_id")?.or(it.text("dedicated_host_group_id")?);
    exclude("dedicated machines", host.or(it.text("host_group_id")?).is_some())?;

    let mut items = vec![hourly("vm", it.required_text(size)?)];
    let os_disk = it.block("os_disk")?;
    let is_ephemeral = os_disk.has("diff_disk_settings")?;
    if !is_ephemeral && !it.points_at("os_managed_disk_id", "azurerm_managed_disk")? {
        let size = os_disk.number("disk_size_gb")?.unwrap_or(OS_DISK_GB.into());
        items.extend(disk(&os_disk, os_disk.required_text("storage_account_type")?, size)?);
    }
    Ok(items)
}

pub fn legacy_machine(it: &Object) -> Items {
    let os_disk = it.block("storage_os_disk")?;
    let is_windows = it.has("os_profile_windows_config")? || os_disk.is("os_type", "Windows")?;
    exclude("Windows machines", is_windows)?;
    let mut items = vec![hourly("vm", it.required_text("vm_size")?)];
    for block in [os_disk].into_iter().chain(it.blocks("storage_data_disk")?) {
        exclude("unmanaged disks", block.text("vhd_uri")?.is_some())?;
        if !block.is("create_option", "Attach")? {
            let kind = block.text("managed_disk_type")?.unwrap_or("Standard_LRS");
            let size = block.number("disk_size_gb")?.unwrap_or(OS_DISK_GB.into());
            items.extend(disk(&block, kind, size)?);
        }
    }
    Ok(items)
}

pub fn scale_set(it: &Object, size: &str) -> Items {
    let mut one = machine(it, size)?;
    for block in it.blocks("data_disk")? {
        one.extend(managed_disk(&block)?);
    }
    fleet(one, it.count("instances")?.unwrap_or_default())
}

/// Without a size it only groups machines that are declared on their own.
pub fn flexible_scale_set(it: &Object) -> Items {
    exclude("Windows machines", it.block("os_profile")?.has("windows_configuration")?)?;
    if it.text("sku_name")?.is_some() { scale_set(it, "sku_name") } else { Ok(Vec::new()) }
}

pub fn cluster(it: &Object) -> Items {
    let mut items = node_pool(&it.block("default_node_pool")?)?;
    match it.text("sku_tier")?.unwrap_or("Free") {
        "Free" => {}
        "Premium" => items.push(hourly("aks", "LongTermSupport")),
        _ => items.push(hourly("aks", "Standard")),
    }
    Ok(items)
}

pub fn node_pool(it: &Object) -> Items {
    exclude("spot machines", it.is("priority", "Spot")?)?;
    exclude("Windows machines", it.is("os_type", "Windows")?)?;
    let size = it.required_text("vm_size")?;
    let mut one = vec![hourly("vm", size)];
    if !it.is("os_disk_type", "Ephemeral")? {
        let takes_premium = size.split('_').nth(1).is_some_and(|name| name.contains(['s', 'S']));
        let kind = if takes_premium { "Premium_LRS" } else { "Standard_LRS" };
        one.extend(disk(it, kind, it.number("os_disk_size_gb")?.unwrap_or(128.into()))?);
    }
    fleet(one, it.count("node_count")?.max(it.count("min_count")?).unwrap_or(Decimal::ONE))
}

pub fn service_plan(it: &Object) -> Items {
    let system = it.required_text("os_type")?.to_lowercase();
    workers(it.required_text("sku_name")?, &system, it.number("worker_count")?)
}

pub fn legacy_service_plan(it: &Object) -> Items {
    let is_linux = it.is_on("reserved")? || it.is("kind", "Linux")?;
    let (sku, system) = (it.block("sku")?, if is_linux { "linux" } else { "windows" });
    workers(sku.required_text("size")?, system, sku.number("capacity")?)
}

fn workers(sku: &str, system: &str, count: Option<Decimal>) -> Items {
    match sku {
        "F1" => Ok(Vec::new()),
        "Y1" | "FC1" => by_use(),
        _ => fleet(vec![hourly("app_service", sku).variant(system)], count.unwrap_or(Decimal::ONE)),
    }
}

pub fn managed_disk(it: &Object) -> Items {
    disk(it, it.required_text("storage_account_type")?, it.required_number("disk_size_gb")?)
}

fn disk(it: &Object, kind: &str, size: Decimal) -> Items {
    let (series, redundancy, smallest) = match kind.split_once('_') {
        Some(("PremiumV2", _)) => return provisioned(it, kind, size),
        Some(("UltraSSD", _)) => return ultra(it, kind, size),
        Some(("Premium", redundancy)) => ('P', redundancy, 1),
        Some(("StandardSSD", redundancy)) => ('E', redundancy, 1),
        Some(("Standard", redundancy)) => ('S', redundancy, 4),
        _ => return Err(Gap::Excluded("disks of this kind")),
    };
    let (_, step) = (STEPS.into_iter().enumerate())
        .find(|&(index, step)| step >= smallest && size <= (4_u32 << index).into())
        .ok_or(Gap::Excluded("disks this large"))?;
    // A Premium disk may be set to a higher step than its size needs, and is billed for that.
    let chosen = it.text("tier")?.and_then(|tier| tier.strip_prefix(series)?.parse().ok());
    let sku = format!("{series}{}_{redundancy}", step.max(chosen.unwrap_or(step)));
    Ok(vec![monthly("managed_disk", &sku)])
}

/// Sizes double up to a terabyte and then go by whole ones. No performance comes free.
fn ultra(it: &Object, sku: &str, size: Decimal) -> Items {
    let doubling = (2..=10).map(|power| 1_u32 << power);
    let mut sizes = doubling.chain((2..=64).map(|whole| whole * 1024)).map(Decimal::from);
    let size = sizes.find(|step| size <= *step).ok_or(Gap::Excluded("disks this large"))?;
    let items = provisioned(it, sku, size)?;
    let is_unset = items.iter().any(|item| item.quantity.is_zero());
    exclude("Ultra Disks that leave their performance to Azure", is_unset)?;
    Ok(items)
}

/// Azure lists the included IOPS and throughput as a first tier that costs nothing.
fn provisioned(it: &Object, sku: &str, size: Decimal) -> Items {
    let item = |unit, quantity| Item::new("managed_disk", sku, unit).quantity(quantity);
    // A scale set's disks have the prefix.
    let setting = |name: &str| -> Result<Decimal, Gap> {
        Ok(it.number(name)?.or(it.number(&format!("ultra_ssd_{name}"))?).unwrap_or_default())
    };
    Ok(vec![
        item("GB-hour", size),
        item("IOPS-hour", setting("disk_iops_read_write")?),
        item("MBps-hour", setting("disk_mbps_read_write")?),
    ])
}
