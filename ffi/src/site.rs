//! Sites
//!
//! `dive_join`, `dive_start` and `dive_invite` take a "vop://" URL as the world, and call its site
//! with what `dive trust` has kept for it. Such a peer has a thread that keeps a TLS connection. If
//! it is shut out of the world, every call that waits gives `DIVE_ERROR_KEY_CHANGED`.

use core::mem::MaybeUninit;

use libc::{c_char, size_t};

use crate::boundary::{Buffer, give, string};
use crate::host::{drive, look};
use crate::id::dive_id;
#[cfg(feature = "sites")]
use crate::level::Level;
use crate::peer::{dive_peer, entity};
use crate::result::*;

/// If `path` is a URL, or leads from the entity `from` through a link to one, this enters the world
/// there as a visitor, which `second` gets, and `there` gets what the path comes to in that world.
/// If the path stays in this world, `second` gets NULL, and `there` the same path.
///
/// The visitor shows only what the user keeps for that site. `peer` keeps running, and no failure
/// affects it. End the visit with `dive_leave`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_visit(
    peer: Option<&mut dive_peer>,
    from: dive_id,
    path: *const c_char,
    second: Option<&mut MaybeUninit<*mut dive_peer>>,
    there: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    drive(peer, |host| {
        give(second, || {
            let (path, there) = (string(path)?, Buffer::new(there, capacity, len)?);
            let from = entity(host.world(), from)?.id();
            #[cfg(feature = "sites")]
            if let Some((visitor, path)) = host.visit(from, path)? {
                there.put_string(&path)?;
                return Ok(Level::Host(visitor).into_handle());
            }
            let here = host.world().entity(from).map(|from| from.resolve(path));
            match here {
                Some(Err(far @ dive_core::PathError::Remote { .. }))
                    if !cfg!(feature = "sites") =>
                {
                    Err(far.into())
                }
                _ => there.put_string(path).map(|()| core::ptr::null_mut()),
            }
        })
    })
}

/// Fails with the cause while the peer has no TLS connection to the site that its ticket names. It
/// goes on by its other ways meanwhile, and keeps calling.
#[unsafe(no_mangle)]
pub extern "C" fn dive_check_site(peer: Option<&dive_peer>) -> dive_result {
    #[cfg(feature = "sites")]
    return look(peer, |host| host.site_error().map_or(Ok(()), |error| Err(error.into())));
    #[cfg(not(feature = "sites"))]
    look(peer, |host| match host.peer().ticket().site() {
        Some(_) => Err(dive_std::Error::NoSites.into()),
        None => Ok(()),
    })
}
