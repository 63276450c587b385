//! Peers inside the lab's machines.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use dive_std::{Config, DVec3, Host, Options, Ticket, Waker, WorldKey};

use super::Machine;

/// Far longer than anything should take, even on a busy machine.
pub const LONG: Duration = Duration::from_secs(30);

type Job = Box<dyn FnOnce(&mut Host) + Send>;

/// A host that polls on a thread inside a machine, and takes jobs in between. Dropping it is a
/// crash.
pub struct Member {
    jobs: Option<mpsc::Sender<Job>>,
    waker: Waker,
    /// It ends by handing back the host.
    thread: Option<JoinHandle<Host>>,
    machine: Machine,
}

impl Member {
    /// Joins the world of this [`ticket`].
    pub fn join(machine: &Machine, world: &str, options: &Options) -> Self {
        Self::join_with(machine, Config::new(ticket(world)), options)
    }

    /// Joins with any settings.
    pub fn join_with(machine: &Machine, config: Config, options: &Options) -> Self {
        let options = options.clone();
        let (jobs, inbox) = mpsc::channel::<Job>();
        let (joined, waker) = mpsc::channel();
        let thread = machine.spawn(move || {
            let mut host = Host::join_with(config, options).unwrap();
            joined.send(host.waker()).unwrap();
            loop {
                match inbox.try_recv() {
                    Ok(job) => job(&mut host),
                    Err(mpsc::TryRecvError::Empty) => drop(host.poll(LONG).unwrap()),
                    Err(mpsc::TryRecvError::Disconnected) => return host,
                }
            }
        });
        let waker = waker.recv().unwrap();
        Self { jobs: Some(jobs), waker, thread: Some(thread), machine: machine.clone() }
    }

    /// Starts `job` on the member's thread. Its result arrives on the channel.
    pub fn begin<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Host) -> T + Send + 'static,
    ) -> mpsc::Receiver<T> {
        let (reply, result) = mpsc::channel();
        let job = move |host: &mut Host| drop(reply.send(job(host)));
        self.jobs.as_ref().unwrap().send(Box::new(job)).unwrap();
        self.waker.wake();
        result
    }

    /// Runs `job` on the member's thread and waits for it.
    pub fn with<T: Send + 'static>(&self, job: impl FnOnce(&mut Host) -> T + Send + 'static) -> T {
        self.begin(job).recv().unwrap()
    }

    /// Ensures a path.
    pub fn make(&self, path: &'static str) {
        self.with(|host| host.edit().ensure_path(path).unwrap());
    }

    /// Whether there is an entity at `path`.
    pub fn sees(&self, path: &'static str) -> bool {
        self.with(|host| host.world().find(path).is_some())
    }

    /// The name of the interface in use.
    pub fn interface(&self) -> Option<String> {
        self.with(|host| host.interface().map(|interface| interface.name.clone()))
    }

    /// The path and position of every entity, the root included.
    pub fn contents(&self) -> Vec<(String, DVec3)> {
        self.with(|host| host.world().root().subtree().map(|e| (e.path(), e.position())).collect())
    }

    /// Leaves the world cleanly.
    pub fn leave(mut self) {
        let host = self.stop().unwrap().unwrap();
        self.machine.run(|| host.leave()).unwrap();
    }

    fn stop(&mut self) -> Option<thread::Result<Host>> {
        self.jobs = None;
        self.waker.wake();
        self.thread.take().map(JoinHandle::join)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        match self.stop() {
            Some(Ok(host)) => host.abandon(),
            Some(Err(_)) => assert!(thread::panicking(), "the member's thread panicked"),
            None => {}
        }
    }
}

/// The ticket for a sealed world with a fixed key.
pub fn ticket(world: &str) -> Ticket {
    Ticket::sealed(world, WorldKey::from_bytes([7; 16])).unwrap()
}

/// Runs `test` with the default options for IPv4, and then for IPv6.
pub fn both_versions(test: impl Fn(Options)) {
    for ipv6 in [false, true] {
        println!("ipv6: {ipv6}");
        let mut options = Options::default();
        options.ipv6 = ipv6;
        test(options);
    }
}

/// Waits up to [`LONG`] for `condition`, and prints how long that took.
#[track_caller]
pub fn eventually(what: &str, condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < LONG, "never happened: {what}");
        thread::sleep(Duration::from_millis(10));
    }
    println!("{what}: after {:.2?}", began.elapsed());
}
