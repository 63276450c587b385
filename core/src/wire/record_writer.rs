//! Writing records.

use super::record::{CodedHome, CodedParent, Context, head, run};
use super::{Buffer, Change, Home, Origin, Record, Write};
use crate::{EntityId, Stamp};

/// Three varints and four floats.
const LONGEST_POSE: usize = 3 * 10 + 16;

/// The record would take the bytes past their limit. Nothing of it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

/// Appends runs of records to a buffer, up to a limit.
pub struct RecordWriter<'a, B: Buffer> {
    out: &'a mut B,
    limit: usize,
    state: State,
    /// The length and state before the record in hand, and whether that continues a span.
    undo: (usize, State, bool),
}

#[derive(Clone, Copy)]
struct State {
    context: Context,
    /// The open run's kind, or zero before the first.
    kind: u8,
    /// Where its body starts, just after the one byte set aside for its length.
    body: usize,
    /// Where the open span's head is.
    span: usize,
}

impl<'a, B: Buffer> RecordWriter<'a, B> {
    /// Starts appending to `out`, which will not grow past `limit` bytes. The last run is closed
    /// when the writer is dropped.
    pub fn new(out: &'a mut B, limit: usize, origin: Origin) -> Self {
        let state = State { context: Context::new(origin), kind: 0, body: 0, span: 0 };
        Self { out, limit, state, undo: (0, state, false) }
    }

    /// About how many bytes the buffer holds.
    pub fn len(&self) -> usize {
        self.out.len()
    }

    /// The most bytes that the buffer may hold.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// About how many more bytes fit.
    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.out.len())
    }

    /// Whether no record has been written.
    pub fn is_empty(&self) -> bool {
        self.state.kind == 0
    }

    /// Appends a record, or nothing.
    pub fn record(&mut self, record: &Record<'_>) -> Result<(), Full> {
        match *record {
            Record::Write(ref write) => self.write(write),
            Record::Death { first, more, time } => {
                let stamp = Stamp::new(time, self.state.context.stamp.writer());
                self.spanned(run::DEATHS, first, stamp, |out, _| out.put(&more))
            }
            Record::Parcel { number, len } => {
                self.alone(run::PARCEL, |out| out.put(&(number, len)))
            }
            Record::Deflated(bytes) => self.alone(run::DEFLATED, |out| out.append(bytes)),
        }
    }

    /// Appends a write, or nothing.
    #[inline(always)]
    pub fn write(&mut self, write: &Write<'_>) -> Result<(), Full> {
        let Write { id, stamp, change } = *write;
        match change {
            Change::Pose(position, rotation) => {
                let kind = run::of_poses(position.map(|p| p.format), rotation.map(|r| r.format));
                let with_care = self.begin(kind, id, stamp, LONGEST_POSE);
                if let Some(position) = position {
                    position.write(self.out);
                }
                if let Some(rotation) = rotation {
                    rotation.write(self.out);
                }
                self.end(with_care)
            }
            Change::Home(home) => self.spanned(run::HOMES, id, stamp, |out, context| {
                out.put(&code_home(id, home, context));
            }),
            Change::Keyed(_, value) if self.out.len() + value.len() > self.limit => Err(Full),
            Change::Keyed(key, value) => self.spanned(run::KEYED, id, stamp, |out, _| {
                out.put(&(key, value.len()));
                out.append(value);
            }),
        }
    }

    /// Runs `records`, and takes back all that they wrote if any of them does not fit.
    pub fn all_or_none(
        &mut self,
        records: impl FnOnce(&mut Self) -> Result<(), Full>,
    ) -> Result<(), Full> {
        self.close_run();
        let (len, before) = (self.out.len(), self.state);
        records(self).inspect_err(|_| {
            self.out.cut(len);
            self.state = before;
        })
    }

    fn spanned(
        &mut self,
        kind: u8,
        id: EntityId,
        stamp: Stamp,
        value: impl FnOnce(&mut B, &mut Context),
    ) -> Result<(), Full> {
        let with_care = self.begin(kind, id, stamp, self.limit);
        value(self.out, &mut self.state.context);
        self.end(with_care)
    }

    /// Makes ready for a record of at most `len` bytes. Returns whether it may have to be undone.
    #[inline(always)]
    fn begin(&mut self, kind: u8, id: EntityId, stamp: Stamp, len: usize) -> bool {
        // Closing the run may yet lengthen its length.
        let is_easy = self.out.len() + len + 4 <= self.limit && self.continues(kind, id, stamp);
        if is_easy {
            self.out[self.state.span] += 1;
        } else {
            self.begin_with_care(kind, id, stamp);
        }
        !is_easy
    }

    #[inline(always)]
    fn continues(&self, kind: u8, id: EntityId, stamp: Stamp) -> bool {
        let State { context, span, .. } = &self.state;
        // A tracker's entities have a stamp each, so there it is not worth looking.
        cfg!(feature = "alloc")
            && self.is_open(kind)
            && (id, stamp) == (context.id, context.stamp)
            && self.out[*span] & head::MORE != head::MORE
    }

    #[inline(always)]
    fn is_open(&self, kind: u8) -> bool {
        self.state.kind == kind && self.state.body != 0
    }

    #[inline(never)]
    fn begin_with_care(&mut self, kind: u8, id: EntityId, stamp: Stamp) {
        let (open, continues) = (self.is_open(kind), self.continues(kind, id, stamp));
        if !open {
            self.close_run();
        }
        self.undo = (self.out.len(), self.state, continues);
        if !open {
            self.open_run(kind);
        }
        if !continues {
            self.open_span(id, stamp);
        }
    }

    #[inline(always)]
    fn end(&mut self, with_care: bool) -> Result<(), Full> {
        self.state.context.step();
        if with_care {
            let (len, before, continues) = self.undo;
            self.keep_if_fits(len, before)?;
            self.out[self.state.span] += u8::from(continues);
        }
        Ok(())
    }

    fn alone(&mut self, kind: u8, body: impl FnOnce(&mut B)) -> Result<(), Full> {
        self.close_run();
        let (len, before) = (self.out.len(), self.state);
        self.open_run(kind);
        body(self.out);
        self.keep_if_fits(len, before)
    }

    #[inline(always)]
    fn keep_if_fits(&mut self, len: usize, before: State) -> Result<(), Full> {
        let body = self.out.len() - self.state.body;
        let longer_length = (body | 1).ilog2() as usize / 7;
        if self.out.len() + longer_length <= self.limit {
            return Ok(());
        }
        self.out.cut(len);
        self.state = before;
        Err(Full)
    }

    fn open_run(&mut self, kind: u8) {
        self.out.append(&[kind, 0]);
        self.state.kind = kind;
        self.state.body = self.out.len();
    }

    fn open_span(&mut self, id: EntityId, stamp: Stamp) {
        let context = &mut self.state.context;
        let skipped = id.counter().wrapping_sub(context.counter_of(id.creator()));
        let (time, expected_time) = (stamp.time().as_micros(), context.stamp.time().as_micros());
        self.state.span = self.out.len();
        self.out.append(&[0]);
        let mut flags = 0;
        if id.creator() != context.id.creator() {
            flags |= head::CREATOR;
            self.out.append(&id.creator().to_le_bytes());
        }
        if skipped != 0 {
            flags |= head::COUNTER;
            self.out.put(&skipped.cast_signed());
        }
        if time != expected_time {
            flags |= head::TIME;
            self.out.put(&time.wrapping_sub(expected_time).cast_signed());
        }
        if stamp.writer() != context.stamp.writer() {
            flags |= head::WRITER;
            self.out.append(&stamp.writer().to_le_bytes());
        }
        self.out[self.state.span] = flags;
        (context.id, context.stamp) = (id, stamp);
    }

    /// Fills in the open run's length, moving its body up if that takes more than one byte.
    fn close_run(&mut self) {
        let (body, end) = (core::mem::take(&mut self.state.body), self.out.len());
        if body == 0 {
            return;
        }
        let mut length = heapless::Vec::<u8, 10>::new();
        length.put(&(end - body));
        self.out[body - 1] = length[0];
        self.out.insert(body, &length[1..]);
    }
}

impl<B: Buffer> Drop for RecordWriter<'_, B> {
    fn drop(&mut self) {
        self.close_run();
    }
}

fn code_home<'a>(id: EntityId, home: Home<'a>, context: &mut Context) -> CodedHome<'a> {
    let (creator, counter) = (home.parent.creator(), home.parent.counter());
    let parent = if creator == context.parent.creator() {
        CodedParent::Near(counter.wrapping_sub(context.parent.counter()).cast_signed())
    } else if creator == id.creator() {
        CodedParent::Kin(counter)
    } else {
        CodedParent::Far(creator, counter)
    };
    let order_step = home.order.wrapping_sub(context.order);
    (context.parent, context.order) = (home.parent, home.order);
    CodedHome { parent, order_step, name: home.name }
}
