//! Machines, their groups, and disks.

use rust_decimal::Decimal;

use super::name;
use crate::cost::catalog::{Items, fleet, gigabytes, hourly};
use crate::cost::item::Item;
use crate::cost::object::{Gap, Object, exclude};

/// Machine types that come with GPUs or local SSDs, which their price includes.
const WITH_GPUS: [&str; 6] = ["a2", "a3", "a4", "a4x", "g2", "g4"];
const WITH_LOCAL_SSDS: [&str; 5] = ["lssd", "a2-ultragpu", "a3-", "a4", "z3-"];

pub const LOCAL_SSD_GB: u16 = 375;

/// Reads an instance, a template or a pool's `node_config`.
pub fn machine(it: &Object, machine: &str) -> Result<Item, Gap> {
    let family = machine.split('-').next().unwrap_or_default();
    let scheduling = it.block("scheduling")?;
    let is_spot = scheduling.is_on("preemptible")?
        || scheduling.is("provisioning_model", "SPOT")?
        || it.is_on("preemptible")?
        || it.is_on("spot")?;
    exclude("spot machines", is_spot)?;
    exclude("dedicated machines", scheduling.has("node_affinities")?)?;
    let has_gpus = it.block("guest_accelerator")?.number("count")?.is_some();
    exclude("added GPUs", has_gpus && !WITH_GPUS.contains(&family))?;
    Ok(hourly("gce", machine).discount("sustained_use", family))
}

pub fn local_ssd(machine: &str, size: Decimal) -> Option<Item> {
    let is_included = WITH_LOCAL_SSDS.iter().any(|mark| machine.contains(mark));
    (!is_included).then(|| gigabytes("disk", "local-ssd", size))
}

/// Like an AMI, an image that we cannot read is taken for Linux.
fn linux(disk: &Object, image: &str) -> Result<(), Gap> {
    let image = disk.text(image).ok().flatten();
    exclude("Windows machines", image.is_some_and(|image| image.contains("windows")))
}

pub fn instance(it: &Object) -> Items {
    let kind = name(it.required_text("machine_type")?);
    let mut items = vec![machine(it, kind)?];
    let boot = it.block("boot_disk")?;
    let new_disk = boot.block("initialize_params")?;
    linux(&new_disk, "image")?;
    let is_attached = boot.points_at("source", "google_compute_disk")?
        || (boot.text("source")?.is_some() && !boot.has("initialize_params")?);
    if !is_attached {
        let size = new_disk.number("size")?.unwrap_or(10.into());
        items.extend(disk(&new_disk, new_disk.text("type")?, size)?);
    }
    for scratch in it.blocks("scratch_disk")? {
        items.extend(local_ssd(kind, scratch.number("size")?.unwrap_or(LOCAL_SSD_GB.into())));
    }
    Ok(items)
}

pub fn group(it: &Object) -> Items {
    exclude("groups with several versions", it.blocks("version")?.len() > 1)?;
    let version = it.block("version")?;
    let of_kind = |kind| version.inherit(&["instance_template"], kind, template);
    let one = of_kind("google_compute_instance_template")?
        .or(of_kind("google_compute_region_instance_template")?)
        .ok_or(Gap::Elsewhere("instance template"))?;
    fleet(one, it.required_count("target_size")?)
}

fn template(it: &Object) -> Items {
    let kind = name(it.required_text("machine_type")?);
    let mut items = vec![machine(it, kind)?];
    for block in it.blocks("disk")? {
        linux(&block, "source_image")?;
        let size = block.number("disk_size_gb")?;
        if block.is("type", "SCRATCH")? {
            items.extend(local_ssd(kind, size.unwrap_or(LOCAL_SSD_GB.into())));
        } else if block.text("source")?.is_none() {
            items.extend(disk(&block, block.text("disk_type")?, size.unwrap_or(10.into()))?);
        }
    }
    Ok(items)
}

pub fn own_disk(it: &Object, variant: &str) -> Items {
    let items = disk(it, it.text("type")?, it.required_number("size")?)?;
    Ok(items.into_iter().map(|item| item.variant(variant)).collect())
}

pub fn disk(it: &Object, kind: Option<&str>, size: Decimal) -> Items {
    let kind = kind.map_or("pd-standard", name);
    let mut items = vec![gigabytes("disk", kind, size)];
    if kind.ends_with("-extreme") {
        let iops = it.required_number("provisioned_iops")?;
        items.push(Item::new("disk", kind, "IOPS-month").quantity(iops));
    } else {
        exclude("Hyperdisks other than Extreme", kind.starts_with("hyperdisk"))?;
    }
    Ok(items)
}
