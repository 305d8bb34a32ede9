//! Tells the loader what it needs to know of the shared library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // An engine's threads end a moment after it is freed, so `dlclose` must leave their code in place.
        Ok("linux") => println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhashmill_c.so,-z,nodelete"),
        Ok("macos") => println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libhashmill_c.dylib"),
        _ => {}
    }
}
