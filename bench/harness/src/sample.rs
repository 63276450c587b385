//! A figure, as measured over one round or several.

use std::fmt;

/// The median of the rounds, and their spread.
#[derive(Clone, Copy)]
pub struct Sample {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

impl Sample {
    /// Takes `figure` from each of one or more rounds.
    pub fn of<T>(rounds: &[T], figure: impl Fn(&T) -> f64) -> Self {
        let mut values: Vec<f64> = rounds.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        Self {
            median: values[last / 2].midpoint(values[last.div_ceil(2)]),
            least: values[0],
            most: values[last],
        }
    }

    /// The same rounds, with `amount` taken from each.
    pub fn less(self, amount: f64) -> Self {
        Self { median: self.median - amount, least: self.least - amount, most: self.most - amount }
    }
}

impl From<f64> for Sample {
    fn from(value: f64) -> Self {
        Self::of(&[value], |&value| value)
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, least, most] = [self.median, self.least, self.most].map(rounded);
        if least == most { write!(f, "{median}") } else { write!(f, "{median} ({least}–{most})") }
    }
}

/// About three significant digits.
pub fn rounded(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 | 100.0.. => 0,
        10.0.. => 1,
        1.0.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_the_median_and_the_spread() {
        let show = |values: &[f64]| Sample::of(values, |&value| value).to_string();
        assert_eq!(show(&[900.0, 10.0, 20.0]), "20.0 (10.0–900)");
        assert_eq!(show(&[4.0, 1.0, 2.0, 9.0]), "3.00 (1.00–9.00)");
        assert_eq!(show(&[0.0]), "0");
    }
}
