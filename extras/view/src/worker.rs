//! A thread that ends when its owner is dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{Builder, JoinHandle};

use crate::Error;

/// Whether a worker has been asked to end.
#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub(crate) fn is_asked(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}

pub(crate) struct Worker {
    stop: Stop,
    wake: Box<dyn Fn() + Send + Sync>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    /// `wake` must interrupt whatever `work` waits for.
    pub(crate) fn start(
        name: &str,
        wake: impl Fn() + Send + Sync + 'static,
        work: impl FnOnce(Stop) + Send + 'static,
    ) -> Result<Self, Error> {
        let stop = Stop::default();
        let theirs = stop.clone();
        let thread = Builder::new().name(name.into()).spawn(|| work(theirs));
        Ok(Self {
            stop,
            wake: Box::new(wake),
            thread: Some(thread.map_err(Error::io("start a thread"))?),
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop.0.store(true, Ordering::Release);
        (self.wake)();
        // A panic there has already been printed.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
