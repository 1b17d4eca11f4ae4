mod compute;
mod data;
mod kubernetes;

use super::{Cloud, Items, hourly, monthly, processed, stored};
use crate::cost::item::Item;
use crate::cost::object::{Gap, Object, exclude};

#[rustfmt::skip]
pub const CLOUD: Cloud = Cloud {
    name: "gcp",
    currency: "USD",
    region,
    default_region: |_| None,
    types: &[
        ("google_compute_instance", "Machine with its sustained-use discount, boot and scratch disks", compute::instance),
        ("google_compute_instance_group_manager", "Target number of its template's machines", compute::group),
        ("google_compute_region_instance_group_manager", "Target number of its template's machines", compute::group),
        ("google_compute_disk", "Size, and IOPS of the Extreme types", |it| compute::own_disk(it, "")),
        ("google_compute_region_disk", "Size", |it| compute::own_disk(it, "regional")),
        ("google_compute_snapshot", "`storage_gb`", |_| Ok(vec![stored("disk", "snapshot")])),
        ("google_container_cluster", "Cluster and its own pools, in every zone", kubernetes::cluster),
        ("google_container_node_pool", "Set or least number of machines and disks, in every zone", kubernetes::node_pool),
        ("google_sql_database_instance", "MySQL or PostgreSQL: cores, memory and storage", data::database),
        ("google_redis_instance", "Memory", data::redis),
        ("google_storage_bucket", "`storage_gb`", |it| Ok(vec![stored("gcs", it.text("storage_class")?.unwrap_or("STANDARD"))])),
        ("google_compute_address", "Hours of an external address, as idle until it has a user", address),
        ("google_compute_global_address", "The same, in the provider's region", address),
        ("google_compute_router_nat", "Hours at the ceiling, which 32 machines reach; `data_gb`", |_| Ok(vec![hourly("nat", "gateway_max"), processed("nat")])),
        ("google_compute_vpn_tunnel", "Hours", |_| Ok(vec![hourly("vpn", "tunnel")])),
        ("google_dns_managed_zone", "Zone", |_| Ok(vec![monthly("dns_zone", "zone"), Item::unlisted_usage()])),
        ("google_kms_crypto_key", "One version of a software key", key),
    ],
    by_use: "google_artifact_registry_repository google_bigquery_dataset google_bigquery_table \
        google_logging_project_sink google_pubsub_subscription google_pubsub_topic \
        google_secret_manager_secret",
    free: "google_*_iam_binding google_*_iam_member google_*_iam_policy google_*_iam_custom_role \
        google_*_iam_audit_config google_iam_workload_identity_pool* google_service_account \
        google_service_account_key google_folder google_project google_project_service* \
        google_org_policy_* google_*_organization_policy google_tags_* google_billing_budget \
        google_compute_network google_compute_network_peering* google_compute_subnetwork \
        google_compute_firewall google_compute_route google_compute_router \
        google_compute_router_interface google_compute_router_peer google_compute_attached_disk \
        google_compute_*instance_template google_compute_instance_group \
        google_compute_project_metadata* google_compute_shared_vpc_* google_compute_*health_check \
        google_compute_*url_map google_compute_*backend_service google_compute_*ssl_certificate \
        google_compute_ssl_policy google_compute_target_http_proxy google_compute_*vpn_gateway \
        google_compute_target_https_proxy google_service_networking_connection \
        google_dns_record_set google_kms_key_ring google_sql_database google_sql_user \
        google_sql_ssl_cert google_storage_*_acl google_storage_*_access_control \
        google_storage_notification google_bigquery_dataset_access",
};

fn region(it: &Object) -> Result<Option<String>, Gap> {
    Ok(place(it)?.map(|place| match place.as_str() {
        "us" | "asia" => format!("{place}-multi"),
        "eu" => "europe-multi".into(),
        _ => region_of_zone(&place).unwrap_or(&place).into(),
    }))
}

/// The zone or the region.
fn place(it: &Object) -> Result<Option<String>, Gap> {
    let own = it.text("region")?.or(it.text("zone")?).or(it.text("location")?);
    let mut place = own.map(|place| name(place).to_owned());
    for (attribute, kind) in [("cluster", kubernetes::CLUSTER), ("key_ring", "google_kms_key_ring")]
    {
        if place.is_none() {
            let id = it.text(attribute).ok().flatten();
            let in_id = id.and_then(|id| id.split("/locations/").nth(1)?.split('/').next());
            place = in_id.map(String::from).or(it.inherited_text(attribute, kind, "location")?);
        }
    }
    let place = place.or_else(|| it.provider_setting("zone"));
    Ok(place.or_else(|| it.provider_setting("region")).map(|place| place.to_lowercase()))
}

fn region_of_zone(place: &str) -> Option<&str> {
    place.rsplit_once('-').filter(|(_, zone)| zone.len() == 1).map(|(region, _)| region)
}

/// Google takes a URL wherever it takes a name.
fn name(name_or_url: &str) -> &str {
    name_or_url.rsplit('/').next().unwrap_or_default()
}

fn address(it: &Object) -> Items {
    if it.is("address_type", "INTERNAL")? || it.is("ip_version", "IPV6")? {
        return Ok(Vec::new());
    }
    Ok(vec![hourly("public_ip", if it.has("users")? { "in_use" } else { "idle" })])
}

fn key(it: &Object) -> Items {
    let level = it.block("version_template")?.text("protection_level")?;
    exclude("hardware and external keys", level.is_some_and(|level| level != "SOFTWARE"))?;
    Ok(vec![monthly("kms", "software_key_version"), Item::unlisted_usage()])
}
