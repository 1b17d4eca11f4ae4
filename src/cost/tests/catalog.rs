use super::*;

/// `common` with the attributes of `more` laid over it.
fn with(common: &Value, more: Value) -> Value {
    let mut all = common.clone();
    all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    all
}

/// Each row gives attributes, and a sum with its currency or a part of the reason for no price.
#[track_caller]
fn check<const N: usize>(kind: &str, common: Value, rows: [(Value, &str); N]) {
    for (more, expected) in rows {
        let after = with(&common, more);
        let actual = outcome(creation(kind, after.clone()), &prices());
        match expected.rsplit_once(' ') {
            Some((terms, currency @ ("USD" | "EUR"))) => {
                assert_eq!(actual, format!("0 to {} {currency}", sum(terms)), "{after}");
            }
            _ => assert!(actual.contains(expected), "{after}: {actual}"),
        }
    }
}

#[test]
#[rustfmt::skip]
fn aws() {
    check("aws_instance", json!({"region": "us-east-1", "instance_type": "t3.micro"}), [
        (json!({"tenancy": "default"}), "730*0.01 + 8*0.1 USD"),
        (json!({"root_block_device": [{"volume_size": 20, "volume_type": "gp3"}], "ebs_block_device": [{"volume_size": 50}]}), "730*0.01 + 20*0.05 + 50*0.1 USD"),
        (json!({"region": null, "availability_zone": "eu-west-1b"}), "730*0.02 + 8*0.1 USD"),
        (json!({"region": null, "arn": "arn:aws:ec2:eu-west-1:1:instance/i-1"}), "730*0.02 + 8*0.1 USD"),
        (json!({"region": null}), "the region is not known"),
        (json!({"region": "sa-east-1"}), "no price for ec2 t3.micro per hour in sa-east-1"),
        (json!({"root_block_device": [{"volume_type": "st1"}]}), "no price for ebs st1"),
        (json!({"tenancy": "dedicated"}), "dedicated machines are not priced"),
        (json!({"get_password_data": true}), "Windows"),
        (json!({"launch_template": [{"id": "lt-1"}]}), "launch template"),
    ]);
    check("aws_ebs_volume", json!({"region": "us-east-1", "size": 100}), [
        (json!({"iops": 300}), "100*0.1 USD"),
        (json!({"type": "gp3", "iops": 3000, "throughput": 125, "region": "eu-west-1"}), "100*0.05 USD"),
        (json!({"type": "gp3", "iops": 4000, "throughput": 150}), "100*0.05 + 1000*0.01 + 25*0.2 USD"),
        (json!({"type": "io2", "iops": 40000}), "100*0.2 + 32000*0.1 + 8000*0.05 USD"),
        (json!({"type": "io2"}), "iops is not known"),
        (json!({"size": null}), "size is not known"),
        (json!({"size": -1}), "size has an unexpected value"),
    ]);
}

#[test]
#[rustfmt::skip]
fn azure() {
    let os_disk = json!({"storage_account_type": "Premium_LRS"});
    check("azurerm_linux_virtual_machine", json!({"location": "West Europe", "size": "standard_d2ps_v5", "os_disk": [os_disk]}), [
        (json!({}), "730*0.1 + 5 USD"),
        (json!({"os_disk": [with(&os_disk, json!({"disk_size_gb": 100}))]}), "730*0.1 + 20 USD"),
        (json!({"os_disk": [with(&os_disk, json!({"diff_disk_settings": [{}]}))]}), "730*0.1 USD"),
        (json!({"priority": "Spot"}), "spot"),
        (json!({"dedicated_host_id": "host"}), "dedicated"),
    ]);
    check("azurerm_managed_disk", json!({"location": "westeurope", "storage_account_type": "Premium_LRS", "disk_size_gb": 128}), [
        (json!({}), "20 USD"),
        (json!({"disk_size_gb": 129}), "40 USD"),
        (json!({"tier": "P15"}), "40 USD"),
        (json!({"storage_account_type": "StandardSSD_ZRS", "disk_size_gb": 1}), "0.5 USD"),
        (json!({"storage_account_type": "Standard_LRS", "disk_size_gb": 1}), "2 USD"),
        (json!({"storage_account_type": "Standard_LRS", "disk_size_gb": 32767}), "1000 USD"),
        (json!({"disk_size_gb": 40000}), "disks this large"),
        (json!({"storage_account_type": "PremiumV2_LRS"}), "730*128*0.0001 USD"),
        (json!({"storage_account_type": "PremiumV2_LRS", "disk_iops_read_write": 5000, "disk_mbps_read_write": 200}), "730*128*0.0001 + 730*2000*0.00001 + 730*75*0.001 USD"),
        (json!({"storage_account_type": "UltraSSD_LRS"}), "leave their performance"),
        (json!({"storage_account_type": "Tape_LRS"}), "disks of this kind"),
    ]);
}

#[test]
#[rustfmt::skip]
fn gcp() {
    let gpu = json!([{"count": 1}]);
    check("google_compute_instance", json!({"zone": "us-central1-a", "machine_type": "e2-small"}), [
        (json!({}), "730*0.02 + 10*0.05 USD"),
        (json!({"machine_type": "zones/us-central1-a/machineTypes/n2-standard-2"}), "730*0.1*0.5 + 10*0.05 USD"),
        (json!({"boot_disk": [{"initialize_params": [{"size": 50}]}], "scratch_disk": [{}, {}]}), "730*0.02 + 50*0.05 + 2*375*0.1 USD"),
        (json!({"boot_disk": [{"source": "existing"}]}), "730*0.02 USD"),
        (json!({"machine_type": "a2-ultragpu-1g", "guest_accelerator": gpu, "scratch_disk": [{}]}), "730*5 + 10*0.05 USD"),
        (json!({"guest_accelerator": gpu}), "added GPUs"),
        (json!({"scheduling": [{"provisioning_model": "SPOT"}]}), "spot"),
        (json!({"scheduling": [{"node_affinities": [{}]}]}), "dedicated"),
        (json!({"boot_disk": [{"initialize_params": [{"image": "windows-cloud/windows-2022"}]}]}), "Windows"),
    ]);
    check("google_compute_disk", json!({"zone": "us-central1-f", "size": 100}), [
        (json!({"type": "pd-extreme", "provisioned_iops": 2500}), "100*0.2 + 2500*0.1 USD"),
        (json!({"type": "hyperdisk-balanced"}), "Hyperdisks"),
    ]);
    check("google_compute_region_disk", json!({"region": "us-central1"}), [(json!({"size": 200}), "200*0.1 USD")]);
}

#[test]
#[rustfmt::skip]
fn hetzner() {
    let no_ipv4 = json!([{"ipv4_enabled": false}]);
    check("hcloud_server", json!({"location": "fsn1", "server_type": "cax21"}), [
        (json!({"location": null, "datacenter": "fsn1-dc14"}), "11 EUR"),
        (json!({"public_net": no_ipv4}), "10 EUR"),
        (json!({"backups": true}), "11 + 10*0.25 EUR"),
        (json!({"backups": true, "public_net": no_ipv4}), "10 + 10*0.25 EUR"),
        (json!({"location": "ash", "server_type": "cpx11"}), "7 USD"),
        // The server is listed in dollars only, and the address in euros only.
        (json!({"location": "ash", "server_type": "cpx11", "public_net": no_ipv4}), "no price for"),
        (json!({"location": null}), "the region is not known"),
    ]);
    check("hcloud_volume", json!({"server_id": 1}), [(json!({"size": 50}), "50*0.05 EUR")]);
    check("hcloud_primary_ip", json!({}), [(json!({"type": "ipv4"}), "1 EUR")]);
}

#[test]
fn free_types_stay_quiet_and_all_others_are_named() {
    let outcome = |kind| outcome(creation(kind, json!({"type": "ipv6"})), &prices());
    for kind in ["terraform_data", "random_pet", "aws_iam_role", "aws_route", "hcloud_primary_ip"] {
        assert_eq!(outcome(kind), "", "{kind}");
    }
    for kind in ["aws_mq_broker", "azurerm_windows_virtual_machine", "oci_core_instance"] {
        assert_eq!(outcome(kind), "resources of this type are not priced", "{kind}");
    }
}

#[test]
fn published_estimates_are_matched_within_two_percent() {
    let Some((cases, sheets)) = shared("expected-costs.tsv").zip(shared("prices")) else { return };
    let (cases, prices) =
        (std::fs::read_to_string(cases).unwrap(), load_sheets(&[sheets]).unwrap());
    assert!(cases.lines().count() > 30);
    for case in cases.lines().skip(1) {
        let [kind, region, attributes, monthly, ..] = case.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{case}");
        };
        let place = if kind.starts_with("azurerm") { "location" } else { "region" };
        let own: Value = attributes.parse().unwrap();
        let common = if own["location"].is_null() { json!({place: region}) } else { json!({}) };
        let estimate = estimated(creation(kind, with(&common, own)), &prices);
        assert_eq!(estimate.unpriced, [], "{case}");
        let error = (estimate.totals[0].delta - sum(monthly)).abs();
        assert!(error <= sum(monthly) * sum("0.02"), "{case}: {estimate:?}");
    }
}

#[test]
#[rustfmt::skip]
fn a_hetzner_cluster_and_an_azure_arm_machine_with_two_data_disks() {
    let node = json!({"location": "fsn1", "server_type": "cax21", "backups": true});
    let disk = |kind, more| with(&json!({"location": "westeurope", "storage_account_type": kind}), more);
    let plan = plan([
        created("hcloud_server.node[0]", node.clone()),
        created("hcloud_server.node[1]", node.clone()),
        created("hcloud_server.node[2]", with(&node, json!({"public_net": [{"ipv4_enabled": false}]}))),
        created("hcloud_volume.data", json!({"size": 100})),
        created("hcloud_load_balancer.api", json!({"location": "fsn1", "load_balancer_type": "lb11"})),
        created("hcloud_network.private", json!({})),
        created("azurerm_linux_virtual_machine.arm", json!({"location": "westeurope", "size": "Standard_D2ps_v5", "os_disk": [{"storage_account_type": "Premium_LRS"}]})),
        created("azurerm_managed_disk.logs", disk("Premium_LRS", json!({"disk_size_gb": 200}))),
        created("azurerm_managed_disk.data", disk("PremiumV2_LRS", json!({"disk_size_gb": 500, "disk_iops_read_write": 4000, "disk_mbps_read_write": 150}))),
        created("azurerm_virtual_machine_data_disk_attachment.data", json!({})),
    ]);
    let estimate = estimated(plan, &prices());
    // Two servers with an address and one without, their backups, the volume and the load balancer.
    let euros = sum("2*11 + 10 + 3*10*0.25 + 100*0.05 + 6");
    // The machine, a P4 and a P15, then gigabytes and what exceeds 3,000 IOPS and 125 MBps.
    let dollars = sum("730*0.1 + 5 + 40 + 730*500*0.0001 + 730*1000*0.00001 + 730*25*0.001");
    assert_eq!(estimate.totals.iter().map(|it| it.after).collect::<Vec<_>>(), [euros, dollars]);
    assert_eq!(estimate.change(), "+50.50 EUR and +180.05 USD");
}
