use super::{Cloud, Items, gigabytes, monthly, stored};
use crate::cost::item::Item;
use crate::cost::object::{Gap, Object};

#[rustfmt::skip]
pub const CLOUD: Cloud = Cloud {
    name: "hetzner",
    currency: "EUR",
    region,
    default_region: |_| None,
    types: &[
        ("hcloud_server", "Server, backups, and its IPv4 address unless that is off or declared", server),
        ("hcloud_volume", "Size", |it| Ok(vec![gigabytes("volume", "volume", it.required_number("size")?)])),
        ("hcloud_snapshot", "`storage_gb`", |_| Ok(vec![stored("snapshot", "image")])),
        ("hcloud_primary_ip", "IPv4; IPv6 is free", primary_ip),
        ("hcloud_floating_ip", "Address", |it| Ok(vec![monthly("floating_ip", it.required_text("type")?)])),
        ("hcloud_load_balancer", "Type", |it| Ok(vec![monthly("load_balancer", it.required_text("load_balancer_type")?)])),
    ],
    by_use: "",
    free: "hcloud_firewall* hcloud_network* hcloud_server_network hcloud_ssh_key hcloud_rdns \
        hcloud_placement_group hcloud_volume_attachment hcloud_floating_ip_assignment \
        hcloud_load_balancer_network hcloud_load_balancer_service hcloud_load_balancer_target \
        hcloud_managed_certificate hcloud_uploaded_certificate hcloud_zone*",
};

/// Volumes and addresses cost the same everywhere, so a hidden location may be no loss.
fn region(it: &Object) -> Result<Option<String>, Gap> {
    let of_server =
        || it.inherit(&["server_id"], "hcloud_server", |it| Ok(location(it))).ok()??;
    Ok(location(it).or_else(of_server))
}

fn location(it: &Object) -> Option<String> {
    let text = |name| it.text(name).ok().flatten();
    // The locations of a network zone have the same prices.
    let of_zone = || match text("network_zone")? {
        "eu-central" => Some("fsn1"),
        "us-east" => Some("ash"),
        "us-west" => Some("hil"),
        "ap-southeast" => Some("sin"),
        _ => None,
    };
    let own = text("location").or_else(|| text("home_location"));
    own.or_else(|| text("datacenter")?.split('-').next()).or_else(of_zone).map(Into::into)
}

fn ipv4() -> Item {
    monthly("primary_ip", "ipv4")
}

fn primary_ip(it: &Object) -> Items {
    Ok(if it.required_text("type")? == "ipv6" { Vec::new() } else { vec![ipv4()] })
}

fn server(it: &Object) -> Items {
    let server = monthly("server", it.required_text("server_type")?).variant("with_ipv4");
    let mut items = vec![server.clone()];
    let network = it.block("public_net")?;
    if network.flag("ipv4_enabled")? == Some(false)
        || network.points_at("ipv4", "hcloud_primary_ip")?
    {
        items.push(ipv4().deducted());
    }
    if it.is_on("backups")? {
        items.extend([server, ipv4().deducted()].map(|item| item.share("backup", "server")));
    }
    Ok(items)
}
