//! The sans-IO protocol core of libdive: shared 3D worlds with no server.
