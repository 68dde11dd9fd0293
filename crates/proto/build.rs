//! Generates the messages and services, and derives their JSON form from the same definitions.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FieldDescriptorProto};

const PROTO_ROOT: &str = "../../proto";
const PACKAGE: &str = "fleetward.v1";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROTO_ROOT}");
    let mut sources = fs::read_dir(format!("{PROTO_ROOT}/fleetward/v1"))?
        .map(|entry| entry.map(|entry| entry.path()))
        .collect::<Result<Vec<_>, _>>()?;
    sources.sort();
    let descriptors = protox::compile(sources, [PROTO_ROOT])?;
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"),
        descriptors.encode_to_vec(),
    )?;

    let mut config = prost_build::Config::new();
    config
        .btree_map(["."])
        .compile_well_known_types()
        .extern_path(".google.protobuf.Timestamp", "crate::Timestamp")
        .extern_path(".fleetward.v1.Json", "crate::Json");
    let messages = descriptors
        .file
        .iter()
        .filter(|file| file.package() == PACKAGE)
        .flat_map(|file| &file.message_type);
    // `Record` lives only in the log, and its `oneof` has no JSON form.
    for message in messages.filter(|message| message.name() != "Record") {
        derive_json(&mut config, message);
    }
    tonic_prost_build::configure()
        .codec_path("crate::codec::Codec")
        .compile_fds_with_config(descriptors, config)?;
    Ok(())
}

fn derive_json(config: &mut prost_build::Config, message: &DescriptorProto) {
    // With no leading dot the path matches this message alone.
    let path = format!("{PACKAGE}.{}", message.name());
    config.message_attribute(
        &path,
        "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default, deny_unknown_fields)]",
    );
    for field in &message.field {
        if let Some(options) = serde_options(message, field) {
            config.field_attribute(
                format!("{path}.{}", field.name()),
                format!("#[serde({options})]"),
            );
        }
    }
}

/// Enums are written by name. Unset fields are left out, but lists, numbers and flags always show.
/// An event is the exception for lists, since most have none.
fn serde_options(message: &DescriptorProto, field: &FieldDescriptorProto) -> Option<String> {
    let repeated = field.label() == Label::Repeated;
    let type_name = field.type_name().rsplit('.').next().unwrap_or_default();
    let skip_if = |test: &str| Some(format!("skip_serializing_if = \"{test}\""));
    match field.r#type() {
        Type::Enum if repeated => Some(format!("with = \"crate::names::ByNames::<{type_name}>\"")),
        Type::Enum => Some(format!(
            "with = \"crate::names::ByName::<{type_name}>\", skip_serializing_if = \"crate::names::is_unspecified\""
        )),
        Type::Message if repeated && matches!(type_name, "LabelsEntry" | "ProbabilitiesEntry") => {
            skip_if("std::collections::BTreeMap::is_empty")
        }
        _ if repeated && matches!(message.name(), "Event" | "Admitted") => skip_if("Vec::is_empty"),
        _ if repeated => None,
        _ if field.proto3_optional() => skip_if("Option::is_none"),
        Type::Message => skip_if("Option::is_none"),
        Type::Bytes => Some("with = \"crate::binary\"".into()),
        Type::String => skip_if("String::is_empty"),
        _ => None,
    }
}
