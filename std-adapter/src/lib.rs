//! Sockets, clock, entropy and keys for libdive peers.
