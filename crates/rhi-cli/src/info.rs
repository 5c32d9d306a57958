//! `rhi info`, and the short list of devices that plain `rhi` starts with.

use std::fmt::Write;

use anyhow::Result;
use crossrhi::{Adapter, AdapterInfo, Discovery};
use indicatif::HumanBytes;
use serde_json::{Value, json};

use crate::console;

pub(crate) fn print_summary() -> Result<()> {
    let found = crossrhi::discover();
    let mut text = String::from("Devices\n");
    for adapter in &found.adapters {
        let info = adapter.info();
        writeln!(text, "  {}\t{}\t{}\t{}", adapter.selector(), kind(info), info.name, memory(adapter))?;
    }
    if found.adapters.is_empty() {
        text += "  none\n";
    }
    console::print_table(&(text + "\n" + &absent(&found)?))
}

pub(crate) fn run(json: bool) -> Result<()> {
    let found = crossrhi::discover();
    if json {
        let missing = |m: &crossrhi::Missing| {
            let kind = format!("{:?}", m.reason.kind());
            json!({"backend": m.backend, "kind": kind, "reason": m.reason.to_string()})
        };
        return console::print_json(&json!({
            "adapters": found.adapters.iter().map(to_json).collect::<Value>(),
            "missing": found.missing.iter().map(missing).collect::<Value>(),
        }));
    }
    let adapters = found.adapters.iter().map(describe).collect::<Result<String>>()?;
    console::print_table(&(adapters + &absent(&found)?))
}

fn absent(found: &Discovery) -> Result<String> {
    if found.missing.is_empty() {
        return Ok(String::new());
    }
    let mut text = String::from("Absent\n");
    for missing in &found.missing {
        writeln!(text, "  {}\t{}", missing.backend, missing.reason)?;
    }
    Ok(text + "\n")
}

fn describe(adapter: &Adapter) -> Result<String> {
    let info = adapter.info();
    let options = info.options.iter().map(|option| format!("+{option}"));
    let features = features(info).into_iter().filter(|(_, has)| *has).map(|(name, _)| name.to_owned());
    let identity = [
        ("kind", Some(kind(info))),
        ("driver", Some(info.driver.clone())),
        ("uuid", info.uuid.map(uuid)),
        ("driver uuid", info.driver_uuid.map(uuid)),
        ("pci id", pci_id(info)),
        ("pci address", pci_address(info)),
        ("memory", Some(memory(adapter))),
        ("options", Some(options.collect::<Vec<_>>().join(" "))),
        ("features", Some(features.collect::<Vec<_>>().join(" "))),
        ("exports", Some(names(info.features.exports).join(" "))),
        ("imports", Some(names(info.features.imports).join(" "))),
    ];
    let mut text = format!("{}: {}\n", adapter.selector(), info.name);
    for (name, value) in identity {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            writeln!(text, "  {name}\t{value}")?;
        }
    }
    for (name, value) in limits(info) {
        writeln!(text, "  {name}\t{value}")?;
    }
    Ok(text + "\n")
}

fn to_json(adapter: &Adapter) -> Value {
    let info = adapter.info();
    json!({
        "selector": adapter.selector(),
        "backend": info.backend,
        "name": info.name,
        "kind": kind(info),
        "driver": info.driver,
        "uuid": info.uuid.map(uuid),
        "driver_uuid": info.driver_uuid.map(uuid),
        "pci_id": pci_id(info),
        "memory": match adapter.heap_usage() {
            Ok(heap) => json!({"used": heap.used, "free": heap.free}),
            Err(error) => json!({"error": error.to_string()}),
        },
        "options": info.options,
        "pci_address": pci_address(info),
        "exports": names(info.features.exports),
        "imports": names(info.features.imports),
        "features": Value::from_iter(features(info)),
        "limits": Value::from_iter(limits(info)),
    })
}

fn names(kinds: crossrhi::HandleKinds) -> Vec<String> {
    kinds.iter().map(|kind| kind.to_string()).collect()
}

fn pci_address(info: &AdapterInfo) -> Option<String> {
    info.pci_address
        .map(|[domain, bus, device, function]| format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"))
}

fn kind(info: &AdapterInfo) -> String {
    format!("{:?}", info.kind).to_lowercase()
}

fn uuid(bytes: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn pci_id(info: &AdapterInfo) -> Option<String> {
    info.pci_id.map(|[vendor, device]| format!("{vendor:04x}:{device:04x}"))
}

fn memory(adapter: &Adapter) -> String {
    match adapter.heap_usage() {
        Ok(heap) => format!("{} free, {} in use", HumanBytes(heap.free), HumanBytes(heap.used)),
        Err(error) => format!("unknown ({error})"),
    }
}

/// Pairs each field with its name, which is also the name that the library's errors use.
macro_rules! named {
    ($owner:expr, $convert:path: $($field:ident),+) => {
        vec![$((stringify!($field), $convert($owner.$field))),+]
    };
}

fn features(info: &AdapterInfo) -> Vec<(&'static str, bool)> {
    named!(
        info.features, bool::from:
        timestamps, buffer_addresses, pinning, transfer_queue, compute_queue, managed_memory, priorities, float16, float64,
        int64, int64_atomics, float32_atomics, subgroups, indirect_dispatch, textures, tiled_images,
        image_arrays, nonuniform_image_arrays, image_tables,
        cube_arrays, rendering, polygon_modes, independent_blend, presentation, indirect_first_instance,
        depth_clamp, depth_resolve, clip_distances, draw_index, primitive_index, dual_source_blending,
        precise_occlusion
    )
}

fn limits(info: &AdapterInfo) -> Vec<(&'static str, Value)> {
    named!(
        info.limits, Value::from:
        max_buffer_size, max_buffer_alignment, max_copy_rows, binding_alignment, max_binding_size,
        max_inline_binding_size, max_bindings, max_constants_size, max_groups, max_total_groups,
        max_workgroup_size, max_workgroup_invocations, max_workgroup_memory, min_subgroup_size,
        max_subgroup_size, max_busy_ranges,
        max_image_extent_1d, max_image_extent_2d, max_image_extent_3d, max_image_layers, max_sets,
        max_anisotropy, max_lod_bias, max_color_targets, max_target_extent, max_vertex_buffers,
        max_vertex_attributes, max_vertex_stride, max_line_width, max_indirect_draws, max_occlusion_queries,
        max_table_slots
    )
}
