//! When to speak again after the last of a stream, in case that was lost.

use crate::{Duration, Instant};

// In microseconds, of which 32 bits are plenty and spare a microcontroller.
/// Datagrams closer than this belong to one burst.
const SHORTEST_PAUSE: u32 = 500;
/// A stream slower than this is not relied on to make up for its own losses.
const LONGEST_BEAT: u32 = 250_000;
const LONGEST_WAIT: u32 = 1_000_000;

const REMINDERS: u8 = 6;

/// The first reminder is due as soon as the stream's next datagram is overdue, so a steady stream
/// never pays for one. The others follow ever more rarely.
pub(crate) struct Tail {
    last_sent: Instant,
    due: Instant,
    /// The last two pauses between bursts.
    pauses: [u32; 2],
    /// How long the present burst has lasted.
    burst: u32,
    wait: u32,
    left: u8,
}

impl Tail {
    pub(crate) const PROMPT: Duration = Duration::from_millis(1);

    pub(crate) const fn new() -> Self {
        let (last_sent, due) = (Instant::ZERO, Instant::ZERO);
        Self { last_sent, due, pauses: [0; 2], burst: 0, wait: 0, left: 0 }
    }

    /// Starts over. `wait` is how far apart the first reminders are.
    pub(crate) fn on_sent(&mut self, now: Instant, wait: Duration) {
        let pause = short(now - core::mem::replace(&mut self.last_sent, now));
        if pause < SHORTEST_PAUSE {
            self.burst = self.burst.saturating_add(pause);
        } else {
            // A wait for repair must not be taken for a beat, or each would lengthen the next. It
            // is shorter than the burst before it, or else ends only once the beat is overdue.
            let (burst, beat) = (core::mem::take(&mut self.burst), self.beat());
            let is_beat = pause > burst && (beat == 0 || pause <= beat + beat / 2);
            self.pauses = [self.pauses[1], if is_beat { pause } else { 0 }];
        }
        let beat = self.beat();
        (self.wait, self.left) = (short(wait), REMINDERS);
        self.due = now + Duration::from_micros((beat + beat / 2 + self.wait).into());
    }

    pub(crate) fn on_reminded(&mut self, now: Instant) {
        self.left = self.left.saturating_sub(1);
        self.due = now + Duration::from_micros(self.wait.into());
        self.wait = (self.wait * 3).min(LONGEST_WAIT);
    }

    pub(crate) fn stop(&mut self) {
        self.left = 0;
    }

    pub(crate) fn deadline(&self) -> Instant {
        if self.left > 0 { self.due } else { Instant::NEVER }
    }

    /// The time between bursts, or zero if that is not steady.
    fn beat(&self) -> u32 {
        let [a, b] = self.pauses;
        if a.max(b) <= LONGEST_BEAT.min(a.min(b) * 2) { a.max(b) } else { 0 }
    }
}

fn short(duration: Duration) -> u32 {
    duration.as_micros().min(LONGEST_WAIT.into()) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_each_reminder_does_not_put_the_next_off() {
        let (mut tail, mut now) = (Tail::new(), Instant::ZERO);
        for _ in 0..100 {
            tail.on_sent(now, Tail::PROMPT);
            assert!(tail.deadline() - now <= Tail::PROMPT * 5);
            now = tail.deadline() + Duration::from_micros(50);
        }
    }
}
