//! The clients over real HTTP on loopback, against answers written from the APIs' documentation and
//! against recorded ones.

mod clouds;
mod faults;
mod recorded;

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::{Fetcher, Row};
use crate::config::PriceSettings;
use crate::cost::Need;

/// Gives its answers in order, with `HERE` in them replaced by its own address.
struct Api {
    address: Url,
    requests: Arc<Mutex<Vec<(Url, HeaderMap)>>>,
}

impl Api {
    async fn answering(answers: impl IntoIterator<Item = (u16, String)>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let here = format!("http://{}", listener.local_addr().unwrap());
        let api = Self { address: here.parse().unwrap(), requests: Arc::default() };
        let (answers, requests) =
            (Arc::new(Mutex::new(VecDeque::from_iter(answers))), api.requests.clone());
        let answer = move |request: Request| {
            let url = format!("{here}{}", request.uri()).parse().unwrap();
            requests.lock().unwrap().push((url, request.headers().clone()));
            let (status, body) =
                answers.lock().unwrap().pop_front().unwrap_or((410, String::new()));
            let headers = [("retry-after", "0"), ("location", "/moved")];
            std::future::ready((
                StatusCode::from_u16(status).unwrap(),
                headers,
                body.replace("HERE", &here),
            ))
        };
        tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(answer)).await });
        api
    }

    async fn serving(pages: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::answering(pages.into_iter().map(|page| (200, page.to_string()))).await
    }

    fn settings(&self) -> PriceSettings {
        let here = || Some(self.address.clone());
        PriceSettings {
            gcp_price_key: Some("the-key".into()),
            hetzner_price_token: Some("the-token".into()),
            aws_price_url: here(),
            azure_price_url: here(),
            gcp_price_url: here(),
            hetzner_price_url: here(),
        }
    }

    /// A line for each row, or for a need's failure.
    async fn fetch(&self, needs: &BTreeSet<Need>) -> Vec<String> {
        let outcomes = Fetcher::new(&self.settings(), true).fetch(needs).await.into_values();
        let lines = outcomes.map(|outcome| match outcome {
            Ok(rows) => rows.iter().map(line).collect(),
            Err(failure) => vec![failure.to_string()],
        });
        lines.flatten().collect()
    }

    /// The path and the decoded query of each request.
    fn asked(&self) -> Vec<String> {
        let show = |(url, _): &(Url, HeaderMap)| {
            let query = url.query_pairs().map(|(name, value)| format!(" {name}={value}"));
            format!("{}{}", url.path(), String::from_iter(query))
        };
        self.requests.lock().unwrap().iter().map(show).collect()
    }

    fn header(&self, name: &str) -> String {
        self.requests.lock().unwrap().last().unwrap().1[name].to_str().unwrap().into()
    }
}

fn line(row: &Row) -> String {
    let Row { service, sku, variant, region, unit, currency, .. } = row;
    let from = if row.tier_from.is_zero() {
        String::new()
    } else {
        format!("from {}", row.tier_from.normalize())
    };
    let line = format!(
        "{service} {sku} {variant} {region} {} {currency}/{unit} {from}",
        row.price.normalize()
    );
    Vec::from_iter(line.split_whitespace()).join(" ")
}

fn needs(cloud: &str, services: &str, region: &str) -> BTreeSet<Need> {
    let need = |service: &str| Need {
        cloud: cloud.into(),
        service: service.into(),
        region: Some(region.into()),
        currency: None,
    };
    services.split(' ').map(need).collect()
}

/// Its attributes, its unit, and the start and price of each tier.
type Product<'a> = (Value, &'a str, &'a [(&'a str, &'a str)]);

/// The `products` and the `terms` of an offer file.
fn offer(products: &[Product]) -> [String; 2] {
    let (mut listed, mut terms) = (json!({}), json!({}));
    for (index, (attributes, unit, rates)) in products.iter().enumerate() {
        let sku = format!("SKU{index}");
        listed[&sku] = json!({"sku": sku, "attributes": attributes});
        for (from, price) in *rates {
            let dimension =
                |price| json!({"unit": unit, "beginRange": from, "pricePerUnit": {"USD": price}});
            terms["OnDemand"][&sku]["term"]["priceDimensions"][from] = dimension(*price);
            terms["Reserved"][&sku]["term"]["priceDimensions"][from] = dimension("0.001");
        }
    }
    [format!(r#""products":{listed}"#), format!(r#""terms":{terms}"#)]
}

fn file([first, second]: [String; 2]) -> String {
    format!(r#"{{"formatVersion":"v1.0",{first},{second}}}"#)
}

fn with(mut object: Value, changes: Value) -> Value {
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object
}
