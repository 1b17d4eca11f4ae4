use super::*;

const AWS: &str = include_str!("../testdata/aws.json");

fn volume(size: u32) -> Value {
    json!({"region": "us-east-1", "size": size})
}

#[test]
fn a_plan_by_the_real_aws_provider() {
    let plain = sum("730*0.01 + 8*0.1");
    let ireland = sum("730*0.02 + 20*0.05 + 100*0.1");
    let total = (plain + plain + ireland).normalize();
    let cost = |address, after| json!({"address": address, "currency": "USD", "before": "0", "after": after});
    let gap = |address, reason| json!({"address": address, "reason": reason, "is_deletion": false});
    let expected = json!({
        "totals": [{"currency": "USD", "before": "0", "after": total, "delta": "41.8"}],
        "resources": [
            cost("aws_instance.plain[0]", plain),
            cost("aws_instance.plain[1]", plain),
            cost(r#"module.server["a.b"].aws_instance.this"#, ireland),
        ],
        "unpriced": [
            gap("aws_ebs_volume.secret", "size is sensitive"),
            gap("aws_ebs_volume.unknown", "size is not known until apply"),
            gap("aws_ebs_volume.unknown_type", "type is not known until apply"),
            gap("aws_instance.spot", "spot and reserved-capacity machines are not priced"),
            gap("aws_instance.unknown", "instance_type is not known until apply"),
        ],
        "usage_based": [{"address": "aws_sqs_queue.uncovered", "quantities": []}],
    });
    let actual = json!(estimated(AWS, &prices()));
    for (key, expected) in expected.as_object().unwrap() {
        assert_eq!(actual[key], *expected);
    }
}

#[test]
fn changes_planned_by_the_real_aws_provider() {
    let estimate = estimated(include_str!("../testdata/aws_changes.json"), &prices());
    let expected = [
        ("aws_db_instance.main", "0", "730*0.2 + 50*0.1"),
        ("aws_ebs_volume.counted[0]", "10*0.1", "10*0.1"),
        ("aws_ebs_volume.counted[1]", "0", "10*0.1"),
        ("aws_ebs_volume.deleted", "40*0.1", "0"),
        ("aws_ebs_volume.replaced", "100*0.1", "200*0.1"),
        ("aws_ecs_service.api", "0", "3*730*0.5*0.04 + 3*730*2*0.004"),
        ("aws_elasticache_replication_group.cache", "0", "2*730*0.03"),
        ("aws_instance.resized", "730*0.01 + 30*0.1", "730*0.1 + 30*0.1"),
        ("aws_nat_gateway.out", "0", "730*0.05"),
        // In Ireland, each with the template of its own instance of a module inside it.
        (r#"module.fleet["large"].aws_autoscaling_group.this"#, "0", "2*730*0.02 + 2*50*0.1"),
        (r#"module.fleet["small"].aws_autoscaling_group.this"#, "0", "2*730*0.02 + 2*20*0.1"),
    ];
    assert_eq!(estimate.unpriced, []);
    let actual: Vec<_> =
        estimate.resources.iter().map(|r| (&*r.address, r.before, r.after)).collect();
    assert_eq!(actual, expected.map(|(address, before, after)| (address, sum(before), sum(after))));
}

#[test]
fn a_reference_finds_its_instance_or_needs_all_to_agree() {
    let template = |key, machine| {
        created(&format!("aws_launch_template.a[{key}]"), json!({"instance_type": machine}))
    };
    let after = json!({"region": "us-east-1", "min_size": 1, "launch_template": [{}]});
    let mut group = created("aws_autoscaling_group.b[1]", after);
    group["change"]["after_unknown"] = json!({"launch_template": [{"id": true}]});
    for (references, second, expected) in [
        (
            json!(["aws_launch_template.a[0].id", "aws_launch_template.a[0]"]),
            "t3.large",
            "0 to 8.1 USD",
        ),
        (json!(["aws_launch_template.a", "count.index"]), "t3.large", "0 to 73.8 USD"),
        (json!(["local.template"]), "t3.micro", "0 to 8.1 USD"),
        (json!(["local.template"]), "t3.large", "launch_template.id or name may point at any"),
        (json!(["data.aws_launch_template.c"]), "t3.micro", "its launch template cannot be found"),
    ] {
        let mut plan = plan([template(0, "t3.micro"), template(1, second), group.clone()]);
        let expressions = json!({"launch_template": [{"id": {"references": references}}]});
        let block = json!({"address": "aws_autoscaling_group.b", "expressions": expressions});
        plan["configuration"] = json!({"root_module": {"resources": [block]}});
        let actual = outcome(plan, &prices());
        assert!(actual.starts_with(expected), "{references}: {actual}");
    }
}

#[test]
fn a_kept_group_changes_with_its_template_and_a_cache_with_what_is_written() {
    let update = |before: Value, key: &str, value: Value| {
        let mut after = before.clone();
        after[key] = value;
        json!({"actions": ["update"], "before": before, "after": after})
    };
    let group = json!({"region": "us-east-1", "min_size": 1, "launch_template": [{"id": "lt-1"}]});
    for (machine, expected) in [("t3.large", "8.1 to 73.8 USD"), ("t9.odd", "no price for ec2")] {
        let template = json!({"id": "lt-1", "instance_type": "t3.micro"});
        let plan = plan([
            resource("aws_launch_template.a", update(template, "instance_type", machine.into())),
            resource(
                "aws_autoscaling_group.a",
                json!({"actions": ["no-op"], "before": group, "after": group}),
            ),
        ]);
        assert!(outcome(plan, &prices()).starts_with(expected), "{machine}");
    }
    let cache = json!({"region": "us-east-1", "node_type": "cache.t4g.small",
        "num_cache_clusters": 3, "num_node_groups": 1, "replicas_per_node_group": 2});
    for (key, value) in [("num_cache_clusters", 2), ("replicas_per_node_group", 1)] {
        let change = update(cache.clone(), key, value.into());
        let plan = plan([resource("aws_elasticache_replication_group.a", change)]);
        assert_eq!(outcome(plan, &prices()), "65.7 to 43.8 USD", "{key}");
    }
    let after =
        json!({"region": "us-east-1", "node_type": "cache.t4g.small", "num_cache_clusters": 3});
    let replaced = json!({"actions": ["delete", "create"], "before": cache, "after": after});
    let plan = plan([resource("aws_elasticache_replication_group.a", replaced)]);
    assert_eq!(outcome(plan, &prices()), "65.7 to 65.7 USD");
}

#[test]
fn without_a_region_of_its_own_a_resource_has_its_providers() {
    // Before version 6, the provider gave resources no `region`.
    let mut plan: Value = AWS.parse().unwrap();
    for resource in plan["resource_changes"].as_array_mut().unwrap() {
        resource["change"]["after"]["region"].take();
    }
    assert_eq!(outcome(&plan, &prices()), outcome(AWS, &prices()));

    plan["configuration"]["root_module"]["variables"]["region"]["sensitive"] = true.into();
    assert_eq!(outcome(&plan, &prices()).matches("the region is not known").count(), 2);
}

#[test]
fn each_action_has_its_before_and_after() {
    for (actions, expected) in [
        (json!(["no-op"]), "1 to 3 USD"),
        (json!(["update"]), "1 to 3 USD"),
        (json!(["create", "delete"]), "1 to 3 USD"),
        (json!(["delete"]), "1 to 0 USD"),
        (json!(["forget"]), ""),
        (json!(["forget", "create"]), "0 to 3 USD"),
    ] {
        let change = json!({"actions": actions, "before": volume(10), "after": volume(30)});
        let plan = plan([resource("aws_ebs_volume.a", change)]);
        assert_eq!(outcome(plan, &prices()), expected, "{actions}");
    }
}

#[test]
fn totals_keep_currencies_apart_and_leave_out_half_known_resources() {
    let kept = |values: Value| json!({"actions": ["no-op"], "before": values, "after": values});
    let odd = json!({"region": "us-east-1", "size": 10, "type": "unheard-of"});
    let plan = plan([
        resource("aws_ebs_volume.kept", kept(volume(100))),
        resource("aws_ebs_volume.kept_odd", kept(odd.clone())),
        resource("aws_mq_broker.kept", kept(json!({}))),
        resource("aws_ebs_volume.kept_unsized", kept(json!({"size": -1}))),
        resource("aws_mq_broker.gone", json!({"actions": ["delete"], "before": {}})),
        resource("aws_ebs_volume.gone", json!({"actions": ["delete"], "before": volume(40)})),
        resource(
            "aws_ebs_volume.odd",
            json!({"actions": ["update"], "before": volume(10), "after": odd}),
        ),
        resource("hcloud_volume.new", json!({"actions": ["create"], "after": {"size": 20}})),
    ]);
    let estimate = estimated(plan, &prices());
    let totals = json!([
        {"currency": "EUR", "before": "0", "after": "1", "delta": "1"},
        {"currency": "USD", "before": "14", "after": "10", "delta": "-4"},
    ]);
    assert_eq!(json!(estimate.totals), totals);
    let unpriced: Vec<_> =
        estimate.unpriced.iter().map(|it| (&*it.address, it.is_deletion)).collect();
    assert_eq!(unpriced, [("aws_mq_broker.gone", true), ("aws_ebs_volume.odd", false)]);
    let unchanged: Vec<_> = estimate.unpriced_unchanged.iter().map(|it| &it.address).collect();
    assert_eq!(unchanged, ["aws_ebs_volume.kept_odd", "aws_ebs_volume.kept_unsized"]);
}

#[test]
fn a_sensitive_value_never_reaches_the_inventory() {
    let values = json!({
        "region": "us-east-1", "instance_type": "t3.micro",
        "root_block_device": [{"volume_size": 4242}],
    });
    for side in ["before_sensitive", "after_sensitive"] {
        for mask in [
            json!(true),
            json!({"root_block_device": true}),
            json!({"root_block_device": [true]}),
            json!({"root_block_device": [{"volume_size": true}]}),
        ] {
            let change =
                json!({"actions": ["update"], "before": values, "after": values, side: mask});
            let stored = json!(inventory(plan([resource("aws_instance.a", change)]))).to_string();
            assert!(stored.contains("is sensitive") && !stored.contains("4242"), "{stored}");
        }
    }
}

#[test]
fn a_default_stands_in_only_for_what_waits_on_no_other_resource() {
    for (passed_in, expected) in [
        (json!({"constant_value": null}), "0 to 8.1 USD"),
        (json!({"references": ["var.size", "count.index"]}), "0 to 8.1 USD"),
        (
            json!({"references": ["aws_ebs_snapshot.a.volume_size"]}),
            "root_block_device.volume_size is not known until apply",
        ),
    ] {
        let after =
            json!({"region": "us-east-1", "instance_type": "t3.micro", "root_block_device": [{}]});
        let mut plan = creation("aws_instance", after);
        let resource = &mut plan["resource_changes"][0];
        resource["module_address"] = r#"module.outer["\"].x"].module.inner[0]"#.into();
        resource["change"]["after_unknown"] = json!({"root_block_device": [{"volume_size": true}]});
        let disk = json!({"root_block_device": [{"volume_size": {"references": ["var.gb"]}}]});
        let inner = json!({
            "expressions": {"gb": {"references": ["var.disk.size", "var.disk"]}},
            "module": {"resources": [{"address": "aws_instance.this", "expressions": disk}]},
        });
        let outer = json!({"expressions": {"disk": passed_in}, "module": {"module_calls": {"inner": inner}}});
        plan["configuration"] = json!({"root_module": {"module_calls": {"outer": outer}}});
        assert_eq!(outcome(plan, &prices()), expected);
    }
}

#[test]
fn what_is_declared_on_its_own_is_not_counted_again_with_its_machine() {
    let disk = "projects/p/zones/us-central1-a/disks/d";
    let objects = [
        ("aws_ebs_volume.a", json!({"id": "vol-1", "region": "us-east-1", "size": 100})),
        (
            "aws_instance.a",
            json!({"region": "us-east-1", "instance_type": "t3.micro",
                "ebs_block_device": [{"volume_id": "vol-1", "volume_size": 100}]}),
        ),
        ("google_compute_disk.a", json!({"id": disk, "zone": "us-central1-a", "size": 100})),
        (
            "google_compute_instance.a",
            json!({"zone": "us-central1-a", "machine_type": "e2-small", "boot_disk": [
                {"source": format!("https://example.test/v1/{disk}"), "initialize_params": [{"size": 100}]}]}),
        ),
        ("hcloud_primary_ip.a", json!({"id": "7", "type": "ipv4"})),
        (
            "hcloud_server.a",
            json!({"location": "fsn1", "server_type": "cax21", "public_net": [{"ipv4": 7}]}),
        ),
    ];
    let deleted =
        |(address, before)| resource(address, json!({"actions": ["delete"], "before": before}));
    let estimate = estimated(plan(objects.map(deleted)), &prices());
    let before: Vec<_> = estimate.resources.iter().map(|cost| cost.before).collect();
    assert_eq!(before, ["100*0.1", "730*0.01 + 8*0.1", "100*0.05", "730*0.02", "1", "10"].map(sum));
}
