//! Prints the bindings to ROCr, given the folder of its headers. `cargo xtask bindgen` runs this.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use bindgen::{Builder, CodegenConfig, EnumVariation, Formatter};

/// The functions that the backend calls, and that every ROCr from 5.2 on has.
const FUNCTIONS: &str = "
    hsa_init hsa_shut_down hsa_status_string hsa_system_get_info hsa_amd_register_system_event_handler
    hsa_iterate_agents hsa_agent_get_info hsa_agent_iterate_isas hsa_isa_get_info_alt
    hsa_amd_agent_iterate_memory_pools hsa_amd_memory_pool_get_info hsa_amd_agent_memory_pool_get_info
    hsa_amd_memory_pool_allocate hsa_amd_memory_pool_free hsa_amd_agents_allow_access hsa_amd_pointer_info
    hsa_amd_memory_lock_to_pool hsa_amd_memory_unlock hsa_amd_interop_map_buffer hsa_amd_interop_unmap_buffer
    hsa_amd_svm_attributes_get hsa_amd_memory_async_copy hsa_amd_memory_async_copy_rect
    hsa_amd_signal_create hsa_signal_destroy hsa_signal_load_scacquire hsa_signal_wait_scacquire
    hsa_signal_store_screlease hsa_signal_silent_store_relaxed hsa_amd_signal_async_handler
    hsa_queue_create hsa_queue_destroy hsa_queue_inactivate hsa_amd_queue_set_priority hsa_amd_queue_cu_set_mask
    hsa_queue_load_read_index_scacquire hsa_queue_add_write_index_relaxed
    hsa_amd_profiling_set_profiler_enabled hsa_amd_profiling_get_dispatch_time
    hsa_amd_profiling_async_copy_enable hsa_amd_profiling_get_async_copy_time
    hsa_code_object_reader_create_from_memory hsa_code_object_reader_destroy
    hsa_executable_create_alt hsa_executable_load_agent_code_object hsa_executable_freeze hsa_executable_destroy
    hsa_executable_get_symbol_by_name hsa_executable_symbol_get_info hsa_executable_agent_global_variable_define";

/// The functions that came with ROCr 5.6.
const EXPORT_FUNCTIONS: &str = "hsa_amd_portable_export_dmabuf";

/// The types that no function names, because they cross as plain integers or through `void *`.
const TYPES: &str = "
    hsa_amd_agent_info_t hsa_device_type_t hsa_amd_segment_t hsa_amd_memory_pool_global_flag_t
    hsa_amd_memory_pool_access_t hsa_amd_memory_pool_link_info_t hsa_amd_signal_attribute_t hsa_queue_type_t
    hsa_kernel_dispatch_packet_t hsa_barrier_and_packet_t hsa_packet_type_t hsa_packet_header_t hsa_fence_scope_t
    hsa_symbol_kind_t hsa_amd_memory_pool_flag_t hsa_amd_svm_attribute_t hsa_amd_svm_model_t";

/// One of the statuses that AMD has added, in an enum with no name.
const EXTRA_STATUS: &str = "HSA_STATUS_CU_MASK_REDUCED";

fn main() -> Result<(), Box<dyn Error>> {
    let headers = PathBuf::from(env::args_os().nth(1).ok_or("usage: xtask-bindgen HEADER_FOLDER")?);
    let source = fs::read_to_string(headers.join("hsa.h"))?;
    source
        .lines()
        .take_while(|line| line.starts_with("//"))
        .for_each(|line| println!("{}", as_comment(line)));
    println!("\n// Made from hsa.h and hsa_ext_amd.h by `cargo xtask bindgen`. Do not edit.\n");

    let required = TYPES.split_whitespace().fold(table(&headers, "Rocr", FUNCTIONS), Builder::allowlist_type);
    let required = required.allowlist_var(EXTRA_STATUS).constified_enum(EXTRA_STATUS);
    let export =
        table(&headers, "RocrExport", EXPORT_FUNCTIONS).with_codegen_config(CodegenConfig::FUNCTIONS);
    println!("{}\n{}", required.generate()?, export.generate()?);
    Ok(())
}

/// A ruler of slashes would be a doc comment.
fn as_comment(line: &str) -> &str {
    if line.starts_with("///") { "//" } else { line }
}

/// A struct called `name` with a pointer to each of `functions`, which loads only if all are there.
fn table(headers: &Path, name: &str, functions: &str) -> Builder {
    let builder = Builder::default()
        .header(headers.join("hsa_ext_amd.h").to_string_lossy())
        .clang_args(["--target=x86_64-unknown-linux-gnu", "-ffreestanding"])
        .dynamic_library_name(name)
        .dynamic_link_require_all(true)
        // A newer runtime returns values that these headers do not know.
        .default_enum_style(EnumVariation::NewType { is_bitfield: false, is_global: false })
        .derive_default(true)
        .generate_comments(false)
        .layout_tests(false)
        .disable_header_comment()
        .wrap_unsafe_ops(true)
        .formatter(Formatter::None);
    functions.split_whitespace().fold(builder, Builder::allowlist_function)
}
