mod compute;
mod data;

use rust_decimal::Decimal;

use super::{Cloud, Items, hourly, monthly, processed};
use crate::config::Meter;
use crate::cost::item::Item;
use crate::cost::object::{Gap, Object, exclude};

#[rustfmt::skip]
pub const CLOUD: Cloud = Cloud {
    name: "azure",
    currency: "USD",
    region,
    default_region: |_| None,
    types: &[
        ("azurerm_linux_virtual_machine", "Machine, x86 or ARM, and its OS disk", |it| compute::machine(it, "size")),
        ("azurerm_virtual_machine", "Linux machine and the disks that it creates", compute::legacy_machine),
        ("azurerm_linux_virtual_machine_scale_set", "Machines and their disks", |it| compute::scale_set(it, "sku")),
        ("azurerm_orchestrated_virtual_machine_scale_set", "Linux machines and their disks", compute::flexible_scale_set),
        ("azurerm_managed_disk", "Size step; size, IOPS and throughput for Premium SSD v2 and Ultra", compute::managed_disk),
        ("azurerm_kubernetes_cluster", "Tier and default pool", compute::cluster),
        ("azurerm_kubernetes_cluster_node_pool", "Set or least number of machines and disks", compute::node_pool),
        ("azurerm_service_plan", "Workers", compute::service_plan),
        ("azurerm_app_service_plan", "Workers", compute::legacy_service_plan),
        ("azurerm_container_registry", "Tier and replicas, all at its own region's price", registry),
        ("azurerm_postgresql_flexible_server", "Compute and storage, twice with a standby", data::postgres),
        ("azurerm_mysql_flexible_server", "Compute and storage, twice with a standby", data::mysql),
        ("azurerm_redis_cache", "Nodes of all shards", data::redis),
        ("azurerm_storage_account", "Standard blobs: `storage_gb`", data::storage_account),
        ("azurerm_storage_share", "Quota of a Premium share", data::share),
        ("azurerm_key_vault", "`requests`", vault),
        ("azurerm_key_vault_key", "HSM keys", key),
        ("azurerm_key_vault_managed_hardware_security_module", "Hours", |it| Ok(vec![hourly("managed_hsm", it.required_text("sku_name")?)])),
        ("azurerm_public_ip", "Hours", public_ip),
        ("azurerm_nat_gateway", "Hours; `data_gb`", |_| Ok(vec![hourly("nat_gateway", "gateway"), processed("nat_gateway")])),
        ("azurerm_application_gateway", "v2: hours and reserved capacity; `capacity_units` beyond it", application_gateway),
        ("azurerm_firewall", "Hours; `data_gb`", |it| Ok(vec![hourly("firewall", it.required_text("sku_tier")?), processed("firewall")])),
        ("azurerm_dns_zone", "Zone", |_| Ok(vec![monthly("dns_zone", "zone"), Item::unlisted_usage()])),
        ("azurerm_private_dns_zone", "Zone", |_| Ok(vec![monthly("private_dns_zone", "zone"), Item::unlisted_usage()])),
    ],
    by_use: "azurerm_application_insights azurerm_eventgrid_system_topic azurerm_eventgrid_topic \
        azurerm_key_vault_certificate azurerm_logic_app_workflow azurerm_monitor_action_group \
        azurerm_monitor_diagnostic_setting azurerm_snapshot azurerm_virtual_network_peering",
    free: "azurerm_resource_group azurerm_role_assignment azurerm_role_definition \
        azurerm_user_assigned_identity azurerm_federated_identity_credential \
        azurerm_virtual_network azurerm_virtual_network_dns_servers azurerm_subnet* \
        azurerm_network_interface* azurerm_network_security_group azurerm_network_security_rule \
        azurerm_application_security_group azurerm_route azurerm_route_table azurerm_ip_group \
        azurerm_availability_set azurerm_proximity_placement_group azurerm_ssh_public_key \
        azurerm_management_lock azurerm_management_group azurerm_policy_definition \
        azurerm_policy_set_definition azurerm_*_policy_assignment azurerm_consumption_budget_* \
        azurerm_key_vault_access_policy azurerm_key_vault_secret azurerm_disk_encryption_set \
        azurerm_virtual_machine_data_disk_attachment azurerm_dns_*_record \
        azurerm_private_dns_*_record azurerm_private_dns_zone_virtual_network_link \
        azurerm_nat_gateway_*_association azurerm_lb_backend_address_pool* azurerm_lb_probe \
        azurerm_local_network_gateway azurerm_firewall_*_rule_collection \
        azurerm_firewall_policy_rule_collection_group azurerm_storage_container \
        azurerm_storage_queue azurerm_storage_table azurerm_storage_management_policy \
        azurerm_storage_account_network_rules azurerm_*_firewall_rule \
        azurerm_*_flexible_server_configuration azurerm_postgresql_flexible_server_database \
        azurerm_mysql_flexible_database azurerm_linux_web_app* azurerm_windows_web_app* \
        azurerm_linux_function_app* azurerm_windows_function_app* \
        azurerm_container_registry_scope_map azurerm_container_registry_token* \
        azuread_application* azuread_group* azuread_service_principal*",
};

/// For what has no `location`: the attribute that points at what does, and its type.
const PARENTS: [(&str, &str); 4] = [
    ("kubernetes_cluster_id", "azurerm_kubernetes_cluster"),
    ("key_vault_id", "azurerm_key_vault"),
    ("storage_account_id", "azurerm_storage_account"),
    ("storage_account_name", "azurerm_storage_account"),
];

fn region(it: &Object) -> Result<Option<String>, Gap> {
    let mut location = it.text("location")?.map(String::from);
    for (attribute, kind) in PARENTS {
        if location.is_none() {
            location = it.inherited_text(attribute, kind, "location")?;
        }
    }
    // A zone is in no region, but a sheet may list it under that of its group.
    if location.is_none() && it.resource.kind.ends_with("dns_zone") {
        let group = it.inherited_text("resource_group_name", "azurerm_resource_group", "location");
        location = group.ok().flatten();
    }
    Ok(location.map(|name| name.to_lowercase().replace(' ', "")))
}

fn registry(it: &Object) -> Items {
    let day = Item::new("container_registry", it.required_text("sku")?, "day");
    let replicas = it.length("georeplications")?.unwrap_or_default();
    Ok(vec![day.clone(), day.variant("replica").times(replicas)])
}

fn vault(it: &Object) -> Items {
    let operations = Item::new("key_vault", it.required_text("sku_name")?, "10k-operations");
    Ok(vec![operations.variant("operations").quantity(Decimal::new(1, 4)).per(Meter::Requests)])
}

/// A software key costs only the vault's operations.
fn key(it: &Object) -> Items {
    let variant = match it.required_text("key_type")? {
        "RSA-HSM" if it.required_number("key_size")? == 2048.into() => {
            "hsm_protected_rsa_2048_bit_key"
        }
        kind if kind.ends_with("-HSM") => "hsm_protected_advanced_key",
        _ => return Ok(Vec::new()),
    };
    Ok(vec![monthly("key_vault", "premium").variant(variant)])
}

fn public_ip(it: &Object) -> Items {
    let sku = if it.is("sku_tier", "Global")? { Some("Global") } else { it.text("sku")? };
    let allocation = it.required_text("allocation_method")?.to_lowercase();
    Ok(vec![hourly("public_ip", sku.unwrap_or("Standard")).variant(&allocation)])
}

fn application_gateway(it: &Object) -> Items {
    const UNITS_PER_INSTANCE: u8 = 10;
    let sku = it.block("sku")?;
    let tier = if sku.is("tier", "Basic")? { "Basic_v2" } else { sku.required_text("tier")? };
    exclude("gateways before v2", !tier.ends_with("_v2"))?;
    let least = it.block("autoscale_configuration")?.number("min_capacity")?;
    let instances = least.or(sku.number("capacity")?).unwrap_or_default();
    let unit = hourly("application_gateway", tier).variant("capacity_unit");
    Ok(vec![
        hourly("application_gateway", tier).variant("fixed"),
        unit.clone().quantity(UNITS_PER_INSTANCE.into()).times(instances),
        unit.per(Meter::CapacityUnits),
    ])
}
