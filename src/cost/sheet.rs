//! Reads the rows of a price sheet. `docs/cost.md` gives the format.

use std::io::Read;

use csv::StringRecord;
use jiff::civil::Date;
use rust_decimal::Decimal;

#[derive(Debug, thiserror::Error)]
#[error("{file}, line {line}: {cause}")]
pub struct SheetError {
    pub(super) file: String,
    pub(super) line: u64,
    pub(super) cause: String,
}

/// The unit of a row that multiplies other prices and so has no currency.
pub const FACTOR: &str = "factor";

const REQUIRED: [&str; 7] = ["cloud", "service", "sku", "region", "unit", "price", "currency"];

/// What a price is for, in any letter case.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    pub cloud: &'a str,
    pub service: &'a str,
    pub sku: &'a str,
    pub region: &'a str,
    pub unit: &'a str,
    pub variant: &'a str,
}

pub struct Row<'a> {
    pub line: u64,
    pub product: Product<'a>,
    pub currency: &'a str,
    pub tier_from: Decimal,
    pub price: Decimal,
    pub date: Option<Date>,
}

pub fn read(file: &str, reader: impl Read, mut each: impl FnMut(Row)) -> Result<(), SheetError> {
    let error = |line, cause| SheetError { file: file.into(), line, cause };
    // The reader's position is after a row. It gives the row's line only if every row ends in a
    // line feed and is read up to it, so one is added, and a carriage return is left to `trim`.
    let mut csv = csv::ReaderBuilder::new()
        .terminator(csv::Terminator::Any(b'\n'))
        .has_headers(false)
        .flexible(true)
        .from_reader(reader.chain(&b"\n"[..]));
    let mut header: Option<Vec<String>> = None;
    let mut record = StringRecord::new();
    loop {
        let more = csv.read_record(&mut record);
        let line = csv.position().line().saturating_sub(1).max(1);
        if !more.map_err(|cause| error(line, format!("cannot be read as UTF-8 CSV: {cause}")))? {
            break;
        }
        match &header {
            _ if record.iter().all(|field| field.trim().is_empty()) => {}
            None => header = Some(columns(&record).map_err(|cause| error(line, cause))?),
            Some(header) => each(row(line, header, &record).map_err(|cause| error(line, cause))?),
        }
    }
    header.map(drop).ok_or_else(|| error(1, "the file is empty; start it with a header".into()))
}

fn columns(record: &StringRecord) -> Result<Vec<String>, String> {
    let names: Vec<String> = record.iter().map(|name| name.trim().to_lowercase()).collect();
    if names.iter().any(|name| name.contains('\r')) {
        return Err("lines end in a bare carriage return; save the file with LF or CRLF".into());
    }
    match REQUIRED.iter().find(|required| !names.iter().any(|name| name == *required)) {
        Some(name) => Err(format!("no column {name}; the header needs {}", REQUIRED.join(","))),
        None => Ok(names),
    }
}

fn row<'a>(line: u64, header: &[String], record: &'a StringRecord) -> Result<Row<'a>, String> {
    if record.len() != header.len() {
        return Err(format!("{} fields, but the header has {}", record.len(), header.len()));
    }
    let field = |name: &str| {
        header.iter().zip(record).find(|(column, _)| *column == name).map_or("", |(_, f)| f.trim())
    };
    let filled = |name| match field(name) {
        "" => Err(format!("{name} is empty; fill it in")),
        text => Ok(text),
    };
    let number = |name| match field(name).parse::<Decimal>() {
        Ok(number) if !number.is_sign_negative() => Ok(number),
        _ => Err(format!("{name} is {:?}; write a number such as 0.25", field(name))),
    };
    let product = Product {
        cloud: filled("cloud")?,
        service: filled("service")?,
        sku: filled("sku")?,
        region: filled("region")?,
        unit: filled("unit")?,
        variant: field("variant"),
    };
    let currency = match field("currency") {
        _ if product.unit.eq_ignore_ascii_case(FACTOR) => "",
        code if code.len() == 3 && code.bytes().all(|b| b.is_ascii_alphabetic()) => code,
        other => return Err(format!("currency is {other:?}; write a code such as USD")),
    };
    let tier_from =
        if field("tier_from").is_empty() { Decimal::ZERO } else { number("tier_from")? };
    let date = match field("date") {
        "" => None,
        text => Some(text.parse().map_err(|_| format!("date is {text:?}; write YYYY-MM-DD"))?),
    };
    Ok(Row { line, product, currency, tier_from, price: number("price")?, date })
}
