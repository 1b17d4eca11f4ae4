//! GKE, whose counts of nodes are for each zone.

use rust_decimal::Decimal;

use super::compute::{LOCAL_SSD_GB, disk, local_ssd, machine};
use super::{place, region_of_zone};
use crate::cost::catalog::{Items, fleet, hourly};
use crate::cost::item::Item;
use crate::cost::object::{Gap, Object, exclude};

pub const CLUSTER: &str = "google_container_cluster";

const DEFAULT_NODES: u8 = 3;
const ZONES_OF_A_REGION: u8 = 3;

pub fn cluster(it: &Object) -> Items {
    let mut items = vec![hourly("gke", "cluster")];
    if it.is_on("enable_autopilot")? {
        items.push(Item::unlisted_usage());
    } else {
        let drops_default = it.is_on("remove_default_node_pool")?;
        if !drops_default && !it.has("node_pool")? {
            items.extend(pool(it, zones(it)?)?);
        }
        for block in it.blocks("node_pool")? {
            // State also lists the pools that are declared on their own.
            let is_dropped = drops_default && block.text("name")? == Some("default-pool");
            if !is_dropped && !block.names("name", "google_container_node_pool")? {
                items.extend(pool(&block, block.length("node_locations")?.unwrap_or(zones(it)?))?);
            }
        }
    }
    Ok(items)
}

pub fn node_pool(it: &Object) -> Items {
    let listed = match it.length("node_locations")? {
        None => it.inherit(&["cluster"], CLUSTER, zones)?,
        own => own,
    };
    pool(it, listed.map_or_else(|| zones(it), Ok)?)
}

/// A zonal cluster's `node_locations` leave out its own zone.
fn zones(cluster: &Object) -> Result<Decimal, Gap> {
    let listed = cluster.length("node_locations")?;
    Ok(match place(cluster)?.as_deref().and_then(region_of_zone) {
        Some(_) => listed.unwrap_or_default() + Decimal::ONE,
        None => listed.unwrap_or(ZONES_OF_A_REGION.into()),
    })
}

fn pool(it: &Object, zones: Decimal) -> Items {
    let config = it.block("node_config")?;
    let image = config.text("image_type")?.unwrap_or_default();
    exclude("Windows machines", image.to_lowercase().starts_with("windows"))?;
    let kind = config.text("machine_type")?.unwrap_or("e2-medium");
    let mut one = vec![machine(&config, kind)?];
    let size = config.number("disk_size_gb")?.unwrap_or(100.into());
    one.extend(disk(&config, config.text("disk_type")?, size)?);
    let ssds = config.number("local_ssd_count")?.unwrap_or_default();
    one.extend(local_ssd(kind, ssds.saturating_mul(LOCAL_SSD_GB.into())));

    let scaling = it.block("autoscaling")?;
    let set = it.count("node_count")?.or(it.number("initial_node_count")?);
    let in_each_zone = set.max(scaling.count("min_node_count")?);
    let nodes = (in_each_zone.map(|count| count.saturating_mul(zones)))
        .max(scaling.count("total_min_node_count")?);
    fleet(one, nodes.unwrap_or(zones.saturating_mul(DEFAULT_NODES.into())))
}
