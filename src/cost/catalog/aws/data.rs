//! Databases, caches and storage.

use rust_decimal::Decimal;

use crate::config::Meter;
use crate::cost::catalog::{Items, by_use, hourly, stored};
use crate::cost::item::Item;
use crate::cost::object::{Gap, Object, exclude};

pub fn database(it: &Object) -> Items {
    let own = |it: &Object| -> Result<_, Gap> {
        Ok((it.text("engine")?.map(str::to_lowercase), it.number("allocated_storage")?))
    };
    let (mut engine, mut size) = own(it)?;
    if engine.is_none()
        && let Some(source) = it.inherit(&["replicate_source_db"], "aws_db_instance", own)?
    {
        (engine, size) = (source.0, size.or(source.1));
    }
    let engine = engine.ok_or_else(|| it.unknown("engine"))?;
    exclude("databases of this engine", !["mariadb", "mysql", "postgres"].contains(&&*engine))?;

    let mut items = vec![hourly(&format!("rds_{engine}"), it.required_text("instance_class")?)];
    items.extend(database_storage(it, size.unwrap_or(20.into()))?);
    let variant = if it.is_on("multi_az")? { "multi_az" } else { "" };
    Ok(items.into_iter().map(|item| item.variant(variant)).collect())
}

fn database_storage(it: &Object, size: Decimal) -> Items {
    let iops = it.number("iops")?;
    let kind = it.text("storage_type")?.unwrap_or(if iops.is_some() { "io1" } else { "gp2" });
    let iops = iops.unwrap_or_default();
    let item = |unit, quantity| Item::new("rds_storage", kind, unit).quantity(quantity);
    Ok(match kind {
        "io1" | "io2" => {
            vec![item("GB-month", size.max(100.into())), item("IOPS-month", iops.max(1000.into()))]
        }
        "gp3" => {
            let (free_iops, free_mbps) = if size < 400.into() { (3000, 125) } else { (12000, 500) };
            let mbps = it.number("storage_throughput")?.unwrap_or_default();
            vec![
                item("GB-month", size),
                item("IOPS-month", iops).above(free_iops),
                item("MBps-month", mbps).above(free_mbps),
            ]
        }
        _ => vec![item("GB-month", size)],
    })
}

pub fn aurora_cluster(it: &Object) -> Items {
    exclude("Multi-AZ clusters", it.text("db_cluster_instance_class")?.is_some())?;
    by_use()
}

pub fn aurora_instance(it: &Object) -> Items {
    let service = match it.required_text("engine")? {
        "aurora" | "aurora-mysql" => "aurora_mysql",
        "aurora-postgresql" => "aurora_postgres",
        _ => return Err(Gap::Excluded("databases of this engine")),
    };
    let item = match it.required_text("instance_class")? {
        class @ "db.serverless" => Item::new(service, class, "ACU-hour").per(Meter::CapacityUnits),
        class => hourly(service, class),
    };
    let storage = it.inherited_text("cluster_identifier", "aws_rds_cluster", "storage_type")?;
    let is_optimized = storage.as_deref() == Some("aurora-iopt1");
    Ok(vec![item.variant(if is_optimized { "io_optimized" } else { "" })])
}

pub fn cache_cluster(it: &Object) -> Items {
    exclude("clusters added to a replication group", it.text("replication_group_id")?.is_some())?;
    cache(it, it.number("num_cache_nodes")?.unwrap_or(Decimal::ONE))
}

/// The size can be written in two ways. State has both, and a plan updates only the written one.
pub fn cache_group(it: &Object) -> Items {
    let (shards, replicas) = ("num_node_groups", "replicas_per_node_group");
    let copies = it.number(replicas)?.unwrap_or_default().saturating_add(Decimal::ONE);
    let sharded = it.number(shards)?.unwrap_or(Decimal::ONE).saturating_mul(copies);
    // A replacement also loses the values that are not written.
    let is_rewritten = |name| it.is_changed(name) && matches!(it.number(name), Ok(Some(_)));
    let is_resharded =
        (is_rewritten(shards) || is_rewritten(replicas)) && !it.is_changed("num_cache_clusters");
    cache(it, it.number("num_cache_clusters")?.filter(|_| !is_resharded).unwrap_or(sharded))
}

fn cache(it: &Object, nodes: Decimal) -> Items {
    let node = hourly("elasticache", it.required_text("node_type")?);
    Ok(vec![node.variant(it.text("engine")?.unwrap_or("redis")).times(nodes)])
}

pub fn bucket(_: &Object) -> Items {
    let request = |verb, meter| Item::new("s3", "standard", "request").variant(verb).per(meter);
    Ok(vec![
        stored("s3", "standard"),
        request("get", Meter::GetRequests),
        request("put", Meter::PutRequests),
    ])
}

pub fn file_system(it: &Object) -> Items {
    let class = if it.text("availability_zone_name")?.is_some() { "one_zone" } else { "standard" };
    let mbps = it.number("provisioned_throughput_in_mibps")?.unwrap_or_default();
    let throughput = Item::new("efs", "provisioned_throughput", "MBps-month").quantity(mbps);
    Ok(vec![stored("efs", class), throughput])
}
