//! A [`Peer`](dive_core::Peer) as a WebAssembly module, for the browser viewer.
//!
//! `viewer/src/peer/module.ts` is the other side of these functions. Datagrams and poses cross as
//! plain arrays. All else is a call in JSON, with the bytes of values beside it. The module needs
//! only `core` and `alloc`, and no tool but Cargo. Times are microseconds of the page's clock.

#![no_std]

extern crate alloc;

mod easing;
mod handles;
mod json;
mod media;
mod mirror;
mod page;
mod reading;
mod rosters;
#[cfg(target_arch = "wasm32")]
mod runtime;
mod status;
#[cfg(test)]
mod tests;
mod writing;

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use dive_core::Instant;
use serde_json::json;

use crate::json::{Bytes, Failure};
use crate::page::Page;

/// Where the parts of an answer are, each as an address and a number of elements. They hold until
/// the next call.
type Spans = [[usize; 2]; 4];

/// Everything that a page keeps in its module.
#[derive(Default)]
pub struct Module {
    page: Option<Page>,
    input: Vec<u8>,
    text: String,
    output: Vec<u8>,
    spans: Spans,
}

impl Module {
    fn call(&mut self, now: Instant, text_len: usize) -> Result<serde_json::Value, Failure> {
        let (text, input) = self.input.split_at_checked(text_len).ok_or("the call is cut short")?;
        let (call, bytes) =
            (serde_json::from_slice(text)?, Bytes { input, output: &mut self.output });
        page::call(&mut self.page, now, call, bytes)
    }
}

fn span<T>(items: &[T]) -> [usize; 2] {
    [items.as_ptr() as usize, items.len()]
}

fn instant(micros: f64) -> Instant {
    Instant::from_micros(micros as u64)
}

/// Makes the argument of every other function.
#[unsafe(no_mangle)]
pub extern "C" fn page_new() -> Box<Module> {
    Box::default()
}

/// Makes room for the input of the next function, and says where.
#[unsafe(no_mangle)]
pub extern "C" fn page_input(module: &mut Module, len: usize) -> *mut u8 {
    module.input.resize(len, 0);
    module.input.as_mut_ptr()
}

/// Runs the call whose JSON is the first `text_len` bytes of the input. It answers with JSON, and
/// the bytes that this refers to.
#[unsafe(no_mangle)]
pub extern "C" fn page_call(module: &mut Module, now: f64, text_len: usize) -> &Spans {
    module.output.clear();
    let answer = match module.call(instant(now), text_len) {
        Ok(result) => serde_json::Value::from_iter([("ok", result)]),
        Err(Failure(why)) => json!({ "error": why }),
    };
    module.text = serde_json::to_string(&answer).unwrap_or_default();
    module.spans[..2].copy_from_slice(&[span(module.text.as_bytes()), span(&module.output)]);
    &module.spans
}

/// Takes in the batch of frames that is the input.
#[unsafe(no_mangle)]
pub extern "C" fn page_receive(module: &mut Module, now: f64) {
    if let Some(page) = &mut module.page {
        page.receive(instant(now), &mut module.input);
    }
}

/// Runs the timers, and answers with a batch of frames to send, which may be empty.
#[unsafe(no_mangle)]
pub extern "C" fn page_transmit(module: &mut Module, now: f64) -> &Spans {
    module.output.clear();
    if let Some(page) = &mut module.page {
        page.transmit(instant(now), &mut module.output);
    }
    module.spans[0] = span(&module.output);
    &module.spans
}

/// When to transmit next.
#[unsafe(no_mangle)]
pub extern "C" fn page_deadline(module: &Module) -> f64 {
    module.page.as_ref().map_or(f64::INFINITY, |page| page.peer.deadline().as_micros() as f64)
}

/// Whether there are messages to take.
#[unsafe(no_mangle)]
pub extern "C" fn page_has_messages(module: &Module) -> bool {
    module.page.as_ref().is_some_and(|page| page.peer.mailroom().has_messages())
}

/// Takes what has changed. It answers with JSON of the time and the changes, and then the handles,
/// transforms and staleness of what was posed.
#[unsafe(no_mangle)]
pub extern "C" fn page_frame(module: &mut Module, now: f64) -> &Spans {
    if let Some(Page { peer, mirror }) = &mut module.page {
        let frame = mirror.advance(peer, instant(now));
        module.text = serde_json::to_string(frame).unwrap_or_default();
        module.spans = [
            span(module.text.as_bytes()),
            span(&frame.handles),
            span(frame.transforms.as_flattened()),
            span(&frame.stale),
        ];
    }
    &module.spans
}
