use std::fs;

use super::*;

const HEADER: &str = "cloud,service,sku,region,unit,price,currency,variant,tier_from,source";
const ROW: &str = "aws,ebs,gp2,us-east-1,GB-month,0.1,USD,,,list";

fn ten_gigabytes(prices: &Prices) -> String {
    outcome(creation("aws_ebs_volume", json!({"region": "us-east-1", "size": 10})), prices)
}

#[test]
fn a_spreadsheets_export_is_read() {
    let text = "\u{feff}Price,Currency,note,unit,region,sku,service,cloud\r\n\r\n\
        0.25, usd ,\"a, b\",GB-month,us-east-1,GP2,ebs,\"aws\"\r\n,,,,,,,\r\n";
    assert_eq!(ten_gigabytes(&sheet(text)), "0 to 2.5 USD");
}

#[test]
fn errors_name_the_file_the_line_and_the_cause() {
    for (row, cause) in [
        (ROW.replace("0.1", "cheap"), r#"price is "cheap""#),
        (ROW.replace("0.1", ""), r#"price is """#),
        (ROW.replace("0.1", "-1"), r#"price is "-1""#),
        (ROW.replace("0.1", "0,1"), "11 fields, but the header has 10"),
        (ROW.replace("0.1", "0.2"), "line 2 gives the same thing another price"),
        (ROW.replace("USD", "$"), r#"currency is "$""#),
        (ROW.replace("gp2", ""), "sku is empty"),
        (ROW.replace(",list", "x,list"), r#"tier_from is "x""#),
    ] {
        for (newline, end) in [("\n", "\n"), ("\r\n", "\r\n"), ("\n", ""), ("\r\n", "")] {
            let text = [HEADER, ROW, "", &row].join(newline) + end;
            let mut prices = Prices::default();
            let error = prices.add_sheet("a.csv", text.as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with(&format!("a.csv, line 4: {cause}")), "{text:?}: {error}");
            assert_eq!(prices.currencies().count(), 0);
        }
    }
    for (bytes, cause) in [
        (&b""[..], "line 1: the file is empty"),
        (
            b"cloud,service,sku,region,unit,price,currency,source\raws",
            "line 1: lines end in a bare",
        ),
        (b"cloud,service\n", "line 1: no column sku"),
        (b"\xff\xfec\0l\0", "line 1: cannot be read"),
    ] {
        let error = Prices::default().add_sheet("a.csv", bytes).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn tiers_that_do_not_start_at_zero_are_no_price() {
    let prices = sheet(&format!("{HEADER}\n{}", ROW.replace(",list", "5,list")));
    assert!(ten_gigabytes(&prices).starts_with("no price for ebs gp2"));
}

#[test]
fn an_absurd_price_does_not_overflow() {
    let prices = sheet(&format!("{HEADER}\n{}", ROW.replace("0.1", &Decimal::MAX.to_string())));
    assert_eq!(ten_gigabytes(&prices), format!("0 to {} USD", Decimal::MAX));
}

#[test]
fn later_files_and_directories_override_earlier_ones() {
    let temp = tempfile::tempdir().unwrap();
    let dirs = ["list", "deal"].map(|name| temp.path().join(name));
    let error = || format!("{:#}", load_sheets(&dirs).unwrap_err());
    assert!(error().contains("cannot list"));
    dirs.iter().for_each(|dir| fs::create_dir(dir).unwrap());
    assert!(error().contains("holds no .csv file"));

    let files =
        [("list/b.csv", "0.2"), ("list/a.csv", "0.1"), ("list/c.md", "?"), ("deal/a.csv", "0.3")];
    for (file, price) in files {
        fs::write(temp.path().join(file), format!("{HEADER}\n{}", ROW.replace("0.1", price)))
            .unwrap();
    }
    assert_eq!(ten_gigabytes(&load_sheets(&dirs[..1]).unwrap()), "0 to 2 USD");
    assert_eq!(ten_gigabytes(&load_sheets(&dirs).unwrap()), "0 to 3 USD");
}

#[test]
fn an_override_replaces_every_tier() {
    let free_from_five = ROW.replace("0.1", "0").replace(",list", "5,list");
    let mut prices = sheet(&format!("{HEADER}\n{ROW}\n{free_from_five}"));
    assert_eq!(ten_gigabytes(&prices), "0 to 0.5 USD");
    prices.add_sheet("b.csv", format!("{HEADER}\n{ROW}").as_bytes()).unwrap();
    assert_eq!(ten_gigabytes(&prices), "0 to 1 USD");
}

#[test]
fn an_estimate_has_the_date_of_the_oldest_row_that_it_used() {
    let text = |disk: &str| {
        format!(
            "cloud,service,sku,region,unit,price,currency,date\n\
             aws,ec2,t3.micro,global,hour,0.01,USD,2026-03-01\n\
             aws,ec2,unused,global,hour,1,USD,2020-01-01\n\
             aws,ebs,gp2,global,GB-month,0.1,USD,{disk}"
        )
    };
    let plan = creation("aws_instance", json!({"instance_type": "t3.micro"}));
    for (disk, dating) in [("2026-02-01", "2026-02-01"), ("", "2026-03-01 and undated ones")] {
        let basis = estimated(&plan, &sheet(&text(disk))).basis();
        assert_eq!(basis, format!(" (from 0.00 to 8.10 USD; prices of {dating})"));
    }
    let error = Prices::default().add_sheet("a.csv", text("May").as_bytes()).unwrap_err();
    assert_eq!(error.to_string(), r#"a.csv, line 4: date is "May"; write YYYY-MM-DD"#);
}
