//! Hiding gaps and cuts in a signal.

/// Goes on with a signal by repeating its last period, in the manner of G.711's Appendix I.
pub(crate) struct Echo {
    /// The longest period that is looked for: 15 ms.
    longest: usize,
    /// The last two of those.
    history: Vec<f32>,
    /// One period whose end leads into its start, while a gap lasts.
    period: Vec<f32>,
    at: usize,
}

impl Echo {
    pub(crate) fn new(rate: u32) -> Self {
        let longest = rate as usize * 15 / 1_000;
        Self { longest, history: vec![0.0; 2 * longest], period: Vec::new(), at: 0 }
    }

    pub(crate) fn hear(&mut self, samples: &[f32]) {
        let kept = &samples[samples.len().saturating_sub(self.history.len())..];
        self.history.drain(..kept.len());
        self.history.extend(kept);
        self.period.clear();
    }

    pub(crate) fn repeat(&mut self, out: &mut [f32]) {
        if self.period.is_empty() {
            (self.period, self.at) = (self.last_period(), 0);
        }
        for sample in out {
            (*sample, self.at) = (self.period[self.at], (self.at + 1) % self.period.len());
        }
    }

    fn last_period(&self) -> Vec<f32> {
        let (history, longest) = (&self.history, self.longest);
        // About as many products at any rate.
        let stride = longest.div_ceil(120);
        let unlikeness = |period: usize| -> f32 {
            let pairs = history[longest..].iter().zip(&history[longest - period..]).step_by(stride);
            pairs.map(|(now, then)| (now - then).abs()).sum()
        };
        let scored = (longest / 3..=longest).map(|period| (unlikeness(period), period));
        let period = scored.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(longest, |best| best.1);
        let (earlier, last) = history[2 * (longest - period)..].split_at(period);
        let blend = |(index, (earlier, last)): (usize, (&f32, &f32))| {
            let share = ((4 * index) as f32 / period as f32 - 3.0).max(0.0);
            last + (earlier - last) * share
        };
        earlier.iter().zip(last).enumerate().map(blend).collect()
    }
}

/// Takes the step out of each cut, by adding its opposite and letting that die away.
pub(crate) struct Seam {
    /// What is left of the offset after each sample.
    decay: f32,
    offset: f32,
    last: [f32; 2],
    is_cut: bool,
}

impl Seam {
    /// The signal starts with a cut, from silence.
    pub(crate) fn new(rate: u32) -> Self {
        Self { decay: (-1_000.0 / rate as f32).exp(), offset: 0.0, last: [0.0; 2], is_cut: true }
    }

    /// Says that the next samples may not go on from the last.
    pub(crate) fn cut(&mut self) {
        self.is_cut = true;
    }

    pub(crate) fn smooth(&mut self, samples: &mut [f32]) {
        if let Some(first) = samples.first().filter(|_| self.is_cut) {
            let expected = (2.0 * self.last[1] - self.last[0]).clamp(-1.0, 1.0);
            (self.offset, self.is_cut) = (expected - first, false);
        }
        for sample in samples.iter_mut() {
            if self.offset.abs() < 1e-6 {
                break;
            }
            *sample += self.offset;
            self.offset *= self.decay;
        }
        let tail = &samples[samples.len().saturating_sub(2)..];
        tail.iter().for_each(|&sample| self.last = [self.last[1], sample]);
    }
}
