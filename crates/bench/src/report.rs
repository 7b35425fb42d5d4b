//! Figures, their aims, and the Markdown table.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::time::Duration;

pub const MIB: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Quantity {
    Time(Duration),
    Bytes(u64),
    ExactBytes(u64),
    Count(u64),
    /// Of one core.
    CpuShare(f64),
    PerSecond(f64),
    BytesPerSecond(f64),
}

impl Quantity {
    fn value(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(amount) | Self::ExactBytes(amount) | Self::Count(amount) => amount as f64,
            Self::CpuShare(share) => share,
            Self::PerSecond(rate) | Self::BytesPerSecond(rate) => rate,
        }
    }
}

impl From<Duration> for Quantity {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

impl Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.value();
        let (scaled, unit) = match self {
            Self::Count(count) => return count.fmt(formatter),
            Self::ExactBytes(count) => return write!(formatter, "{count} bytes"),
            Self::CpuShare(_) => (value * 100.0, "% of a core"),
            Self::Time(_) => (value * 1e3, " ms"),
            Self::Bytes(_) => (value / MIB as f64, " MiB"),
            Self::PerSecond(_) => (value, "/s"),
            Self::BytesPerSecond(_) => (value / MIB as f64, " MiB/s"),
        };
        let decimals = match scaled {
            _ if scaled.fract() == 0.0 => 0,
            ..1.0 => 3,
            ..10.0 => 2,
            ..100.0 => 1,
            _ => 0,
        };
        write!(formatter, "{scaled:.decimals$}{unit}")
    }
}

#[derive(Clone, Copy)]
pub enum Aim {
    AtMost(Quantity),
    AtLeast(Quantity),
    RatioAtMost(f64),
    RatioAtLeast(f64),
}

impl Aim {
    pub const fn millis(limit: u64) -> Self {
        Self::AtMost(Quantity::Time(Duration::from_millis(limit)))
    }

    pub const fn mebibytes(limit: u64) -> Self {
        Self::AtMost(Quantity::Bytes(limit * MIB))
    }
}

impl Display for Aim {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(limit) => write!(formatter, "≤ {limit}"),
            Self::AtLeast(limit) => write!(formatter, "≥ {limit}"),
            Self::RatioAtMost(limit) => write!(formatter, "≤ {limit}×"),
            Self::RatioAtLeast(limit) => write!(formatter, "≥ {limit}×"),
        }
    }
}

enum Floor {
    Measured(String, Quantity),
    /// Says which peer, and why.
    Missing(String),
}

pub struct Row {
    name: String,
    figure: Quantity,
    floor: Option<Floor>,
    aim: Option<Aim>,
}

impl Row {
    pub fn new(name: impl Into<String>, figure: impl Into<Quantity>) -> Self {
        Self { name: name.into(), figure: figure.into(), floor: None, aim: None }
    }

    pub fn floor(self, name: impl Into<String>, floor: impl Into<Quantity>) -> Self {
        Self { floor: Some(Floor::Measured(name.into(), floor.into())), ..self }
    }

    pub fn missing_peer(self, name: &str, reason: &anyhow::Error) -> Self {
        Self { floor: Some(Floor::Missing(format!("**no {name}**: {reason:#}"))), ..self }
    }

    pub fn aim(self, aim: Aim) -> Self {
        Self { aim: Some(aim), ..self }
    }

    fn ratio(&self) -> Option<f64> {
        match self.floor.as_ref()? {
            Floor::Measured(_, floor) => Some(self.figure.value() / floor.value()),
            Floor::Missing(_) => None,
        }
    }

    fn verdict(&self, aim: Aim) -> &'static str {
        let met = match aim {
            Aim::AtMost(limit) => Some(self.figure.value() <= limit.value()),
            Aim::AtLeast(limit) => Some(self.figure.value() >= limit.value()),
            Aim::RatioAtMost(limit) => self.ratio().map(|ratio| ratio <= limit),
            Aim::RatioAtLeast(limit) => self.ratio().map(|ratio| ratio >= limit),
        };
        match met {
            Some(true) => "met",
            Some(false) => "**missed**",
            None => "**not measured**",
        }
    }
}

pub fn print_head(heading: &str) -> io::Result<()> {
    let columns = "| Measurement | Figure | Floor or peer | Ratio | Aim | Result |";
    writeln!(io::stdout(), "{heading}\n\n{columns}\n|---|--:|---|--:|---|---|")
}

pub fn print_rows(rows: &[Row]) -> io::Result<()> {
    rows.iter().try_for_each(|row| {
        let cells = [
            Some(row.name.clone()),
            Some(row.figure.to_string()),
            row.floor.as_ref().map(|floor| match floor {
                Floor::Measured(name, floor) => format!("{floor} ({name})"),
                Floor::Missing(reason) => reason.clone(),
            }),
            row.ratio().map(|ratio| format!("{ratio:.2}×")),
            row.aim.map(|aim| aim.to_string()),
            row.aim.map(|aim| row.verdict(aim).into()),
        ];
        let cells =
            cells.map(|cell| cell.unwrap_or_default().replace('|', "\\|").replace('\n', " "));
        writeln!(io::stdout(), "| {} |", cells.join(" | "))
    })
}

pub fn print_failure(name: &str) -> io::Result<()> {
    writeln!(io::stdout(), "| {name} | | | | | **failed** |")
}
