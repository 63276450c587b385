//! The C library for shared 3D worlds with no server.
