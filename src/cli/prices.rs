//! `mangrove prices`

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io::{BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::config::PriceSettings;
use crate::cost::{Circumstances, Inventory, Need};
use crate::model::Currency;
use crate::plan::Plan;
use crate::pricing::{self, Cloud, Failure, Fetcher, Row};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a price sheet, for a server that cannot reach the clouds
    Fetch(Box<Fetch>),
}

#[derive(clap::Args)]
pub struct Fetch {
    /// The sheet to write, such as prices/aws.csv
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    /// Fetch what these outputs of `show -json` use
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["cloud", "region", "service"])]
    plan: Vec<PathBuf>,

    /// Fetch this cloud's prices
    #[arg(long, required_unless_present = "plan", requires = "region")]
    cloud: Option<Cloud>,

    /// The cloud's own codes, such as eu-west-1,us-east-1
    #[arg(long, value_name = "REGIONS", value_delimiter = ',')]
    region: Vec<String>,

    /// A sheet's names, such as ec2,ebs [default: all]
    #[arg(long, value_name = "SERVICES", value_delimiter = ',')]
    service: Vec<String>,

    /// For Azure and GCP. AWS lists dollars, and Hetzner the account's currency
    #[arg(long, value_name = "CODE")]
    currency: Option<Currency>,

    #[command(flatten)]
    sources: PriceSettings,
}

pub async fn run(Command::Fetch(fetch): Command) -> Result<()> {
    let needs = match fetch.cloud {
        Some(cloud) => fetch.named_needs(cloud)?,
        None => fetch.planned_needs()?,
    };
    // Made first, so that a wrong path costs no download.
    let unwritable = || format!("cannot write {}", fetch.out.display());
    let dir = fetch.out.parent().filter(|dir| *dir != Path::new("")).unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(dir).with_context(unwritable)?;
    let rows = fetch.rows(&needs).await.context("no sheet was written")?;
    let sheet = pricing::sheet(rows)?;
    let write = || -> Result<()> {
        file.write_all(&sheet)?;
        file.as_file().set_permissions(Permissions::from_mode(0o644))?;
        file.as_file().sync_all()?;
        Ok(file.persist(&fetch.out).map(drop)?)
    };
    write().with_context(unwritable)?;
    let count = sheet.iter().filter(|byte| **byte == b'\n').count() - 1;
    eprintln!("wrote {count} prices to {}", fetch.out.display());
    Ok(())
}

impl Fetch {
    fn named_needs(&self, cloud: Cloud) -> Result<BTreeSet<Need>> {
        let mut services = cloud.services();
        if let Some(unknown) = self.service.iter().find(|it| !services.contains(it.as_str())) {
            bail!(
                "{} has no service {unknown}; it has {}",
                cloud.name(),
                Vec::from_iter(services).join(", ")
            );
        }
        services
            .retain(|it| self.service.is_empty() || self.service.iter().any(|named| named == it));
        let need = |service: &str, region: &String| Need {
            cloud: cloud.name().into(),
            service: service.into(),
            region: Some(region.to_lowercase()),
            currency: self.currency.clone(),
        };
        Ok(services.iter().flat_map(|it| self.region.iter().map(move |at| need(it, at))).collect())
    }

    fn planned_needs(&self) -> Result<BTreeSet<Need>> {
        let mut needs = BTreeSet::new();
        for path in &self.plan {
            let read = || -> Result<Plan> { Ok(Plan::parse(BufReader::new(File::open(path)?))?) };
            let plan = read().with_context(|| format!("cannot read {}", path.display()))?;
            needs.extend(
                Inventory::of(&plan, &Circumstances::of_this_process())
                    .possible_needs(self.currency.as_ref()),
            );
        }
        Ok(needs)
    }

    async fn rows(&self, needs: &BTreeSet<Need>) -> Result<Vec<Row>> {
        let mut outcomes = Fetcher::online(&self.sources).fetch(needs).await;
        // No region has every service, so one that nobody named may be absent.
        let wants_all = self.cloud.is_some() && self.service.is_empty();
        let mut rows = Vec::new();
        for need in needs {
            let region = need.region.as_deref().unwrap_or("an unknown region");
            let what = format!("{} {} in {region}", need.cloud, need.service);
            match outcomes.remove(need) {
                Some(Ok(fetched)) => rows.extend(fetched),
                Some(Err(failure @ Failure::Empty { .. })) if wants_all => {
                    eprintln!("note: {failure}")
                }
                Some(Err(failure)) => bail!("{what}: {failure}"),
                None if self.cloud.is_some() => bail!("{region:?} is not a region's code"),
                None => eprintln!("note: no price API has {what}"),
            }
        }
        for region in self.region.iter().filter(|_| wants_all) {
            let is_known = rows.iter().any(|row| row.region.eq_ignore_ascii_case(region));
            ensure!(is_known, "there are no prices for {region}; check --region");
        }
        ensure!(!rows.is_empty(), "the plans use nothing that has a list price");
        Ok(rows)
    }
}
