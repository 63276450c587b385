//! Links to the shared library as it is shipped, so that no call can be inlined.

fn main() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/release");
    println!("cargo::rustc-link-search={folder}");
    println!("cargo::rustc-link-lib=dylib=dive");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    println!("cargo::rerun-if-changed=build.rs");
}
