//! Times and sizes as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let spelt = || {
        let span = text.parse::<Span>().ok()?;
        Duration::try_from(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
    };
    let seconds = text.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()));
    let time = seconds.or_else(spelt).filter(|time| time.as_secs() <= u32::MAX.into());
    time.ok_or("write a number of seconds, or a time such as 90s, 10m, 2h or 7d")
}

pub(super) fn period(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("it must be longer than zero")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(pub u64);

const UNITS: [&str; 5] = ["", "K", "M", "G", "T"];

impl FromStr for ByteSize {
    type Err = &'static str;

    /// `G` and `GB` are powers of 1000, `Gi` and `GiB` of 1024, as in Kubernetes.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (number, unit) =
                text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
            let unit = unit.trim().to_ascii_uppercase();
            let unit = unit.strip_suffix('B').unwrap_or(&unit);
            let (unit, step) = unit.strip_suffix('I').map_or((unit, 1000_u64), |unit| (unit, 1024));
            let power = UNITS.iter().position(|known| *known == unit)?;
            number.parse::<u64>().ok()?.checked_mul(step.pow(power.try_into().ok()?))
        };
        read().map(Self).ok_or("write a whole number with a unit, such as 500MB or 20GB")
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = self.0.checked_ilog(1000).unwrap_or(0).min(4);
        write!(f, "{} {}B", self.0 / 1000_u64.pow(power), UNITS[power as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_sizes_are_read_or_refused() {
        for (text, seconds) in [
            ("90", Some(90)),
            ("1h30m", Some(5400)),
            ("7d", Some(604_800)),
            ("1mo", None),
            ("-1h", None),
        ] {
            assert_eq!(duration(text).ok().map(|time| time.as_secs()), seconds, "{text}");
        }
        for (text, bytes) in [
            ("12", Some(12)),
            ("20 gb", Some(20_000_000_000)),
            ("2Gi", Some(2 << 30)),
            ("1.5GB", None),
            ("99999999999TB", None),
        ] {
            assert_eq!(text.parse().ok(), bytes.map(ByteSize), "{text}");
        }
        assert_eq!(ByteSize(2_500_000).to_string(), "2 MB");
    }
}
