//! EC2, EBS, EKS and Fargate.

use jiff::civil::{Date, date};
use rust_decimal::Decimal;

use crate::cost::catalog::{Items, fleet, hourly};
use crate::cost::item::Item;
use crate::cost::object::{Gap, Object, exclude};
use crate::plan::Action;

/// The day from which each minor version of Kubernetes, and all before it, costs extra on EKS.
const EXTENDED_SUPPORT: [(u32, Date); 5] = [
    (31, date(2025, 11, 26)),
    (32, date(2026, 3, 23)),
    (33, date(2026, 7, 29)),
    (34, date(2026, 12, 2)),
    (35, date(2027, 3, 27)),
];

/// What a launch template says of its machines.
#[derive(Default, PartialEq)]
struct Template {
    machine: Option<String>,
    disks: Vec<Item>,
}

impl Template {
    /// The one that the object's `launch_template` names, or an empty one if it has no such block.
    fn of(it: &Object) -> Result<Self, Gap> {
        if !it.has("launch_template")? {
            return Ok(Self::default());
        }
        let link = it.block("launch_template")?;
        let pinned = link.text("version").ok().flatten().and_then(|text| text.parse().ok());
        link.inherit(&["id", "name"], "aws_launch_template", |it| Self::read(it, pinned))?
            .ok_or(Gap::Elsewhere("launch template"))
    }

    fn read(it: &Object, pinned: Option<Decimal>) -> Result<Self, Gap> {
        let first = (it.resource.action() == Action::Create).then_some(Decimal::ONE);
        if pinned.is_some() && pinned != it.number("latest_version")?.or(first) {
            return Err(Gap::Elsewhere("version of the launch template"));
        }
        exclude("spot and reserved-capacity machines", it.has("instance_market_options")?)?;
        shared_hardware(it.block("placement")?.text("tenancy")?)?;
        let mut disks = Vec::new();
        for mapping in it.blocks("block_device_mappings")? {
            for ebs in mapping.blocks("ebs")? {
                disks.extend(device(&ebs)?);
            }
        }
        Ok(Self { machine: it.text("instance_type")?.map(Into::into), disks })
    }

    /// One machine, with a disk of `default_size` if the template has none.
    fn bill(self, machine: &str, default_size: Decimal) -> Vec<Item> {
        let default = Item::new("ebs", "gp2", "GB-month").quantity(default_size);
        let disks = if self.disks.is_empty() { vec![default] } else { self.disks };
        [vec![hourly("ec2", machine)], disks].concat()
    }
}

fn shared_hardware(tenancy: Option<&str>) -> Result<(), Gap> {
    exclude("dedicated machines", tenancy.is_some_and(|kind| kind != "default"))
}

/// Also reads a launch configuration, which has the same attributes.
pub fn instance(it: &Object) -> Items {
    let is_spot = it.has("instance_market_options")? || it.text("spot_price")?.is_some();
    exclude("spot and reserved-capacity machines", is_spot)?;
    shared_hardware(it.text("tenancy")?.or(it.text("placement_tenancy")?))?;
    exclude("Windows machines", it.is_on("get_password_data")?)?;

    let machine = it.text("instance_type")?;
    let is_whole = machine.is_some() && it.has("root_block_device")?;
    let template = if is_whole { Template::default() } else { Template::of(it)? };
    let machine = machine.or(template.machine.as_deref());
    let mut items = vec![hourly("ec2", machine.ok_or_else(|| it.unknown("instance_type"))?)];
    let mut devices = it.blocks("ebs_block_device")?;
    if it.has("root_block_device")? || template.disks.is_empty() {
        devices.insert(0, it.block("root_block_device")?);
    } else {
        items.extend(template.disks);
    }
    for block in devices {
        // State also lists the volumes that were attached later.
        if !block.points_at("volume_id", "aws_ebs_volume")? {
            items.extend(device(&block)?);
        }
    }
    Ok(items)
}

pub fn group(it: &Object) -> Items {
    exclude("groups of mixed machines", it.has("mixed_instances_policy")?)?;
    let one = if it.has("launch_template")? {
        let mut template = Template::of(it)?;
        let machine = template.machine.take().ok_or_else(|| it.unknown("instance_type"))?;
        template.bill(&machine, 8.into())
    } else {
        it.inherit(&["launch_configuration"], "aws_launch_configuration", instance)?
            .ok_or(Gap::Elsewhere("launch configuration"))?
    };
    let least = it.required_count("min_size")?;
    fleet(one, it.count("desired_capacity")?.unwrap_or_default().max(least))
}

pub fn node_group(it: &Object) -> Items {
    exclude("spot machines", it.text("capacity_type")?.is_some_and(|kind| kind != "ON_DEMAND"))?;
    exclude("Windows machines", it.text("ami_type")?.is_some_and(|it| it.starts_with("WINDOWS")))?;
    let mut template = Template::of(it)?;
    let inherited = template.machine.take();
    let machine = it.first_text("instance_types")?.or(inherited.as_deref()).unwrap_or("t3.medium");
    let one = template.bill(machine, it.number("disk_size")?.unwrap_or(20.into()));
    fleet(one, it.block("scaling_config")?.required_count("desired_size")?)
}

pub fn eks_cluster(it: &Object) -> Items {
    let minor = it.text("version")?.and_then(|text| text.split('.').nth(1)?.parse::<u32>().ok());
    let is_old = minor.is_some_and(|minor| {
        EXTENDED_SUPPORT.iter().any(|(last, from)| minor <= *last && *from <= it.scene.today)
    });
    let mut items = vec![hourly("eks", "cluster")];
    if is_old && !it.block("upgrade_policy")?.is("support_type", "STANDARD")? {
        items.push(hourly("eks", "extended_support_surcharge"));
    }
    // Auto Mode starts machines of its own.
    items.extend(it.block("compute_config")?.is_on("enabled")?.then(Item::unlisted_usage));
    Ok(items)
}

/// Tasks on EC2 are paid for with their machines.
pub fn ecs_service(it: &Object) -> Items {
    let mut capacity: Vec<&str> = it.text("launch_type")?.into_iter().collect();
    for strategy in it.blocks("capacity_provider_strategy")? {
        capacity.push(strategy.required_text("capacity_provider")?);
    }
    exclude("services that leave their launch type to the cluster", capacity.is_empty())?;
    exclude("spot tasks", capacity.contains(&"FARGATE_SPOT"))?;
    if !capacity.contains(&"FARGATE") {
        return Ok(Vec::new());
    }
    let task = it.inherit(&["task_definition"], "aws_ecs_task_definition", fargate_task)?;
    fleet(
        task.ok_or(Gap::Elsewhere("task definition"))?,
        it.count("desired_count")?.unwrap_or_default(),
    )
}

fn fargate_task(it: &Object) -> Items {
    let platform = it.block("runtime_platform")?;
    let system = platform.text("operating_system_family")?;
    exclude("Windows tasks", system.is_some_and(|name| name != "LINUX"))?;
    let sku = platform.text("cpu_architecture")?.unwrap_or("x86_64").to_lowercase();
    // Either is in 1,024ths, unless it names its unit.
    let item = |name: &str, word: &str, unit: &str| -> Result<Item, Gap> {
        let text = it.required_text(name)?.to_lowercase();
        let (number, parts) = text.strip_suffix(word).map_or((&*text, 1024), |whole| (whole, 1));
        let number = number.trim().parse::<Decimal>().ok().filter(Decimal::is_sign_positive);
        let quantity = number.ok_or_else(|| it.unexpected(name))? / Decimal::from(parts);
        Ok(Item::new("fargate", &sku, unit).variant(name).quantity(quantity))
    };
    Ok(vec![item("cpu", "vcpu", "vCPU-hour")?, item("memory", "gb", "GB-hour")?])
}

pub fn ebs_volume(it: &Object) -> Items {
    volume(it, it.text("type")?, it.required_number("size")?)
}

fn device(it: &Object) -> Items {
    volume(it, it.text("volume_type")?, it.number("volume_size")?.unwrap_or(8.into()))
}

fn volume(it: &Object, kind: Option<&str>, size: Decimal) -> Items {
    let kind = kind.unwrap_or("gp2");
    let ebs = |unit, quantity| Item::new("ebs", kind, unit).quantity(quantity);
    let mut items = vec![ebs("GB-month", size)];
    match kind {
        "gp3" => items.extend([
            ebs("IOPS-month", it.number("iops")?.unwrap_or_default()).above(3000),
            ebs("MBps-month", it.number("throughput")?.unwrap_or_default()).above(125),
        ]),
        "io1" | "io2" => items.push(ebs("IOPS-month", it.required_number("iops")?)),
        _ => {}
    }
    Ok(items)
}
