//! What the kernel lets a script's process use. Tcl's own limits are checked only between commands,
//! and it has none on memory.

pub(crate) use system::*;

/// The address space of a process, of which Tcl itself takes about a third.
pub(crate) const MEMORY_MIB: u64 = 32;

#[cfg(target_os = "linux")]
mod system {
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::{Child, Command, ExitStatus};
    use std::time::Duration;
    use std::{fs, io};

    use rustix::param::clock_ticks_per_second;
    use rustix::process::{
        Pid, Resource, Rlimit, Signal, getpriority_process, getrlimit, prlimit, setpriority_process,
    };

    /// Keeps a terminal's Ctrl-C for the peer.
    pub(crate) fn prepare(command: &mut Command) -> io::Result<()> {
        command.process_group(0);
        Ok(())
    }

    /// For a process that has read all the files that it needs, and has yet to see a script.
    pub(crate) fn confine(child: &Child) -> io::Result<()> {
        let pid = Some(Pid::from_child(child));
        for (resource, most) in [
            (Resource::As, super::MEMORY_MIB << 20),
            (Resource::Nofile, 0),
            (Resource::Fsize, 0),
            (Resource::Nproc, 0),
            (Resource::Core, 0),
        ] {
            prlimit(pid, resource, Rlimit { current: Some(most), maximum: Some(most) })?;
        }
        setpriority_process(pid, getpriority_process(None)? + 5)?;
        // It only says whom to end first if the machine runs short, and some sandboxes refuse it.
        let _ = fs::write(format!("/proc/{}/oom_score_adj", child.id()), "1000");
        Ok(())
    }

    /// Allows one to two more seconds of processor time, and returns how much has been used. The
    /// limit holds even if the peer is killed, which a busy process would not notice.
    pub(crate) fn renew_time(child: &Child) -> io::Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", child.id()))?;
        // Fields 14 and 15. The second is a name, which may hold anything.
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let ticks = fields.skip(11).take(2).map(str::parse::<u64>).sum::<Result<u64, _>>();
        let millis = ticks.map_err(io::Error::other)? * 1_000 / clock_ticks_per_second();
        let limit = Rlimit { current: Some(millis / 1_000 + 2), ..getrlimit(Resource::Cpu) };
        prlimit(Some(Pid::from_child(child)), Resource::Cpu, limit)?;
        Ok(Duration::from_millis(millis))
    }

    pub(crate) fn ran_out_of_time(status: ExitStatus) -> bool {
        status.signal() == Some(Signal::XCPU.as_raw())
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;
    use std::process::{Child, Command, ExitStatus};
    use std::time::Duration;

    fn unsupported<T>() -> io::Result<T> {
        Err(io::Error::other("only Linux can limit a script's time and memory"))
    }

    pub(crate) fn prepare(_: &mut Command) -> io::Result<()> {
        unsupported()
    }

    pub(crate) fn confine(_: &Child) -> io::Result<()> {
        unsupported()
    }

    pub(crate) fn renew_time(_: &Child) -> io::Result<Duration> {
        unsupported()
    }

    pub(crate) fn ran_out_of_time(_: ExitStatus) -> bool {
        false
    }
}
