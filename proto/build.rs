//! Compiles the protocol with protox, so that building needs no protoc.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=spotwright");
    let services = ["spotwright/v1/optimizer.proto", "spotwright/v1/referee.proto"];
    let descriptors = protox::compile(services, ["."])?;
    let encoded = descriptors.encode_to_vec();
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), &encoded)?;

    tonic_prost_build::configure().btree_map(".").compile_fds(descriptors)?;
    // Every field is printed, and a plan saved by a later release still opens.
    pbjson_build::Builder::new()
        .register_descriptors(&encoded)?
        .btree_map(["."])
        .emit_fields()
        .ignore_unknown_fields()
        .build(&[".spotwright"])?;
    Ok(())
}
