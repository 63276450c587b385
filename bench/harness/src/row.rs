//! A row of the table: a figure, its target, and whether that is met.

use comfy_table::{Table, presets};
use serde_json::{Map, Value, json};

use crate::sample::{Sample, rounded};

/// A limit on libdive's median.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// At most this many times the lowest of the others' medians.
    TimesOther(f64),
    /// At least this many times the highest of them.
    AtLeastTimesOther(f64),
}

pub const HALF: Target = Target::TimesOther(0.5);
pub const TWICE: Target = Target::AtLeastTimesOther(2.0);

/// How far short of the floor libdive may fall, where its target is better than the floor.
const NEAR_FLOOR: f64 = 0.2;

type Named = (&'static str, Sample);

pub struct Row {
    figure: String,
    unit: &'static str,
    ours: Sample,
    others: Vec<Named>,
    /// What the network does with no library at all.
    floors: Vec<Named>,
    /// What has been taken from every figure in the row.
    origin: f64,
    target: Option<Target>,
}

impl Row {
    pub fn new(figure: impl Into<String>, unit: &'static str, ours: impl Into<Sample>) -> Self {
        Self {
            figure: figure.into(),
            unit,
            ours: ours.into(),
            others: Vec::new(),
            floors: Vec::new(),
            origin: 0.0,
            target: None,
        }
    }

    /// Adds the same figure for an alternative.
    pub fn beside(self, name: &'static str, other: impl Into<Sample>) -> Self {
        self.among([(name, other.into())])
    }

    /// Adds it for several. The best of them sets the target.
    pub fn among(mut self, others: impl IntoIterator<Item = Named>) -> Self {
        self.others.extend(others);
        self
    }

    /// Adds it for plain UDP, in one way or several.
    pub fn floors(mut self, floors: impl IntoIterator<Item = Named>) -> Self {
        self.floors.extend(floors);
        self
    }

    /// Turns every figure into its excess over the floor, if there is one.
    pub fn above_floor(mut self) -> Option<Self> {
        self.origin = self.best(&self.floors)?.1.median;
        let named = self.others.iter_mut().chain(&mut self.floors).map(|(_, sample)| sample);
        named.chain([&mut self.ours]).for_each(|sample| *sample = sample.less(self.origin));
        Some(self)
    }

    pub fn target(mut self, target: Target) -> Self {
        self.target = Some(target);
        self
    }

    /// 1 if more is better, and otherwise -1.
    fn sense(&self) -> f64 {
        match self.target {
            Some(Target::AtLeast(_) | Target::AtLeastTimesOther(_)) => 1.0,
            _ => -1.0,
        }
    }

    fn best(&self, named: &[Named]) -> Option<Named> {
        let merit = |(_, sample): &Named| self.sense() * sample.median;
        named.iter().copied().max_by(|a, b| merit(a).total_cmp(&merit(b)))
    }

    /// The target in the row's unit, and what it follows from.
    fn limit(&self) -> Option<(f64, String)> {
        let (limit, reason) = match self.target? {
            Target::AtMost(limit) | Target::AtLeast(limit) => (limit, (limit as f32).to_string()),
            Target::TimesOther(factor) | Target::AtLeastTimesOther(factor) => {
                let limit = factor * self.best(&self.others)?.1.median;
                (limit, format!("{} ({factor}×)", rounded(limit)))
            }
        };
        Some(match self.best(&self.floors) {
            Some((_, floor)) if self.sense() * (limit - floor.median) > 0.0 => {
                let near = floor.median - self.sense() * NEAR_FLOOR * (self.origin + floor.median);
                (near, format!("{} (near the floor; else {reason})", rounded(near)))
            }
            _ => (limit, reason),
        })
    }

    fn met(&self) -> Option<bool> {
        Some(self.sense() * (self.ours.median - self.limit()?.0) >= 0.0)
    }

    pub fn to_json(&self) -> Value {
        let (other_name, other) = self.best(&self.others).unzip();
        let spread = |sample: Sample| [sample.least, sample.most];
        let entry = |&(name, sample): &Named| {
            (name.to_owned(), json!({"median": sample.median, "spread": spread(sample)}))
        };
        json!({
            "figure": self.figure,
            "unit": self.unit,
            "ours": self.ours.median,
            "ours_spread": spread(self.ours),
            "other": other.map(|sample| sample.median),
            "other_spread": other.map(spread),
            "other_name": other_name,
            "floor": self.best(&self.floors).map(|(_, sample)| sample.median),
            "all": self.others.iter().chain(&self.floors).map(entry).collect::<Map<_, _>>(),
            "target": self.limit().map(|(limit, _)| limit),
            "met": self.met(),
        })
    }

    fn cells(&self) -> [String; 6] {
        let others = self.others.iter().chain(&self.floors);
        let others: Vec<_> = others.map(|(name, sample)| format!("{name}: {sample}")).collect();
        let sign = if self.sense() > 0.0 { '≥' } else { '≤' };
        let target = self.limit().map(|(_, text)| format!("{sign} {text}"));
        let met = self.met().map(|met| if met { "yes" } else { "NO" });
        [
            self.figure.clone(),
            self.unit.to_owned(),
            self.ours.to_string(),
            others.join("\n"),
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

    #[test]
    fn the_best_alternative_sets_the_target() {
        let row = || Row::new("figure", "", 5.0).beside("low", 2.0).beside("high", 3.0);
        let [least, most] = [HALF, TWICE].map(|target| row().target(target).to_json());
        assert_eq!((&least["other_name"], &least["target"]), (&json!("low"), &json!(1.0)));
        assert_eq!((&most["other_name"], &most["target"]), (&json!("high"), &json!(6.0)));
        assert_eq!(Row::new("alone", "", 5.0).target(TWICE).to_json()["met"], Value::Null);
    }

    #[test]
    fn a_rate_beyond_the_floor_is_not_asked_for() {
        let target = |other: f64| {
            let floors = [("slow", 1.0.into()), ("fast", 10.0.into())];
            let row = Row::new("rate", "", 1.0).beside("another", other).floors(floors);
            row.target(TWICE).to_json()["target"].clone()
        };
        assert_eq!(target(5.0), 10.0);
        assert_eq!(target(5.1), 8.0);
    }

    #[test]
    fn nor_is_a_time_below_the_floor() {
        let row = |other: f64| {
            let row = Row::new("time", "", 23.0).beside("another", other);
            row.floors([("UDP", 20.0.into())]).above_floor().unwrap().target(HALF).to_json()
        };
        assert_eq!(row(24.0)["ours"], 3.0);
        assert_eq!((&row(24.0)["target"], &row(24.0)["met"]), (&json!(2.0), &json!(false)));
        assert_eq!((&row(19.0)["target"], &row(19.0)["met"]), (&json!(4.0), &json!(true)));
    }
}
