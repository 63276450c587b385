//! One serial port, held by nobody else, whose reads and writes never wait for long.

use std::io::{self, ErrorKind};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serial2::{KeepSettings, SerialPort};

/// Below this, a tracker's calls and their answers take up the whole line.
const MIN_BAUD: u32 = 19_200;
/// How long a read waits, and so how long stopping can take.
const READ_TIMEOUT: Duration = Duration::from_millis(50);
/// Longer than any frame takes. They are paced, so only a line that has stopped is this slow.
const WRITE_TIMEOUT: Duration = Duration::from_millis(200);

/// Why a serial port cannot be used. The text is complete, and names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    /// There is nothing at the path.
    #[error("there is no device {0:?}; is it plugged in?")]
    Missing(PathBuf),
    /// The user may not read and write the device.
    #[error("no permission to use {0:?}; join the group that owns it, often dialout or uucp")]
    Denied(PathBuf),
    /// Another program has locked the device.
    #[error("{0:?} is in use by another program")]
    Busy(PathBuf),
    /// The baud rate is too low for the protocol.
    #[error("a baud rate of {0} is too low; a tracker needs at least {MIN_BAUD}")]
    TooSlow(u32),
    /// The device does not take the baud rate.
    #[error("cannot set {device:?} to {baud} baud: {cause}")]
    Baud { device: PathBuf, baud: u32, cause: io::Error },
    /// The device is not a serial port, or is broken.
    #[error("cannot use {device:?} as a serial port: {cause}")]
    Unusable { device: PathBuf, cause: io::Error },
}

/// An open serial port: 8 data bits, no parity, 1 stop bit, no flow control.
#[derive(Debug)]
pub struct Line {
    port: SerialPort,
    pub(crate) device: PathBuf,
    pub(crate) baud: NonZeroU32,
}

impl Line {
    /// Opens and locks a device.
    pub fn open(device: impl AsRef<Path>, baud: u32) -> Result<Self, Error> {
        let rate =
            NonZeroU32::new(baud).filter(|_| baud >= MIN_BAUD).ok_or(Error::TooSlow(baud))?;
        let device = device.as_ref().to_owned();
        let mut port = match claim(&device) {
            Ok(port) => port,
            Err(cause) => {
                return Err(match cause.kind() {
                    ErrorKind::NotFound => Error::Missing(device),
                    ErrorKind::PermissionDenied => Error::Denied(device),
                    ErrorKind::WouldBlock | ErrorKind::ResourceBusy => Error::Busy(device),
                    _ => Error::Unusable { device, cause },
                });
            }
        };
        match configure(&mut port, baud) {
            Ok(()) => Ok(Self { port, device, baud: rate }),
            Err(cause) => Err(Error::Baud { device, baud, cause }),
        }
    }

    /// Waits briefly for bytes, and may return none. An error means that the device has gone.
    pub(crate) fn read<'a>(&self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        use ErrorKind::{Interrupted, TimedOut, WouldBlock};
        match self.port.read(buffer) {
            Ok(0) => Err(io::Error::new(ErrorKind::UnexpectedEof, "it hung up")),
            Ok(len) => Ok(&buffer[..len]),
            Err(error) if matches!(error.kind(), TimedOut | WouldBlock | Interrupted) => Ok(&[]),
            Err(error) => Err(error),
        }
    }

    /// Writes a frame or loses it, which the protocol makes up for.
    pub(crate) fn write(&self, frame: &[u8]) -> io::Result<()> {
        // By the time that a stuck line moves again, all that it holds will be old.
        self.port.write_all(frame).inspect_err(|_| self.discard_output())
    }

    /// Like discarding output, this fails only if the device has gone, which reading shows.
    pub(crate) fn discard_input(&self) {
        let _ = self.port.discard_input_buffer();
    }

    fn discard_output(&self) {
        let _ = self.port.discard_output_buffer();
    }
}

impl Drop for Line {
    /// Closing waits for the output to drain, on a stuck line for half a minute.
    fn drop(&mut self) {
        self.discard_output();
    }
}

/// The settings stay as they are until the lock shows that nobody else depends on them.
fn claim(device: &Path) -> io::Result<SerialPort> {
    let port = SerialPort::open(device, KeepSettings)?;
    // The lock outlasts the copy of the descriptor. Windows lets only one program open a port.
    #[cfg(unix)]
    std::fs::File::from(std::os::fd::AsFd::as_fd(&port).try_clone_to_owned()?).try_lock()?;
    Ok(port)
}

fn configure(port: &mut SerialPort, baud: u32) -> io::Result<()> {
    let mut settings = port.get_configuration()?;
    settings.set_raw();
    settings.set_baud_rate(baud)?;
    port.set_configuration(&settings)?;
    port.set_read_timeout(READ_TIMEOUT)?;
    port.set_write_timeout(WRITE_TIMEOUT)
}
