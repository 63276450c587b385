//! How Rust's errors and panics become results.

#[cfg(feature = "std")]
use alloc::{boxed::Box, string::ToString};
use core::fmt::Display;

use dive_core::{EmptySeed, Error, NameError, TicketError, TrackerError};

use crate::result::*;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

/// A result, and its cause if that says more than the result's own text.
pub(crate) struct Failure {
    result: dive_result,
    #[cfg(feature = "std")]
    cause: Option<Box<str>>,
}

impl Failure {
    #[cold]
    #[cfg_attr(not(feature = "std"), expect(unused_variables, reason = "only a host can ask"))]
    pub(crate) fn because(result: dive_result, cause: impl Display) -> Self {
        Self {
            result,
            #[cfg(feature = "std")]
            cause: Some(cause.to_string().into()),
        }
    }

    /// The same failure, but with `new` for the result `old`.
    #[cfg(feature = "peer")]
    pub(crate) fn renamed(self, old: dive_result, new: dive_result) -> Self {
        if self.result == old { new.into() } else { self }
    }

    #[cold]
    fn report(self) -> dive_result {
        #[cfg(feature = "std")]
        last::record(self.result, self.cause);
        self.result
    }
}

/// Runs the body of an exported function, so that nothing unwinds into C.
#[inline(always)]
pub(crate) fn guard(body: impl FnOnce() -> Outcome) -> dive_result {
    contain(body, || ()).map_or_else(Failure::report, |()| DIVE_OK)
}

/// Turns a panic into a failure.
#[cfg(not(target_os = "none"))]
#[inline(always)]
pub(crate) fn contain(body: impl FnOnce() -> Outcome, on_panic: impl FnOnce()) -> Outcome {
    std::panic::catch_unwind(core::panic::AssertUnwindSafe(body)).unwrap_or_else(|_| {
        on_panic();
        Err(DIVE_ERROR_INTERNAL.into())
    })
}

/// Bare metal never unwinds.
#[cfg(target_os = "none")]
#[inline(always)]
pub(crate) fn contain(body: impl FnOnce() -> Outcome, _: impl FnOnce()) -> Outcome {
    body()
}

/// The latest failure on each thread.
#[cfg(feature = "std")]
pub(crate) mod last {
    use alloc::boxed::Box;
    use alloc::ffi::CString;
    use core::cell::RefCell;
    use core::ffi::c_char;

    use crate::result::{DIVE_OK, dive_result, dive_result_text};

    // C may call from `atexit` or a destructor, when this is already gone: hence `try_with`.
    std::thread_local! {
        static LAST: RefCell<(dive_result, Option<CString>)> =
            const { RefCell::new((DIVE_OK, None)) };
    }

    pub(super) fn record(result: dive_result, cause: Option<Box<str>>) {
        let cause = cause.and_then(|cause| CString::new(cause.into_string()).ok());
        let _ = LAST.try_with(|last| last.replace((result, cause)));
    }

    pub(crate) fn text() -> *const c_char {
        let text = LAST.try_with(|last| match &*last.borrow() {
            (_, Some(cause)) => cause.as_ptr(),
            (result, None) => dive_result_text(*result),
        });
        text.unwrap_or(c"the cause is not kept once a thread is exiting".as_ptr())
    }
}

impl From<dive_result> for Failure {
    #[inline]
    fn from(result: dive_result) -> Self {
        Self {
            result,
            #[cfg(feature = "std")]
            cause: None,
        }
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        match error {
            Error::NoSuchEntity => DIVE_ERROR_NO_SUCH_ENTITY.into(),
            Error::BuiltIn => Self::because(DIVE_ERROR_BUILT_IN, error),
            #[cfg(feature = "peer")]
            Error::NoSuchLink => DIVE_ERROR_NO_SUCH_LINK.into(),
            #[cfg(feature = "peer")]
            Error::BuiltInType => DIVE_ERROR_BUILT_IN_TYPE.into(),
            #[cfg(feature = "peer")]
            Error::Url => DIVE_ERROR_URL.into(),
            Error::Cycle => DIVE_ERROR_CYCLE.into(),
            Error::NotJoined => DIVE_ERROR_NOT_JOINED.into(),
            Error::NotOwner => DIVE_ERROR_NOT_OWNER.into(),
            #[cfg(feature = "peer")]
            Error::Guarded => DIVE_ERROR_GUARDED.into(),
            #[cfg(feature = "peer")]
            Error::NoIdentity => DIVE_ERROR_NO_IDENTITY.into(),
            Error::Held => DIVE_ERROR_HELD.into(),
            Error::TooManyGrabs => DIVE_ERROR_TOO_MANY_GRABS.into(),
            Error::Backlog => DIVE_ERROR_BACKLOG.into(),
            Error::MessageTooLarge => DIVE_ERROR_MESSAGE_TOO_LARGE.into(),
            #[cfg(feature = "peer")]
            Error::StreamFormat => Self::because(DIVE_ERROR_STREAM_FORMAT, error),
            #[cfg(feature = "peer")]
            Error::PayloadTooLarge => Self::because(DIVE_ERROR_RANGE, error),
            Error::Joining => DIVE_ERROR_JOINING.into(),
            Error::EphemeralParent => DIVE_ERROR_EPHEMERAL_PARENT.into(),
            Error::Name(error) => error.into(),
            Error::NotFinite => DIVE_ERROR_NOT_FINITE.into(),
            Error::ZeroQuaternion => DIVE_ERROR_ZERO_QUATERNION.into(),
            Error::ValueTooLarge => DIVE_ERROR_VALUE_TOO_LARGE.into(),
            Error::TooDeep => DIVE_ERROR_TOO_DEEP.into(),
            Error::TransactionTooLarge => DIVE_ERROR_TRANSACTION_TOO_LARGE.into(),
            #[cfg(feature = "peer")]
            Error::Secret => DIVE_ERROR_SECRET.into(),
            Error::OverBudget => DIVE_ERROR_OVER_BUDGET.into(),
            _ => Self::because(DIVE_ERROR_INTERNAL, error),
        }
    }
}

#[cfg(feature = "peer")]
impl From<dive_core::PathError<'_>> for Failure {
    fn from(error: dive_core::PathError<'_>) -> Self {
        match error {
            // Asking whether a path exists is usual, so it builds no text.
            dive_core::PathError::Missing(_) => DIVE_ERROR_NO_SUCH_ENTITY.into(),
            dive_core::PathError::Remote { .. } => Self::because(DIVE_ERROR_REMOTE, error),
            _ => Self::because(DIVE_ERROR_NO_SUCH_ENTITY, error),
        }
    }
}

impl From<TrackerError> for Failure {
    #[cold]
    fn from(error: TrackerError) -> Self {
        match error {
            TrackerError::TickRate => DIVE_ERROR_TICK_RATE.into(),
            TrackerError::NoSealing => DIVE_ERROR_NO_SEALING.into(),
            TrackerError::NoWorld => DIVE_ERROR_NO_WORLD.into(),
            TrackerError::Full => DIVE_ERROR_FULL.into(),
            TrackerError::TooLong => DIVE_ERROR_TOO_LONG.into(),
            TrackerError::NoSuchHandle => DIVE_ERROR_NO_SUCH_HANDLE.into(),
            TrackerError::NotScalar => DIVE_ERROR_NOT_SCALAR.into(),
            TrackerError::Write(error) => error.into(),
            _ => Self::because(DIVE_ERROR_INTERNAL, error),
        }
    }
}

macro_rules! failure_from {
    ($($error:ty => $result:ident,)*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::because($result, error)
            }
        }
    )*};
}

#[cfg(feature = "peer")]
failure_from! {
    dive_core::ConfigError => DIVE_ERROR_CONFIG,
    dive_core::DefinitionError => DIVE_ERROR_DEFINITION,
    dive_core::proxy::TokenError => DIVE_ERROR_TOKENS,
}

failure_from! {
    EmptySeed => DIVE_ERROR_SEED,
    NameError => DIVE_ERROR_NAME,
    TicketError => DIVE_ERROR_TICKET,
}

#[cfg(feature = "std")]
impl From<dive_std::Error> for Failure {
    fn from(error: dive_std::Error) -> Self {
        use dive_std::Error::*;
        let result = match error {
            InterfaceMissing { .. } | InterfaceUnusable { .. } | Multicast { .. } => {
                DIVE_ERROR_INTERFACE
            }
            Ticket(_) | TicketIsSealed(_) => DIVE_ERROR_TICKET,
            TicketFile { .. } | TicketAsFile | TicketFileAsName(_) => DIVE_ERROR_TICKET,
            File { .. } | CorruptUserKey(_) | CorruptIdentityKey(_) | NoConfigDirectory => {
                DIVE_ERROR_FILE
            }
            Edit(refusal) => return refusal.into(),
            Loss(_) => DIVE_ERROR_RANGE,
            Memberships { .. } => DIVE_ERROR_MEMBERSHIPS,
            TokenFile { .. } | TokenAsFile => DIVE_ERROR_TOKENS,
            Config(_) | RelayAddress(_) | ProxyAddress { .. } => DIVE_ERROR_CONFIG,
            NobodyAnswered(_) => DIVE_ERROR_NOBODY_ANSWERED,
            CatchUpTimedOut | Incomplete => DIVE_ERROR_INCOMPLETE,
            NamesAddress { .. } | NamesUnreachable => DIVE_ERROR_CONFIG,
            NamesSilent { .. } | NamesUntrusted => DIVE_ERROR_NOBODY_ANSWERED,
            ListIncomplete => DIVE_ERROR_INCOMPLETE,
            Entry(_) | EntryFile { .. } => DIVE_ERROR_ENTRY,
            Gateway(dive_core::GatewayError::Open) => DIVE_ERROR_OPEN_WORLD,
            Gateway(_) => DIVE_ERROR_GATEWAY,
            Url(_) => DIVE_ERROR_URL,
            NoSites => DIVE_ERROR_CONFIG,
            TooManySites(_) => DIVE_ERROR_SITE_UNREACHABLE,
            Certificate { .. } => DIVE_ERROR_CERTIFICATE,
            CorruptKeyChanges(_) => DIVE_ERROR_FILE,
            KeyChangedMeanwhile | KeyRetired => DIVE_ERROR_KEY_CHANGED,
            #[cfg(feature = "sites")]
            Site { ref cause, .. } => site_result(cause),
            NoToken(_) => DIVE_ERROR_TOKENS,
            OverBudget => DIVE_ERROR_OVER_BUDGET,
            Unconfirmed(_) => DIVE_ERROR_UNCONFIRMED,
            NotStored => DIVE_ERROR_NOT_STORED,
            #[cfg(feature = "store")]
            Store { ref cause, .. } => store_result(cause),
            _ => DIVE_ERROR_SYSTEM,
        };
        Self::because(result, error)
    }
}

#[cfg(feature = "sites")]
fn site_result(error: &dive_std::SiteError) -> dive_result {
    use dive_std::{CertificateFault::ShutOut, SiteError::*};
    match error {
        WrongTicket | ClientCertificate(ShutOut) => DIVE_ERROR_KEY_CHANGED,
        SiteCertificate(_) | ClientCertificate(_) => DIVE_ERROR_CERTIFICATE,
        NoCredentials | Unchosen | NoSuchWorld | Full => DIVE_ERROR_SITE_REFUSED,
        OpenWorld => DIVE_ERROR_OPEN_WORLD,
        _ => DIVE_ERROR_SITE_UNREACHABLE,
    }
}

#[cfg(feature = "store")]
fn store_result(error: &dive_std::StoreError) -> dive_result {
    use dive_std::StoreError::*;
    match error {
        InUse => DIVE_ERROR_STORE_IN_USE,
        OtherWorld(_) | OtherKey(_) | OtherId(_) => DIVE_ERROR_STORE_MISMATCH,
        NewerFormat(_) => DIVE_ERROR_STORE_FORMAT,
        Damaged(_) | Forged => DIVE_ERROR_STORE_DAMAGED,
        DiskFull => DIVE_ERROR_DISK_FULL,
        OverBudget => DIVE_ERROR_OVER_BUDGET,
        _ => DIVE_ERROR_FILE,
    }
}
