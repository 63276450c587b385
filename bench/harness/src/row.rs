//! A row of the table: a figure, its target, and whether that is met.

use comfy_table::{Table, presets};
use serde_json::{Value, json};

use crate::sample::{Sample, rounded};

/// A limit on libdive's median.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// At most this many times the other's median.
    TimesOther(f64),
}

pub const HALF: Target = Target::TimesOther(0.5);

pub struct Row {
    figure: String,
    unit: &'static str,
    ours: Sample,
    other: Option<(&'static str, Sample)>,
    target: Option<Target>,
}

impl Row {
    pub fn new(figure: impl Into<String>, unit: &'static str, ours: impl Into<Sample>) -> Self {
        Self { figure: figure.into(), unit, ours: ours.into(), other: None, target: None }
    }

    /// Adds the same figure for an alternative.
    pub fn beside(mut self, name: &'static str, other: impl Into<Sample>) -> Self {
        self.other = Some((name, other.into()));
        self
    }

    pub fn target(mut self, target: Target) -> Self {
        self.target = Some(target);
        self
    }

    /// The target in the row's unit.
    fn limit(&self) -> Option<f64> {
        Some(match self.target? {
            Target::AtMost(limit) | Target::AtLeast(limit) => limit,
            Target::TimesOther(factor) => factor * self.other?.1.median,
        })
    }

    fn met(&self) -> Option<bool> {
        Some(match self.target? {
            Target::AtLeast(limit) => self.ours.median >= limit,
            _ => self.ours.median <= self.limit()?,
        })
    }

    pub fn to_json(&self) -> Value {
        let (other_name, other) = self.other.unzip();
        let spread = |sample: Sample| [sample.least, sample.most];
        json!({
            "figure": self.figure,
            "unit": self.unit,
            "ours": self.ours.median,
            "ours_spread": spread(self.ours),
            "other": other.map(|sample| sample.median),
            "other_spread": other.map(spread),
            "other_name": other_name,
            "target": self.limit(),
            "met": self.met(),
        })
    }

    fn cells(&self) -> [String; 6] {
        let other = self.other.map(|(name, sample)| format!("{name}: {sample}"));
        let target = self.target.zip(self.limit()).map(|pair| match pair {
            (Target::AtMost(_), limit) => format!("≤ {limit}"),
            (Target::AtLeast(_), limit) => format!("≥ {limit}"),
            (Target::TimesOther(factor), limit) => format!("≤ {} ({factor}×)", rounded(limit)),
        });
        let met = self.met().map(|met| if met { "yes" } else { "NO" });
        [
            self.figure.clone(),
            self.unit.to_owned(),
            self.ours.to_string(),
            other.unwrap_or_default(),
            target.unwrap_or_default(),
            met.unwrap_or_default().to_owned(),
        ]
    }
}

/// The rows as a Markdown table.
pub fn table(rows: &[Row]) -> Table {
    let mut table = Table::new();
    table
        .load_preset(presets::ASCII_MARKDOWN)
        .set_header(["figure", "unit", "libdive", "other", "target", "met"])
        .add_rows(rows.iter().map(Row::cells));
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn met_follows_from_the_figures() {
        let row = |ours: f64| Row::new("time", "ns", ours).beside("another", 100.0);
        assert_eq!(row(50.0).target(HALF).to_json()["met"], true);
        assert_eq!(row(50.1).target(HALF).to_json()["met"], false);
        assert_eq!(row(9.0).target(Target::AtMost(8.0)).to_json()["met"], false);
        assert_eq!(row(9.0).target(Target::AtLeast(8.0)).to_json()["met"], true);
        assert_eq!(row(7.0).target(Target::AtLeast(8.0)).to_json()["met"], false);
        assert_eq!(row(1.0).to_json()["met"], Value::Null);
    }
}
