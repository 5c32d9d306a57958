//
//
// The University of Illinois/NCSA
// Open Source License (NCSA)
//
// Copyright (c) 2014-2020, Advanced Micro Devices, Inc. All rights reserved.
//
// Developed by:
//
//                 AMD Research and AMD HSA Software Development
//
//                 Advanced Micro Devices, Inc.
//
//                 www.amd.com
//
// Permission is hereby granted, free of charge, to any person obtaining a copy
// of this software and associated documentation files (the "Software"), to
// deal with the Software without restriction, including without limitation
// the rights to use, copy, modify, merge, publish, distribute, sublicense,
// and/or sell copies of the Software, and to permit persons to whom the
// Software is furnished to do so, subject to the following conditions:
//
//  - Redistributions of source code must retain the above copyright notice,
//    this list of conditions and the following disclaimers.
//  - Redistributions in binary form must reproduce the above copyright
//    notice, this list of conditions and the following disclaimers in
//    the documentation and/or other materials provided with the distribution.
//  - Neither the names of Advanced Micro Devices, Inc,
//    nor the names of its contributors may be used to endorse or promote
//    products derived from this Software without specific prior written
//    permission.
//
// THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
// IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
// FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL
// THE CONTRIBUTORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR
// OTHER LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE,
// ARISING FROM, OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER
// DEALINGS WITH THE SOFTWARE.
//
//

// Made from hsa.h and hsa_ext_amd.h by `cargo xtask bindgen`. Do not edit.

impl hsa_status_t {
    pub const HSA_STATUS_SUCCESS: hsa_status_t = hsa_status_t(0);
    pub const HSA_STATUS_INFO_BREAK: hsa_status_t = hsa_status_t(1);
    pub const HSA_STATUS_ERROR: hsa_status_t = hsa_status_t(4096);
    pub const HSA_STATUS_ERROR_INVALID_ARGUMENT: hsa_status_t = hsa_status_t(4097);
    pub const HSA_STATUS_ERROR_INVALID_QUEUE_CREATION: hsa_status_t = hsa_status_t(4098);
    pub const HSA_STATUS_ERROR_INVALID_ALLOCATION: hsa_status_t = hsa_status_t(4099);
    pub const HSA_STATUS_ERROR_INVALID_AGENT: hsa_status_t = hsa_status_t(4100);
    pub const HSA_STATUS_ERROR_INVALID_REGION: hsa_status_t = hsa_status_t(4101);
    pub const HSA_STATUS_ERROR_INVALID_SIGNAL: hsa_status_t = hsa_status_t(4102);
    pub const HSA_STATUS_ERROR_INVALID_QUEUE: hsa_status_t = hsa_status_t(4103);
    pub const HSA_STATUS_ERROR_OUT_OF_RESOURCES: hsa_status_t = hsa_status_t(4104);
    pub const HSA_STATUS_ERROR_INVALID_PACKET_FORMAT: hsa_status_t = hsa_status_t(4105);
    pub const HSA_STATUS_ERROR_RESOURCE_FREE: hsa_status_t = hsa_status_t(4106);
    pub const HSA_STATUS_ERROR_NOT_INITIALIZED: hsa_status_t = hsa_status_t(4107);
    pub const HSA_STATUS_ERROR_REFCOUNT_OVERFLOW: hsa_status_t = hsa_status_t(4108);
    pub const HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS: hsa_status_t = hsa_status_t(4109);
    pub const HSA_STATUS_ERROR_INVALID_INDEX: hsa_status_t = hsa_status_t(4110);
    pub const HSA_STATUS_ERROR_INVALID_ISA: hsa_status_t = hsa_status_t(4111);
    pub const HSA_STATUS_ERROR_INVALID_ISA_NAME: hsa_status_t = hsa_status_t(4119);
    pub const HSA_STATUS_ERROR_INVALID_CODE_OBJECT: hsa_status_t = hsa_status_t(4112);
    pub const HSA_STATUS_ERROR_INVALID_EXECUTABLE: hsa_status_t = hsa_status_t(4113);
    pub const HSA_STATUS_ERROR_FROZEN_EXECUTABLE: hsa_status_t = hsa_status_t(4114);
    pub const HSA_STATUS_ERROR_INVALID_SYMBOL_NAME: hsa_status_t = hsa_status_t(4115);
    pub const HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED: hsa_status_t = hsa_status_t(4116);
    pub const HSA_STATUS_ERROR_VARIABLE_UNDEFINED: hsa_status_t = hsa_status_t(4117);
    pub const HSA_STATUS_ERROR_EXCEPTION: hsa_status_t = hsa_status_t(4118);
    pub const HSA_STATUS_ERROR_INVALID_CODE_SYMBOL: hsa_status_t = hsa_status_t(4120);
    pub const HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL: hsa_status_t = hsa_status_t(4121);
    pub const HSA_STATUS_ERROR_INVALID_FILE: hsa_status_t = hsa_status_t(4128);
    pub const HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER: hsa_status_t = hsa_status_t(4129);
    pub const HSA_STATUS_ERROR_INVALID_CACHE: hsa_status_t = hsa_status_t(4130);
    pub const HSA_STATUS_ERROR_INVALID_WAVEFRONT: hsa_status_t = hsa_status_t(4131);
    pub const HSA_STATUS_ERROR_INVALID_SIGNAL_GROUP: hsa_status_t = hsa_status_t(4132);
    pub const HSA_STATUS_ERROR_INVALID_RUNTIME_STATE: hsa_status_t = hsa_status_t(4133);
    pub const HSA_STATUS_ERROR_FATAL: hsa_status_t = hsa_status_t(4134);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_status_t(pub ::std::os::raw::c_uint);
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_dim3_s {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}
pub type hsa_dim3_t = hsa_dim3_s;
impl hsa_profile_t {
    pub const HSA_PROFILE_BASE: hsa_profile_t = hsa_profile_t(0);
    pub const HSA_PROFILE_FULL: hsa_profile_t = hsa_profile_t(1);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_profile_t(pub ::std::os::raw::c_uint);
impl hsa_system_info_t {
    pub const HSA_SYSTEM_INFO_VERSION_MAJOR: hsa_system_info_t = hsa_system_info_t(0);
    pub const HSA_SYSTEM_INFO_VERSION_MINOR: hsa_system_info_t = hsa_system_info_t(1);
    pub const HSA_SYSTEM_INFO_TIMESTAMP: hsa_system_info_t = hsa_system_info_t(2);
    pub const HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: hsa_system_info_t = hsa_system_info_t(3);
    pub const HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT: hsa_system_info_t = hsa_system_info_t(4);
    pub const HSA_SYSTEM_INFO_ENDIANNESS: hsa_system_info_t = hsa_system_info_t(5);
    pub const HSA_SYSTEM_INFO_MACHINE_MODEL: hsa_system_info_t = hsa_system_info_t(6);
    pub const HSA_SYSTEM_INFO_EXTENSIONS: hsa_system_info_t = hsa_system_info_t(7);
    pub const HSA_AMD_SYSTEM_INFO_BUILD_VERSION: hsa_system_info_t = hsa_system_info_t(512);
    pub const HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED: hsa_system_info_t = hsa_system_info_t(513);
    pub const HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT: hsa_system_info_t = hsa_system_info_t(514);
    pub const HSA_AMD_SYSTEM_INFO_MWAITX_ENABLED: hsa_system_info_t = hsa_system_info_t(515);
    pub const HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED: hsa_system_info_t = hsa_system_info_t(516);
    pub const HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED: hsa_system_info_t = hsa_system_info_t(517);
    pub const HSA_AMD_SYSTEM_INFO_XNACK_ENABLED: hsa_system_info_t = hsa_system_info_t(518);
    pub const HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR: hsa_system_info_t = hsa_system_info_t(519);
    pub const HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR: hsa_system_info_t = hsa_system_info_t(520);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_system_info_t(pub ::std::os::raw::c_uint);
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_agent_s {
    pub handle: u64,
}
pub type hsa_agent_t = hsa_agent_s;
impl hsa_device_type_t {
    pub const HSA_DEVICE_TYPE_CPU: hsa_device_type_t = hsa_device_type_t(0);
    pub const HSA_DEVICE_TYPE_GPU: hsa_device_type_t = hsa_device_type_t(1);
    pub const HSA_DEVICE_TYPE_DSP: hsa_device_type_t = hsa_device_type_t(2);
    pub const HSA_DEVICE_TYPE_AIE: hsa_device_type_t = hsa_device_type_t(3);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_device_type_t(pub ::std::os::raw::c_uint);
impl hsa_default_float_rounding_mode_t {
    pub const HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT: hsa_default_float_rounding_mode_t =
        hsa_default_float_rounding_mode_t(0);
    pub const HSA_DEFAULT_FLOAT_ROUNDING_MODE_ZERO: hsa_default_float_rounding_mode_t =
        hsa_default_float_rounding_mode_t(1);
    pub const HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR: hsa_default_float_rounding_mode_t =
        hsa_default_float_rounding_mode_t(2);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_default_float_rounding_mode_t(pub ::std::os::raw::c_uint);
impl hsa_agent_info_t {
    pub const HSA_AGENT_INFO_NAME: hsa_agent_info_t = hsa_agent_info_t(0);
    pub const HSA_AGENT_INFO_VENDOR_NAME: hsa_agent_info_t = hsa_agent_info_t(1);
    pub const HSA_AGENT_INFO_FEATURE: hsa_agent_info_t = hsa_agent_info_t(2);
    pub const HSA_AGENT_INFO_MACHINE_MODEL: hsa_agent_info_t = hsa_agent_info_t(3);
    pub const HSA_AGENT_INFO_PROFILE: hsa_agent_info_t = hsa_agent_info_t(4);
    pub const HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE: hsa_agent_info_t = hsa_agent_info_t(5);
    pub const HSA_AGENT_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES: hsa_agent_info_t =
        hsa_agent_info_t(23);
    pub const HSA_AGENT_INFO_FAST_F16_OPERATION: hsa_agent_info_t = hsa_agent_info_t(24);
    pub const HSA_AGENT_INFO_WAVEFRONT_SIZE: hsa_agent_info_t = hsa_agent_info_t(6);
    pub const HSA_AGENT_INFO_WORKGROUP_MAX_DIM: hsa_agent_info_t = hsa_agent_info_t(7);
    pub const HSA_AGENT_INFO_WORKGROUP_MAX_SIZE: hsa_agent_info_t = hsa_agent_info_t(8);
    pub const HSA_AGENT_INFO_GRID_MAX_DIM: hsa_agent_info_t = hsa_agent_info_t(9);
    pub const HSA_AGENT_INFO_GRID_MAX_SIZE: hsa_agent_info_t = hsa_agent_info_t(10);
    pub const HSA_AGENT_INFO_FBARRIER_MAX_SIZE: hsa_agent_info_t = hsa_agent_info_t(11);
    pub const HSA_AGENT_INFO_QUEUES_MAX: hsa_agent_info_t = hsa_agent_info_t(12);
    pub const HSA_AGENT_INFO_QUEUE_MIN_SIZE: hsa_agent_info_t = hsa_agent_info_t(13);
    pub const HSA_AGENT_INFO_QUEUE_MAX_SIZE: hsa_agent_info_t = hsa_agent_info_t(14);
    pub const HSA_AGENT_INFO_QUEUE_TYPE: hsa_agent_info_t = hsa_agent_info_t(15);
    pub const HSA_AGENT_INFO_NODE: hsa_agent_info_t = hsa_agent_info_t(16);
    pub const HSA_AGENT_INFO_DEVICE: hsa_agent_info_t = hsa_agent_info_t(17);
    pub const HSA_AGENT_INFO_CACHE_SIZE: hsa_agent_info_t = hsa_agent_info_t(18);
    pub const HSA_AGENT_INFO_ISA: hsa_agent_info_t = hsa_agent_info_t(19);
    pub const HSA_AGENT_INFO_EXTENSIONS: hsa_agent_info_t = hsa_agent_info_t(20);
    pub const HSA_AGENT_INFO_VERSION_MAJOR: hsa_agent_info_t = hsa_agent_info_t(21);
    pub const HSA_AGENT_INFO_VERSION_MINOR: hsa_agent_info_t = hsa_agent_info_t(22);
    pub const HSA_AGENT_INFO_LAST: hsa_agent_info_t = hsa_agent_info_t(2147483647);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_agent_info_t(pub ::std::os::raw::c_uint);
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_signal_s {
    pub handle: u64,
}
pub type hsa_signal_t = hsa_signal_s;
pub type hsa_signal_value_t = i64;
impl hsa_signal_condition_t {
    pub const HSA_SIGNAL_CONDITION_EQ: hsa_signal_condition_t = hsa_signal_condition_t(0);
    pub const HSA_SIGNAL_CONDITION_NE: hsa_signal_condition_t = hsa_signal_condition_t(1);
    pub const HSA_SIGNAL_CONDITION_LT: hsa_signal_condition_t = hsa_signal_condition_t(2);
    pub const HSA_SIGNAL_CONDITION_GTE: hsa_signal_condition_t = hsa_signal_condition_t(3);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_signal_condition_t(pub ::std::os::raw::c_uint);
impl hsa_wait_state_t {
    pub const HSA_WAIT_STATE_BLOCKED: hsa_wait_state_t = hsa_wait_state_t(0);
    pub const HSA_WAIT_STATE_ACTIVE: hsa_wait_state_t = hsa_wait_state_t(1);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_wait_state_t(pub ::std::os::raw::c_uint);
impl hsa_queue_type_t {
    pub const HSA_QUEUE_TYPE_MULTI: hsa_queue_type_t = hsa_queue_type_t(0);
    pub const HSA_QUEUE_TYPE_SINGLE: hsa_queue_type_t = hsa_queue_type_t(1);
    pub const HSA_QUEUE_TYPE_COOPERATIVE: hsa_queue_type_t = hsa_queue_type_t(2);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_queue_type_t(pub ::std::os::raw::c_uint);
pub type hsa_queue_type32_t = u32;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct hsa_queue_s {
    pub type_: hsa_queue_type32_t,
    pub features: u32,
    pub base_address: *mut ::std::os::raw::c_void,
    pub doorbell_signal: hsa_signal_t,
    pub size: u32,
    pub reserved1: u32,
    pub id: u64,
}
impl Default for hsa_queue_s {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type hsa_queue_t = hsa_queue_s;
impl hsa_packet_type_t {
    pub const HSA_PACKET_TYPE_VENDOR_SPECIFIC: hsa_packet_type_t = hsa_packet_type_t(0);
    pub const HSA_PACKET_TYPE_INVALID: hsa_packet_type_t = hsa_packet_type_t(1);
    pub const HSA_PACKET_TYPE_KERNEL_DISPATCH: hsa_packet_type_t = hsa_packet_type_t(2);
    pub const HSA_PACKET_TYPE_BARRIER_AND: hsa_packet_type_t = hsa_packet_type_t(3);
    pub const HSA_PACKET_TYPE_AGENT_DISPATCH: hsa_packet_type_t = hsa_packet_type_t(4);
    pub const HSA_PACKET_TYPE_BARRIER_OR: hsa_packet_type_t = hsa_packet_type_t(5);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_packet_type_t(pub ::std::os::raw::c_uint);
impl hsa_fence_scope_t {
    pub const HSA_FENCE_SCOPE_NONE: hsa_fence_scope_t = hsa_fence_scope_t(0);
    pub const HSA_FENCE_SCOPE_AGENT: hsa_fence_scope_t = hsa_fence_scope_t(1);
    pub const HSA_FENCE_SCOPE_SYSTEM: hsa_fence_scope_t = hsa_fence_scope_t(2);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_fence_scope_t(pub ::std::os::raw::c_uint);
impl hsa_packet_header_t {
    pub const HSA_PACKET_HEADER_TYPE: hsa_packet_header_t = hsa_packet_header_t(0);
    pub const HSA_PACKET_HEADER_BARRIER: hsa_packet_header_t = hsa_packet_header_t(8);
    pub const HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE: hsa_packet_header_t = hsa_packet_header_t(9);
    pub const HSA_PACKET_HEADER_ACQUIRE_FENCE_SCOPE: hsa_packet_header_t = hsa_packet_header_t(9);
    pub const HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE: hsa_packet_header_t = hsa_packet_header_t(11);
    pub const HSA_PACKET_HEADER_RELEASE_FENCE_SCOPE: hsa_packet_header_t = hsa_packet_header_t(11);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_packet_header_t(pub ::std::os::raw::c_uint);
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct hsa_kernel_dispatch_packet_s {
    pub header: u16,
    pub setup: u16,
    pub workgroup_size_x: u16,
    pub workgroup_size_y: u16,
    pub workgroup_size_z: u16,
    pub reserved0: u16,
    pub grid_size_x: u32,
    pub grid_size_y: u32,
    pub grid_size_z: u32,
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub kernarg_address: *mut ::std::os::raw::c_void,
    pub reserved2: u64,
    pub completion_signal: hsa_signal_t,
}
impl Default for hsa_kernel_dispatch_packet_s {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type hsa_kernel_dispatch_packet_t = hsa_kernel_dispatch_packet_s;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_barrier_and_packet_s {
    pub header: u16,
    pub reserved0: u16,
    pub reserved1: u32,
    pub dep_signal: [hsa_signal_t; 5usize],
    pub reserved2: u64,
    pub completion_signal: hsa_signal_t,
}
pub type hsa_barrier_and_packet_t = hsa_barrier_and_packet_s;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_isa_s {
    pub handle: u64,
}
pub type hsa_isa_t = hsa_isa_s;
impl hsa_isa_info_t {
    pub const HSA_ISA_INFO_NAME_LENGTH: hsa_isa_info_t = hsa_isa_info_t(0);
    pub const HSA_ISA_INFO_NAME: hsa_isa_info_t = hsa_isa_info_t(1);
    pub const HSA_ISA_INFO_CALL_CONVENTION_COUNT: hsa_isa_info_t = hsa_isa_info_t(2);
    pub const HSA_ISA_INFO_CALL_CONVENTION_INFO_WAVEFRONT_SIZE: hsa_isa_info_t = hsa_isa_info_t(3);
    pub const HSA_ISA_INFO_CALL_CONVENTION_INFO_WAVEFRONTS_PER_COMPUTE_UNIT: hsa_isa_info_t =
        hsa_isa_info_t(4);
    pub const HSA_ISA_INFO_MACHINE_MODELS: hsa_isa_info_t = hsa_isa_info_t(5);
    pub const HSA_ISA_INFO_PROFILES: hsa_isa_info_t = hsa_isa_info_t(6);
    pub const HSA_ISA_INFO_DEFAULT_FLOAT_ROUNDING_MODES: hsa_isa_info_t = hsa_isa_info_t(7);
    pub const HSA_ISA_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES: hsa_isa_info_t = hsa_isa_info_t(8);
    pub const HSA_ISA_INFO_FAST_F16_OPERATION: hsa_isa_info_t = hsa_isa_info_t(9);
    pub const HSA_ISA_INFO_WORKGROUP_MAX_DIM: hsa_isa_info_t = hsa_isa_info_t(12);
    pub const HSA_ISA_INFO_WORKGROUP_MAX_SIZE: hsa_isa_info_t = hsa_isa_info_t(13);
    pub const HSA_ISA_INFO_GRID_MAX_DIM: hsa_isa_info_t = hsa_isa_info_t(14);
    pub const HSA_ISA_INFO_GRID_MAX_SIZE: hsa_isa_info_t = hsa_isa_info_t(16);
    pub const HSA_ISA_INFO_FBARRIER_MAX_SIZE: hsa_isa_info_t = hsa_isa_info_t(17);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_isa_info_t(pub ::std::os::raw::c_uint);
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_code_object_reader_s {
    pub handle: u64,
}
pub type hsa_code_object_reader_t = hsa_code_object_reader_s;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_executable_s {
    pub handle: u64,
}
pub type hsa_executable_t = hsa_executable_s;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_loaded_code_object_s {
    pub handle: u64,
}
pub type hsa_loaded_code_object_t = hsa_loaded_code_object_s;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_executable_symbol_s {
    pub handle: u64,
}
pub type hsa_executable_symbol_t = hsa_executable_symbol_s;
impl hsa_symbol_kind_t {
    pub const HSA_SYMBOL_KIND_VARIABLE: hsa_symbol_kind_t = hsa_symbol_kind_t(0);
    pub const HSA_SYMBOL_KIND_KERNEL: hsa_symbol_kind_t = hsa_symbol_kind_t(1);
    pub const HSA_SYMBOL_KIND_INDIRECT_FUNCTION: hsa_symbol_kind_t = hsa_symbol_kind_t(2);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_symbol_kind_t(pub ::std::os::raw::c_uint);
impl hsa_executable_symbol_info_t {
    pub const HSA_EXECUTABLE_SYMBOL_INFO_TYPE: hsa_executable_symbol_info_t = hsa_executable_symbol_info_t(0);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(1);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_NAME: hsa_executable_symbol_info_t = hsa_executable_symbol_info_t(2);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_MODULE_NAME_LENGTH: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(3);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_MODULE_NAME: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(4);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_AGENT: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(20);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(21);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_LINKAGE: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(5);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_IS_DEFINITION: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(17);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ALLOCATION: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(6);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SEGMENT: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(7);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ALIGNMENT: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(8);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(9);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(10);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(22);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(11);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(12);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(13);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(14);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(15);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_CALL_CONVENTION: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(18);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_INDIRECT_FUNCTION_OBJECT: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(23);
    pub const HSA_EXECUTABLE_SYMBOL_INFO_INDIRECT_FUNCTION_CALL_CONVENTION: hsa_executable_symbol_info_t =
        hsa_executable_symbol_info_t(16);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_executable_symbol_info_t(pub ::std::os::raw::c_uint);
pub const HSA_STATUS_ERROR_INVALID_MEMORY_POOL: _bindgen_ty_3 = 40;
pub const HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: _bindgen_ty_3 = 41;
pub const HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION: _bindgen_ty_3 = 42;
pub const HSA_STATUS_ERROR_MEMORY_FAULT: _bindgen_ty_3 = 43;
pub const HSA_STATUS_CU_MASK_REDUCED: _bindgen_ty_3 = 44;
pub const HSA_STATUS_ERROR_OUT_OF_REGISTERS: _bindgen_ty_3 = 45;
pub const HSA_STATUS_ERROR_RESOURCE_BUSY: _bindgen_ty_3 = 46;
pub type _bindgen_ty_3 = ::std::os::raw::c_uint;
impl hsa_amd_agent_info_s {
    pub const HSA_AMD_AGENT_INFO_CHIP_ID: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40960);
    pub const HSA_AMD_AGENT_INFO_CACHELINE_SIZE: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40961);
    pub const HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40962);
    pub const HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40963);
    pub const HSA_AMD_AGENT_INFO_DRIVER_NODE_ID: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40964);
    pub const HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40965);
    pub const HSA_AMD_AGENT_INFO_BDFID: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40966);
    pub const HSA_AMD_AGENT_INFO_MEMORY_WIDTH: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40967);
    pub const HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40968);
    pub const HSA_AMD_AGENT_INFO_PRODUCT_NAME: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40969);
    pub const HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40970);
    pub const HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40971);
    pub const HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40972);
    pub const HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40973);
    pub const HSA_AMD_AGENT_INFO_HDP_FLUSH: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40974);
    pub const HSA_AMD_AGENT_INFO_DOMAIN: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40975);
    pub const HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40976);
    pub const HSA_AMD_AGENT_INFO_UUID: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40977);
    pub const HSA_AMD_AGENT_INFO_ASIC_REVISION: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40978);
    pub const HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40979);
    pub const HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT: hsa_amd_agent_info_s =
        hsa_amd_agent_info_s(40980);
    pub const HSA_AMD_AGENT_INFO_MEMORY_AVAIL: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40981);
    pub const HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY: hsa_amd_agent_info_s = hsa_amd_agent_info_s(40982);
    pub const HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID: hsa_amd_agent_info_s = hsa_amd_agent_info_s(41223);
    pub const HSA_AMD_AGENT_INFO_UCODE_VERSION: hsa_amd_agent_info_s = hsa_amd_agent_info_s(41224);
    pub const HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION: hsa_amd_agent_info_s = hsa_amd_agent_info_s(41225);
    pub const HSA_AMD_AGENT_INFO_NUM_SDMA_ENG: hsa_amd_agent_info_s = hsa_amd_agent_info_s(41226);
    pub const HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG: hsa_amd_agent_info_s = hsa_amd_agent_info_s(41227);
    pub const HSA_AMD_AGENT_INFO_IOMMU_SUPPORT: hsa_amd_agent_info_s = hsa_amd_agent_info_s(41232);
    pub const HSA_AMD_AGENT_INFO_NUM_XCC: hsa_amd_agent_info_s = hsa_amd_agent_info_s(41233);
    pub const HSA_AMD_AGENT_INFO_DRIVER_UID: hsa_amd_agent_info_s = hsa_amd_agent_info_s(41234);
    pub const HSA_AMD_AGENT_INFO_NEAREST_CPU: hsa_amd_agent_info_s = hsa_amd_agent_info_s(41235);
    pub const HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES: hsa_amd_agent_info_s = hsa_amd_agent_info_s(41236);
    pub const HSA_AMD_AGENT_INFO_AQL_EXTENSIONS: hsa_amd_agent_info_s = hsa_amd_agent_info_s(41237);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_agent_info_s(pub ::std::os::raw::c_uint);
pub use self::hsa_amd_agent_info_s as hsa_amd_agent_info_t;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_amd_profiling_dispatch_time_s {
    pub start: u64,
    pub end: u64,
}
pub type hsa_amd_profiling_dispatch_time_t = hsa_amd_profiling_dispatch_time_s;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_amd_profiling_async_copy_time_s {
    pub start: u64,
    pub end: u64,
}
pub type hsa_amd_profiling_async_copy_time_t = hsa_amd_profiling_async_copy_time_s;
impl hsa_amd_signal_attribute_t {
    pub const HSA_AMD_SIGNAL_AMD_GPU_ONLY: hsa_amd_signal_attribute_t = hsa_amd_signal_attribute_t(1);
    pub const HSA_AMD_SIGNAL_IPC: hsa_amd_signal_attribute_t = hsa_amd_signal_attribute_t(2);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_signal_attribute_t(pub ::std::os::raw::c_uint);
pub type hsa_amd_signal_handler = ::std::option::Option<
    unsafe extern "C" fn(value: hsa_signal_value_t, arg: *mut ::std::os::raw::c_void) -> bool,
>;
impl hsa_amd_segment_t {
    pub const HSA_AMD_SEGMENT_GLOBAL: hsa_amd_segment_t = hsa_amd_segment_t(0);
    pub const HSA_AMD_SEGMENT_READONLY: hsa_amd_segment_t = hsa_amd_segment_t(1);
    pub const HSA_AMD_SEGMENT_PRIVATE: hsa_amd_segment_t = hsa_amd_segment_t(2);
    pub const HSA_AMD_SEGMENT_GROUP: hsa_amd_segment_t = hsa_amd_segment_t(3);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_segment_t(pub ::std::os::raw::c_uint);
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_amd_memory_pool_s {
    pub handle: u64,
}
pub type hsa_amd_memory_pool_t = hsa_amd_memory_pool_s;
impl hsa_amd_memory_pool_global_flag_s {
    pub const HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT: hsa_amd_memory_pool_global_flag_s =
        hsa_amd_memory_pool_global_flag_s(1);
    pub const HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED: hsa_amd_memory_pool_global_flag_s =
        hsa_amd_memory_pool_global_flag_s(2);
    pub const HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED: hsa_amd_memory_pool_global_flag_s =
        hsa_amd_memory_pool_global_flag_s(4);
    pub const HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED: hsa_amd_memory_pool_global_flag_s =
        hsa_amd_memory_pool_global_flag_s(8);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_memory_pool_global_flag_s(pub ::std::os::raw::c_uint);
pub use self::hsa_amd_memory_pool_global_flag_s as hsa_amd_memory_pool_global_flag_t;
impl hsa_amd_memory_pool_info_t {
    pub const HSA_AMD_MEMORY_POOL_INFO_SEGMENT: hsa_amd_memory_pool_info_t = hsa_amd_memory_pool_info_t(0);
    pub const HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: hsa_amd_memory_pool_info_t =
        hsa_amd_memory_pool_info_t(1);
    pub const HSA_AMD_MEMORY_POOL_INFO_SIZE: hsa_amd_memory_pool_info_t = hsa_amd_memory_pool_info_t(2);
    pub const HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: hsa_amd_memory_pool_info_t =
        hsa_amd_memory_pool_info_t(5);
    pub const HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE: hsa_amd_memory_pool_info_t =
        hsa_amd_memory_pool_info_t(6);
    pub const HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT: hsa_amd_memory_pool_info_t =
        hsa_amd_memory_pool_info_t(7);
    pub const HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL: hsa_amd_memory_pool_info_t =
        hsa_amd_memory_pool_info_t(15);
    pub const HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE: hsa_amd_memory_pool_info_t =
        hsa_amd_memory_pool_info_t(16);
    pub const HSA_AMD_MEMORY_POOL_INFO_LOCATION: hsa_amd_memory_pool_info_t = hsa_amd_memory_pool_info_t(17);
    pub const HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE: hsa_amd_memory_pool_info_t =
        hsa_amd_memory_pool_info_t(18);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_memory_pool_info_t(pub ::std::os::raw::c_uint);
impl hsa_amd_memory_pool_flag_s {
    pub const HSA_AMD_MEMORY_POOL_STANDARD_FLAG: hsa_amd_memory_pool_flag_s = hsa_amd_memory_pool_flag_s(0);
    pub const HSA_AMD_MEMORY_POOL_PCIE_FLAG: hsa_amd_memory_pool_flag_s = hsa_amd_memory_pool_flag_s(1);
    pub const HSA_AMD_MEMORY_POOL_CONTIGUOUS_FLAG: hsa_amd_memory_pool_flag_s = hsa_amd_memory_pool_flag_s(2);
    pub const HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG: hsa_amd_memory_pool_flag_s = hsa_amd_memory_pool_flag_s(4);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_memory_pool_flag_s(pub ::std::os::raw::c_uint);
pub use self::hsa_amd_memory_pool_flag_s as hsa_amd_memory_pool_flag_t;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct hsa_pitched_ptr_s {
    pub base: *mut ::std::os::raw::c_void,
    pub pitch: usize,
    pub slice: usize,
}
impl Default for hsa_pitched_ptr_s {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type hsa_pitched_ptr_t = hsa_pitched_ptr_s;
impl hsa_amd_copy_direction_t {
    pub const hsaHostToHost: hsa_amd_copy_direction_t = hsa_amd_copy_direction_t(0);
    pub const hsaHostToDevice: hsa_amd_copy_direction_t = hsa_amd_copy_direction_t(1);
    pub const hsaDeviceToHost: hsa_amd_copy_direction_t = hsa_amd_copy_direction_t(2);
    pub const hsaDeviceToDevice: hsa_amd_copy_direction_t = hsa_amd_copy_direction_t(3);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_copy_direction_t(pub ::std::os::raw::c_uint);
impl hsa_amd_memory_pool_access_t {
    pub const HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED: hsa_amd_memory_pool_access_t =
        hsa_amd_memory_pool_access_t(0);
    pub const HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT: hsa_amd_memory_pool_access_t =
        hsa_amd_memory_pool_access_t(1);
    pub const HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT: hsa_amd_memory_pool_access_t =
        hsa_amd_memory_pool_access_t(2);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_memory_pool_access_t(pub ::std::os::raw::c_uint);
impl hsa_amd_link_info_type_t {
    pub const HSA_AMD_LINK_INFO_TYPE_HYPERTRANSPORT: hsa_amd_link_info_type_t = hsa_amd_link_info_type_t(0);
    pub const HSA_AMD_LINK_INFO_TYPE_QPI: hsa_amd_link_info_type_t = hsa_amd_link_info_type_t(1);
    pub const HSA_AMD_LINK_INFO_TYPE_PCIE: hsa_amd_link_info_type_t = hsa_amd_link_info_type_t(2);
    pub const HSA_AMD_LINK_INFO_TYPE_INFINBAND: hsa_amd_link_info_type_t = hsa_amd_link_info_type_t(3);
    pub const HSA_AMD_LINK_INFO_TYPE_XGMI: hsa_amd_link_info_type_t = hsa_amd_link_info_type_t(4);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_link_info_type_t(pub ::std::os::raw::c_uint);
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct hsa_amd_memory_pool_link_info_s {
    pub min_latency: u32,
    pub max_latency: u32,
    pub min_bandwidth: u32,
    pub max_bandwidth: u32,
    pub atomic_support_32bit: bool,
    pub atomic_support_64bit: bool,
    pub coherent_support: bool,
    pub link_type: hsa_amd_link_info_type_t,
    pub numa_distance: u32,
}
impl Default for hsa_amd_memory_pool_link_info_s {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type hsa_amd_memory_pool_link_info_t = hsa_amd_memory_pool_link_info_s;
impl hsa_amd_agent_memory_pool_info_t {
    pub const HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS: hsa_amd_agent_memory_pool_info_t =
        hsa_amd_agent_memory_pool_info_t(0);
    pub const HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS: hsa_amd_agent_memory_pool_info_t =
        hsa_amd_agent_memory_pool_info_t(1);
    pub const HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO: hsa_amd_agent_memory_pool_info_t =
        hsa_amd_agent_memory_pool_info_t(2);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_agent_memory_pool_info_t(pub ::std::os::raw::c_uint);
impl hsa_amd_pointer_type_t {
    pub const HSA_EXT_POINTER_TYPE_UNKNOWN: hsa_amd_pointer_type_t = hsa_amd_pointer_type_t(0);
    pub const HSA_EXT_POINTER_TYPE_HSA: hsa_amd_pointer_type_t = hsa_amd_pointer_type_t(1);
    pub const HSA_EXT_POINTER_TYPE_LOCKED: hsa_amd_pointer_type_t = hsa_amd_pointer_type_t(2);
    pub const HSA_EXT_POINTER_TYPE_GRAPHICS: hsa_amd_pointer_type_t = hsa_amd_pointer_type_t(3);
    pub const HSA_EXT_POINTER_TYPE_IPC: hsa_amd_pointer_type_t = hsa_amd_pointer_type_t(4);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_pointer_type_t(pub ::std::os::raw::c_uint);
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct hsa_amd_pointer_info_s {
    pub size: u32,
    pub type_: hsa_amd_pointer_type_t,
    pub agentBaseAddress: *mut ::std::os::raw::c_void,
    pub hostBaseAddress: *mut ::std::os::raw::c_void,
    pub sizeInBytes: usize,
    pub userData: *mut ::std::os::raw::c_void,
    pub agentOwner: hsa_agent_t,
    pub global_flags: u32,
}
impl Default for hsa_amd_pointer_info_s {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type hsa_amd_pointer_info_t = hsa_amd_pointer_info_s;
impl hsa_amd_event_type_s {
    pub const HSA_AMD_GPU_MEMORY_FAULT_EVENT: hsa_amd_event_type_s = hsa_amd_event_type_s(0);
    pub const HSA_AMD_GPU_HW_EXCEPTION_EVENT: hsa_amd_event_type_s = hsa_amd_event_type_s(1);
    pub const HSA_AMD_GPU_MEMORY_ERROR_EVENT: hsa_amd_event_type_s = hsa_amd_event_type_s(2);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_event_type_s(pub ::std::os::raw::c_uint);
pub use self::hsa_amd_event_type_s as hsa_amd_event_type_t;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_amd_gpu_memory_fault_info_s {
    pub agent: hsa_agent_t,
    pub virtual_address: u64,
    pub fault_reason_mask: u32,
}
pub type hsa_amd_gpu_memory_fault_info_t = hsa_amd_gpu_memory_fault_info_s;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_amd_gpu_memory_error_info_s {
    pub agent: hsa_agent_t,
    pub virtual_address: u64,
    pub error_reason_mask: u32,
}
pub type hsa_amd_gpu_memory_error_info_t = hsa_amd_gpu_memory_error_info_s;
impl hsa_amd_hw_exception_reset_type_t {
    pub const HSA_AMD_HW_EXCEPTION_RESET_TYPE_OTHER: hsa_amd_hw_exception_reset_type_t =
        hsa_amd_hw_exception_reset_type_t(1);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_hw_exception_reset_type_t(pub ::std::os::raw::c_uint);
impl hsa_amd_hw_exception_reset_cause_t {
    pub const HSA_AMD_HW_EXCEPTION_CAUSE_GPU_HANG: hsa_amd_hw_exception_reset_cause_t =
        hsa_amd_hw_exception_reset_cause_t(1);
    pub const HSA_AMD_HW_EXCEPTION_CAUSE_ECC: hsa_amd_hw_exception_reset_cause_t =
        hsa_amd_hw_exception_reset_cause_t(2);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_hw_exception_reset_cause_t(pub ::std::os::raw::c_uint);
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct hsa_amd_gpu_hw_exception_info_s {
    pub agent: hsa_agent_t,
    pub reset_type: hsa_amd_hw_exception_reset_type_t,
    pub reset_cause: hsa_amd_hw_exception_reset_cause_t,
}
impl Default for hsa_amd_gpu_hw_exception_info_s {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type hsa_amd_gpu_hw_exception_info_t = hsa_amd_gpu_hw_exception_info_s;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct hsa_amd_event_s {
    pub event_type: hsa_amd_event_type_t,
    pub __bindgen_anon_1: hsa_amd_event_s__bindgen_ty_1,
}
#[repr(C)]
#[derive(Copy, Clone)]
pub union hsa_amd_event_s__bindgen_ty_1 {
    pub memory_fault: hsa_amd_gpu_memory_fault_info_t,
    pub hw_exception: hsa_amd_gpu_hw_exception_info_t,
    pub memory_error: hsa_amd_gpu_memory_error_info_t,
}
impl Default for hsa_amd_event_s__bindgen_ty_1 {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
impl Default for hsa_amd_event_s {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type hsa_amd_event_t = hsa_amd_event_s;
pub type hsa_amd_system_event_callback_t = ::std::option::Option<
    unsafe extern "C" fn(event: *const hsa_amd_event_t, data: *mut ::std::os::raw::c_void) -> hsa_status_t,
>;
impl hsa_amd_queue_priority_s {
    pub const HSA_AMD_QUEUE_PRIORITY_LOW: hsa_amd_queue_priority_s = hsa_amd_queue_priority_s(0);
    pub const HSA_AMD_QUEUE_PRIORITY_NORMAL: hsa_amd_queue_priority_s = hsa_amd_queue_priority_s(1);
    pub const HSA_AMD_QUEUE_PRIORITY_HIGH: hsa_amd_queue_priority_s = hsa_amd_queue_priority_s(2);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_queue_priority_s(pub ::std::os::raw::c_uint);
pub use self::hsa_amd_queue_priority_s as hsa_amd_queue_priority_t;
impl hsa_amd_svm_model_s {
    pub const HSA_AMD_SVM_GLOBAL_FLAG_FINE_GRAINED: hsa_amd_svm_model_s = hsa_amd_svm_model_s(0);
    pub const HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED: hsa_amd_svm_model_s = hsa_amd_svm_model_s(1);
    pub const HSA_AMD_SVM_GLOBAL_FLAG_INDETERMINATE: hsa_amd_svm_model_s = hsa_amd_svm_model_s(2);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_svm_model_s(pub ::std::os::raw::c_uint);
pub use self::hsa_amd_svm_model_s as hsa_amd_svm_model_t;
impl hsa_amd_svm_attribute_s {
    pub const HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG: hsa_amd_svm_attribute_s = hsa_amd_svm_attribute_s(0);
    pub const HSA_AMD_SVM_ATTRIB_READ_ONLY: hsa_amd_svm_attribute_s = hsa_amd_svm_attribute_s(1);
    pub const HSA_AMD_SVM_ATTRIB_HIVE_LOCAL: hsa_amd_svm_attribute_s = hsa_amd_svm_attribute_s(2);
    pub const HSA_AMD_SVM_ATTRIB_MIGRATION_GRANULARITY: hsa_amd_svm_attribute_s = hsa_amd_svm_attribute_s(3);
    pub const HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION: hsa_amd_svm_attribute_s = hsa_amd_svm_attribute_s(4);
    pub const HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION: hsa_amd_svm_attribute_s = hsa_amd_svm_attribute_s(5);
    pub const HSA_AMD_SVM_ATTRIB_READ_MOSTLY: hsa_amd_svm_attribute_s = hsa_amd_svm_attribute_s(6);
    pub const HSA_AMD_SVM_ATTRIB_GPU_EXEC: hsa_amd_svm_attribute_s = hsa_amd_svm_attribute_s(7);
    pub const HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE: hsa_amd_svm_attribute_s = hsa_amd_svm_attribute_s(512);
    pub const HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE: hsa_amd_svm_attribute_s =
        hsa_amd_svm_attribute_s(513);
    pub const HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS: hsa_amd_svm_attribute_s = hsa_amd_svm_attribute_s(514);
    pub const HSA_AMD_SVM_ATTRIB_ACCESS_QUERY: hsa_amd_svm_attribute_s = hsa_amd_svm_attribute_s(515);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct hsa_amd_svm_attribute_s(pub ::std::os::raw::c_uint);
pub use self::hsa_amd_svm_attribute_s as hsa_amd_svm_attribute_t;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hsa_amd_svm_attribute_pair_s {
    pub attribute: u64,
    pub value: u64,
}
pub type hsa_amd_svm_attribute_pair_t = hsa_amd_svm_attribute_pair_s;
pub struct Rocr {
    __library: ::libloading::Library,
    pub hsa_status_string: unsafe extern "C" fn(
        status: hsa_status_t,
        status_string: *mut *const ::std::os::raw::c_char,
    ) -> hsa_status_t,
    pub hsa_init: unsafe extern "C" fn() -> hsa_status_t,
    pub hsa_shut_down: unsafe extern "C" fn() -> hsa_status_t,
    pub hsa_system_get_info: unsafe extern "C" fn(
        attribute: hsa_system_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_agent_get_info: unsafe extern "C" fn(
        agent: hsa_agent_t,
        attribute: hsa_agent_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_iterate_agents: unsafe extern "C" fn(
        callback: ::std::option::Option<
            unsafe extern "C" fn(agent: hsa_agent_t, data: *mut ::std::os::raw::c_void) -> hsa_status_t,
        >,
        data: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_signal_destroy: unsafe extern "C" fn(signal: hsa_signal_t) -> hsa_status_t,
    pub hsa_signal_load_scacquire: unsafe extern "C" fn(signal: hsa_signal_t) -> hsa_signal_value_t,
    pub hsa_signal_store_screlease: unsafe extern "C" fn(signal: hsa_signal_t, value: hsa_signal_value_t),
    pub hsa_signal_silent_store_relaxed:
        unsafe extern "C" fn(signal: hsa_signal_t, value: hsa_signal_value_t),
    pub hsa_signal_wait_scacquire: unsafe extern "C" fn(
        signal: hsa_signal_t,
        condition: hsa_signal_condition_t,
        compare_value: hsa_signal_value_t,
        timeout_hint: u64,
        wait_state_hint: hsa_wait_state_t,
    ) -> hsa_signal_value_t,
    pub hsa_queue_create: unsafe extern "C" fn(
        agent: hsa_agent_t,
        size: u32,
        type_: hsa_queue_type32_t,
        callback: ::std::option::Option<
            unsafe extern "C" fn(
                status: hsa_status_t,
                source: *mut hsa_queue_t,
                data: *mut ::std::os::raw::c_void,
            ),
        >,
        data: *mut ::std::os::raw::c_void,
        private_segment_size: u32,
        group_segment_size: u32,
        queue: *mut *mut hsa_queue_t,
    ) -> hsa_status_t,
    pub hsa_queue_destroy: unsafe extern "C" fn(queue: *mut hsa_queue_t) -> hsa_status_t,
    pub hsa_queue_inactivate: unsafe extern "C" fn(queue: *mut hsa_queue_t) -> hsa_status_t,
    pub hsa_queue_load_read_index_scacquire: unsafe extern "C" fn(queue: *const hsa_queue_t) -> u64,
    pub hsa_queue_add_write_index_relaxed: unsafe extern "C" fn(queue: *const hsa_queue_t, value: u64) -> u64,
    pub hsa_agent_iterate_isas: unsafe extern "C" fn(
        agent: hsa_agent_t,
        callback: ::std::option::Option<
            unsafe extern "C" fn(isa: hsa_isa_t, data: *mut ::std::os::raw::c_void) -> hsa_status_t,
        >,
        data: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_isa_get_info_alt: unsafe extern "C" fn(
        isa: hsa_isa_t,
        attribute: hsa_isa_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_code_object_reader_create_from_memory: unsafe extern "C" fn(
        code_object: *const ::std::os::raw::c_void,
        size: usize,
        code_object_reader: *mut hsa_code_object_reader_t,
    ) -> hsa_status_t,
    pub hsa_code_object_reader_destroy:
        unsafe extern "C" fn(code_object_reader: hsa_code_object_reader_t) -> hsa_status_t,
    pub hsa_executable_create_alt: unsafe extern "C" fn(
        profile: hsa_profile_t,
        default_float_rounding_mode: hsa_default_float_rounding_mode_t,
        options: *const ::std::os::raw::c_char,
        executable: *mut hsa_executable_t,
    ) -> hsa_status_t,
    pub hsa_executable_destroy: unsafe extern "C" fn(executable: hsa_executable_t) -> hsa_status_t,
    pub hsa_executable_load_agent_code_object: unsafe extern "C" fn(
        executable: hsa_executable_t,
        agent: hsa_agent_t,
        code_object_reader: hsa_code_object_reader_t,
        options: *const ::std::os::raw::c_char,
        loaded_code_object: *mut hsa_loaded_code_object_t,
    ) -> hsa_status_t,
    pub hsa_executable_freeze: unsafe extern "C" fn(
        executable: hsa_executable_t,
        options: *const ::std::os::raw::c_char,
    ) -> hsa_status_t,
    pub hsa_executable_agent_global_variable_define: unsafe extern "C" fn(
        executable: hsa_executable_t,
        agent: hsa_agent_t,
        variable_name: *const ::std::os::raw::c_char,
        address: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_executable_get_symbol_by_name: unsafe extern "C" fn(
        executable: hsa_executable_t,
        symbol_name: *const ::std::os::raw::c_char,
        agent: *const hsa_agent_t,
        symbol: *mut hsa_executable_symbol_t,
    ) -> hsa_status_t,
    pub hsa_executable_symbol_get_info: unsafe extern "C" fn(
        executable_symbol: hsa_executable_symbol_t,
        attribute: hsa_executable_symbol_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_amd_profiling_set_profiler_enabled:
        unsafe extern "C" fn(queue: *mut hsa_queue_t, enable: ::std::os::raw::c_int) -> hsa_status_t,
    pub hsa_amd_profiling_async_copy_enable: unsafe extern "C" fn(enable: bool) -> hsa_status_t,
    pub hsa_amd_profiling_get_dispatch_time: unsafe extern "C" fn(
        agent: hsa_agent_t,
        signal: hsa_signal_t,
        time: *mut hsa_amd_profiling_dispatch_time_t,
    ) -> hsa_status_t,
    pub hsa_amd_profiling_get_async_copy_time: unsafe extern "C" fn(
        signal: hsa_signal_t,
        time: *mut hsa_amd_profiling_async_copy_time_t,
    ) -> hsa_status_t,
    pub hsa_amd_signal_create: unsafe extern "C" fn(
        initial_value: hsa_signal_value_t,
        num_consumers: u32,
        consumers: *const hsa_agent_t,
        attributes: u64,
        signal: *mut hsa_signal_t,
    ) -> hsa_status_t,
    pub hsa_amd_signal_async_handler: unsafe extern "C" fn(
        signal: hsa_signal_t,
        cond: hsa_signal_condition_t,
        value: hsa_signal_value_t,
        handler: hsa_amd_signal_handler,
        arg: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_amd_queue_cu_set_mask: unsafe extern "C" fn(
        queue: *const hsa_queue_t,
        num_cu_mask_count: u32,
        cu_mask: *const u32,
    ) -> hsa_status_t,
    pub hsa_amd_memory_pool_get_info: unsafe extern "C" fn(
        memory_pool: hsa_amd_memory_pool_t,
        attribute: hsa_amd_memory_pool_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_amd_agent_iterate_memory_pools: unsafe extern "C" fn(
        agent: hsa_agent_t,
        callback: ::std::option::Option<
            unsafe extern "C" fn(
                memory_pool: hsa_amd_memory_pool_t,
                data: *mut ::std::os::raw::c_void,
            ) -> hsa_status_t,
        >,
        data: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_amd_memory_pool_allocate: unsafe extern "C" fn(
        memory_pool: hsa_amd_memory_pool_t,
        size: usize,
        flags: u32,
        ptr: *mut *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_amd_memory_pool_free: unsafe extern "C" fn(ptr: *mut ::std::os::raw::c_void) -> hsa_status_t,
    pub hsa_amd_memory_async_copy: unsafe extern "C" fn(
        dst: *mut ::std::os::raw::c_void,
        dst_agent: hsa_agent_t,
        src: *const ::std::os::raw::c_void,
        src_agent: hsa_agent_t,
        size: usize,
        num_dep_signals: u32,
        dep_signals: *const hsa_signal_t,
        completion_signal: hsa_signal_t,
    ) -> hsa_status_t,
    pub hsa_amd_memory_async_copy_rect: unsafe extern "C" fn(
        dst: *const hsa_pitched_ptr_t,
        dst_offset: *const hsa_dim3_t,
        src: *const hsa_pitched_ptr_t,
        src_offset: *const hsa_dim3_t,
        range: *const hsa_dim3_t,
        copy_agent: hsa_agent_t,
        dir: hsa_amd_copy_direction_t,
        num_dep_signals: u32,
        dep_signals: *const hsa_signal_t,
        completion_signal: hsa_signal_t,
    ) -> hsa_status_t,
    pub hsa_amd_agent_memory_pool_get_info: unsafe extern "C" fn(
        agent: hsa_agent_t,
        memory_pool: hsa_amd_memory_pool_t,
        attribute: hsa_amd_agent_memory_pool_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_amd_agents_allow_access: unsafe extern "C" fn(
        num_agents: u32,
        agents: *const hsa_agent_t,
        flags: *const u32,
        ptr: *const ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_amd_memory_lock_to_pool: unsafe extern "C" fn(
        host_ptr: *mut ::std::os::raw::c_void,
        size: usize,
        agents: *mut hsa_agent_t,
        num_agent: ::std::os::raw::c_int,
        pool: hsa_amd_memory_pool_t,
        flags: u32,
        agent_ptr: *mut *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_amd_memory_unlock: unsafe extern "C" fn(host_ptr: *mut ::std::os::raw::c_void) -> hsa_status_t,
    pub hsa_amd_interop_map_buffer: unsafe extern "C" fn(
        num_agents: u32,
        agents: *mut hsa_agent_t,
        interop_handle: ::std::os::raw::c_int,
        flags: u32,
        size: *mut usize,
        ptr: *mut *mut ::std::os::raw::c_void,
        metadata_size: *mut usize,
        metadata: *mut *const ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_amd_interop_unmap_buffer: unsafe extern "C" fn(ptr: *mut ::std::os::raw::c_void) -> hsa_status_t,
    pub hsa_amd_pointer_info: unsafe extern "C" fn(
        ptr: *const ::std::os::raw::c_void,
        info: *mut hsa_amd_pointer_info_t,
        alloc: ::std::option::Option<unsafe extern "C" fn(arg1: usize) -> *mut ::std::os::raw::c_void>,
        num_agents_accessible: *mut u32,
        accessible: *mut *mut hsa_agent_t,
    ) -> hsa_status_t,
    pub hsa_amd_register_system_event_handler: unsafe extern "C" fn(
        callback: hsa_amd_system_event_callback_t,
        data: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t,
    pub hsa_amd_queue_set_priority:
        unsafe extern "C" fn(queue: *mut hsa_queue_t, priority: hsa_amd_queue_priority_t) -> hsa_status_t,
    pub hsa_amd_svm_attributes_get: unsafe extern "C" fn(
        ptr: *mut ::std::os::raw::c_void,
        size: usize,
        attribute_list: *mut hsa_amd_svm_attribute_pair_t,
        attribute_count: usize,
    ) -> hsa_status_t,
}
impl Rocr {
    pub unsafe fn new<P>(path: P) -> Result<Self, ::libloading::Error>
    where
        P: AsRef<::std::ffi::OsStr>,
    {
        let path = path.as_ref();
        let library = unsafe { ::libloading::Library::new(path) }?;
        unsafe { Self::from_library(library) }
    }
    pub unsafe fn from_library<L>(library: L) -> Result<Self, ::libloading::Error>
    where
        L: Into<::libloading::Library>,
    {
        let __library = library.into();
        let hsa_status_string = unsafe { __library.get(b"hsa_status_string\0") }.map(|sym| *sym)?;
        let hsa_init = unsafe { __library.get(b"hsa_init\0") }.map(|sym| *sym)?;
        let hsa_shut_down = unsafe { __library.get(b"hsa_shut_down\0") }.map(|sym| *sym)?;
        let hsa_system_get_info = unsafe { __library.get(b"hsa_system_get_info\0") }.map(|sym| *sym)?;
        let hsa_agent_get_info = unsafe { __library.get(b"hsa_agent_get_info\0") }.map(|sym| *sym)?;
        let hsa_iterate_agents = unsafe { __library.get(b"hsa_iterate_agents\0") }.map(|sym| *sym)?;
        let hsa_signal_destroy = unsafe { __library.get(b"hsa_signal_destroy\0") }.map(|sym| *sym)?;
        let hsa_signal_load_scacquire =
            unsafe { __library.get(b"hsa_signal_load_scacquire\0") }.map(|sym| *sym)?;
        let hsa_signal_store_screlease =
            unsafe { __library.get(b"hsa_signal_store_screlease\0") }.map(|sym| *sym)?;
        let hsa_signal_silent_store_relaxed =
            unsafe { __library.get(b"hsa_signal_silent_store_relaxed\0") }.map(|sym| *sym)?;
        let hsa_signal_wait_scacquire =
            unsafe { __library.get(b"hsa_signal_wait_scacquire\0") }.map(|sym| *sym)?;
        let hsa_queue_create = unsafe { __library.get(b"hsa_queue_create\0") }.map(|sym| *sym)?;
        let hsa_queue_destroy = unsafe { __library.get(b"hsa_queue_destroy\0") }.map(|sym| *sym)?;
        let hsa_queue_inactivate = unsafe { __library.get(b"hsa_queue_inactivate\0") }.map(|sym| *sym)?;
        let hsa_queue_load_read_index_scacquire =
            unsafe { __library.get(b"hsa_queue_load_read_index_scacquire\0") }.map(|sym| *sym)?;
        let hsa_queue_add_write_index_relaxed =
            unsafe { __library.get(b"hsa_queue_add_write_index_relaxed\0") }.map(|sym| *sym)?;
        let hsa_agent_iterate_isas = unsafe { __library.get(b"hsa_agent_iterate_isas\0") }.map(|sym| *sym)?;
        let hsa_isa_get_info_alt = unsafe { __library.get(b"hsa_isa_get_info_alt\0") }.map(|sym| *sym)?;
        let hsa_code_object_reader_create_from_memory =
            unsafe { __library.get(b"hsa_code_object_reader_create_from_memory\0") }.map(|sym| *sym)?;
        let hsa_code_object_reader_destroy =
            unsafe { __library.get(b"hsa_code_object_reader_destroy\0") }.map(|sym| *sym)?;
        let hsa_executable_create_alt =
            unsafe { __library.get(b"hsa_executable_create_alt\0") }.map(|sym| *sym)?;
        let hsa_executable_destroy = unsafe { __library.get(b"hsa_executable_destroy\0") }.map(|sym| *sym)?;
        let hsa_executable_load_agent_code_object =
            unsafe { __library.get(b"hsa_executable_load_agent_code_object\0") }.map(|sym| *sym)?;
        let hsa_executable_freeze = unsafe { __library.get(b"hsa_executable_freeze\0") }.map(|sym| *sym)?;
        let hsa_executable_agent_global_variable_define =
            unsafe { __library.get(b"hsa_executable_agent_global_variable_define\0") }.map(|sym| *sym)?;
        let hsa_executable_get_symbol_by_name =
            unsafe { __library.get(b"hsa_executable_get_symbol_by_name\0") }.map(|sym| *sym)?;
        let hsa_executable_symbol_get_info =
            unsafe { __library.get(b"hsa_executable_symbol_get_info\0") }.map(|sym| *sym)?;
        let hsa_amd_profiling_set_profiler_enabled =
            unsafe { __library.get(b"hsa_amd_profiling_set_profiler_enabled\0") }.map(|sym| *sym)?;
        let hsa_amd_profiling_async_copy_enable =
            unsafe { __library.get(b"hsa_amd_profiling_async_copy_enable\0") }.map(|sym| *sym)?;
        let hsa_amd_profiling_get_dispatch_time =
            unsafe { __library.get(b"hsa_amd_profiling_get_dispatch_time\0") }.map(|sym| *sym)?;
        let hsa_amd_profiling_get_async_copy_time =
            unsafe { __library.get(b"hsa_amd_profiling_get_async_copy_time\0") }.map(|sym| *sym)?;
        let hsa_amd_signal_create = unsafe { __library.get(b"hsa_amd_signal_create\0") }.map(|sym| *sym)?;
        let hsa_amd_signal_async_handler =
            unsafe { __library.get(b"hsa_amd_signal_async_handler\0") }.map(|sym| *sym)?;
        let hsa_amd_queue_cu_set_mask =
            unsafe { __library.get(b"hsa_amd_queue_cu_set_mask\0") }.map(|sym| *sym)?;
        let hsa_amd_memory_pool_get_info =
            unsafe { __library.get(b"hsa_amd_memory_pool_get_info\0") }.map(|sym| *sym)?;
        let hsa_amd_agent_iterate_memory_pools =
            unsafe { __library.get(b"hsa_amd_agent_iterate_memory_pools\0") }.map(|sym| *sym)?;
        let hsa_amd_memory_pool_allocate =
            unsafe { __library.get(b"hsa_amd_memory_pool_allocate\0") }.map(|sym| *sym)?;
        let hsa_amd_memory_pool_free =
            unsafe { __library.get(b"hsa_amd_memory_pool_free\0") }.map(|sym| *sym)?;
        let hsa_amd_memory_async_copy =
            unsafe { __library.get(b"hsa_amd_memory_async_copy\0") }.map(|sym| *sym)?;
        let hsa_amd_memory_async_copy_rect =
            unsafe { __library.get(b"hsa_amd_memory_async_copy_rect\0") }.map(|sym| *sym)?;
        let hsa_amd_agent_memory_pool_get_info =
            unsafe { __library.get(b"hsa_amd_agent_memory_pool_get_info\0") }.map(|sym| *sym)?;
        let hsa_amd_agents_allow_access =
            unsafe { __library.get(b"hsa_amd_agents_allow_access\0") }.map(|sym| *sym)?;
        let hsa_amd_memory_lock_to_pool =
            unsafe { __library.get(b"hsa_amd_memory_lock_to_pool\0") }.map(|sym| *sym)?;
        let hsa_amd_memory_unlock = unsafe { __library.get(b"hsa_amd_memory_unlock\0") }.map(|sym| *sym)?;
        let hsa_amd_interop_map_buffer =
            unsafe { __library.get(b"hsa_amd_interop_map_buffer\0") }.map(|sym| *sym)?;
        let hsa_amd_interop_unmap_buffer =
            unsafe { __library.get(b"hsa_amd_interop_unmap_buffer\0") }.map(|sym| *sym)?;
        let hsa_amd_pointer_info = unsafe { __library.get(b"hsa_amd_pointer_info\0") }.map(|sym| *sym)?;
        let hsa_amd_register_system_event_handler =
            unsafe { __library.get(b"hsa_amd_register_system_event_handler\0") }.map(|sym| *sym)?;
        let hsa_amd_queue_set_priority =
            unsafe { __library.get(b"hsa_amd_queue_set_priority\0") }.map(|sym| *sym)?;
        let hsa_amd_svm_attributes_get =
            unsafe { __library.get(b"hsa_amd_svm_attributes_get\0") }.map(|sym| *sym)?;
        Ok(Rocr {
            __library,
            hsa_status_string,
            hsa_init,
            hsa_shut_down,
            hsa_system_get_info,
            hsa_agent_get_info,
            hsa_iterate_agents,
            hsa_signal_destroy,
            hsa_signal_load_scacquire,
            hsa_signal_store_screlease,
            hsa_signal_silent_store_relaxed,
            hsa_signal_wait_scacquire,
            hsa_queue_create,
            hsa_queue_destroy,
            hsa_queue_inactivate,
            hsa_queue_load_read_index_scacquire,
            hsa_queue_add_write_index_relaxed,
            hsa_agent_iterate_isas,
            hsa_isa_get_info_alt,
            hsa_code_object_reader_create_from_memory,
            hsa_code_object_reader_destroy,
            hsa_executable_create_alt,
            hsa_executable_destroy,
            hsa_executable_load_agent_code_object,
            hsa_executable_freeze,
            hsa_executable_agent_global_variable_define,
            hsa_executable_get_symbol_by_name,
            hsa_executable_symbol_get_info,
            hsa_amd_profiling_set_profiler_enabled,
            hsa_amd_profiling_async_copy_enable,
            hsa_amd_profiling_get_dispatch_time,
            hsa_amd_profiling_get_async_copy_time,
            hsa_amd_signal_create,
            hsa_amd_signal_async_handler,
            hsa_amd_queue_cu_set_mask,
            hsa_amd_memory_pool_get_info,
            hsa_amd_agent_iterate_memory_pools,
            hsa_amd_memory_pool_allocate,
            hsa_amd_memory_pool_free,
            hsa_amd_memory_async_copy,
            hsa_amd_memory_async_copy_rect,
            hsa_amd_agent_memory_pool_get_info,
            hsa_amd_agents_allow_access,
            hsa_amd_memory_lock_to_pool,
            hsa_amd_memory_unlock,
            hsa_amd_interop_map_buffer,
            hsa_amd_interop_unmap_buffer,
            hsa_amd_pointer_info,
            hsa_amd_register_system_event_handler,
            hsa_amd_queue_set_priority,
            hsa_amd_svm_attributes_get,
        })
    }
    pub unsafe fn hsa_status_string(
        &self,
        status: hsa_status_t,
        status_string: *mut *const ::std::os::raw::c_char,
    ) -> hsa_status_t {
        unsafe { (self.hsa_status_string)(status, status_string) }
    }
    pub unsafe fn hsa_init(&self) -> hsa_status_t {
        unsafe { (self.hsa_init)() }
    }
    pub unsafe fn hsa_shut_down(&self) -> hsa_status_t {
        unsafe { (self.hsa_shut_down)() }
    }
    pub unsafe fn hsa_system_get_info(
        &self,
        attribute: hsa_system_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_system_get_info)(attribute, value) }
    }
    pub unsafe fn hsa_agent_get_info(
        &self,
        agent: hsa_agent_t,
        attribute: hsa_agent_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_agent_get_info)(agent, attribute, value) }
    }
    pub unsafe fn hsa_iterate_agents(
        &self,
        callback: ::std::option::Option<
            unsafe extern "C" fn(agent: hsa_agent_t, data: *mut ::std::os::raw::c_void) -> hsa_status_t,
        >,
        data: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_iterate_agents)(callback, data) }
    }
    pub unsafe fn hsa_signal_destroy(&self, signal: hsa_signal_t) -> hsa_status_t {
        unsafe { (self.hsa_signal_destroy)(signal) }
    }
    pub unsafe fn hsa_signal_load_scacquire(&self, signal: hsa_signal_t) -> hsa_signal_value_t {
        unsafe { (self.hsa_signal_load_scacquire)(signal) }
    }
    pub unsafe fn hsa_signal_store_screlease(&self, signal: hsa_signal_t, value: hsa_signal_value_t) {
        unsafe { (self.hsa_signal_store_screlease)(signal, value) }
    }
    pub unsafe fn hsa_signal_silent_store_relaxed(&self, signal: hsa_signal_t, value: hsa_signal_value_t) {
        unsafe { (self.hsa_signal_silent_store_relaxed)(signal, value) }
    }
    pub unsafe fn hsa_signal_wait_scacquire(
        &self,
        signal: hsa_signal_t,
        condition: hsa_signal_condition_t,
        compare_value: hsa_signal_value_t,
        timeout_hint: u64,
        wait_state_hint: hsa_wait_state_t,
    ) -> hsa_signal_value_t {
        unsafe {
            (self.hsa_signal_wait_scacquire)(signal, condition, compare_value, timeout_hint, wait_state_hint)
        }
    }
    pub unsafe fn hsa_queue_create(
        &self,
        agent: hsa_agent_t,
        size: u32,
        type_: hsa_queue_type32_t,
        callback: ::std::option::Option<
            unsafe extern "C" fn(
                status: hsa_status_t,
                source: *mut hsa_queue_t,
                data: *mut ::std::os::raw::c_void,
            ),
        >,
        data: *mut ::std::os::raw::c_void,
        private_segment_size: u32,
        group_segment_size: u32,
        queue: *mut *mut hsa_queue_t,
    ) -> hsa_status_t {
        unsafe {
            (self.hsa_queue_create)(
                agent,
                size,
                type_,
                callback,
                data,
                private_segment_size,
                group_segment_size,
                queue,
            )
        }
    }
    pub unsafe fn hsa_queue_destroy(&self, queue: *mut hsa_queue_t) -> hsa_status_t {
        unsafe { (self.hsa_queue_destroy)(queue) }
    }
    pub unsafe fn hsa_queue_inactivate(&self, queue: *mut hsa_queue_t) -> hsa_status_t {
        unsafe { (self.hsa_queue_inactivate)(queue) }
    }
    pub unsafe fn hsa_queue_load_read_index_scacquire(&self, queue: *const hsa_queue_t) -> u64 {
        unsafe { (self.hsa_queue_load_read_index_scacquire)(queue) }
    }
    pub unsafe fn hsa_queue_add_write_index_relaxed(&self, queue: *const hsa_queue_t, value: u64) -> u64 {
        unsafe { (self.hsa_queue_add_write_index_relaxed)(queue, value) }
    }
    pub unsafe fn hsa_agent_iterate_isas(
        &self,
        agent: hsa_agent_t,
        callback: ::std::option::Option<
            unsafe extern "C" fn(isa: hsa_isa_t, data: *mut ::std::os::raw::c_void) -> hsa_status_t,
        >,
        data: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_agent_iterate_isas)(agent, callback, data) }
    }
    pub unsafe fn hsa_isa_get_info_alt(
        &self,
        isa: hsa_isa_t,
        attribute: hsa_isa_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_isa_get_info_alt)(isa, attribute, value) }
    }
    pub unsafe fn hsa_code_object_reader_create_from_memory(
        &self,
        code_object: *const ::std::os::raw::c_void,
        size: usize,
        code_object_reader: *mut hsa_code_object_reader_t,
    ) -> hsa_status_t {
        unsafe { (self.hsa_code_object_reader_create_from_memory)(code_object, size, code_object_reader) }
    }
    pub unsafe fn hsa_code_object_reader_destroy(
        &self,
        code_object_reader: hsa_code_object_reader_t,
    ) -> hsa_status_t {
        unsafe { (self.hsa_code_object_reader_destroy)(code_object_reader) }
    }
    pub unsafe fn hsa_executable_create_alt(
        &self,
        profile: hsa_profile_t,
        default_float_rounding_mode: hsa_default_float_rounding_mode_t,
        options: *const ::std::os::raw::c_char,
        executable: *mut hsa_executable_t,
    ) -> hsa_status_t {
        unsafe { (self.hsa_executable_create_alt)(profile, default_float_rounding_mode, options, executable) }
    }
    pub unsafe fn hsa_executable_destroy(&self, executable: hsa_executable_t) -> hsa_status_t {
        unsafe { (self.hsa_executable_destroy)(executable) }
    }
    pub unsafe fn hsa_executable_load_agent_code_object(
        &self,
        executable: hsa_executable_t,
        agent: hsa_agent_t,
        code_object_reader: hsa_code_object_reader_t,
        options: *const ::std::os::raw::c_char,
        loaded_code_object: *mut hsa_loaded_code_object_t,
    ) -> hsa_status_t {
        unsafe {
            (self.hsa_executable_load_agent_code_object)(
                executable,
                agent,
                code_object_reader,
                options,
                loaded_code_object,
            )
        }
    }
    pub unsafe fn hsa_executable_freeze(
        &self,
        executable: hsa_executable_t,
        options: *const ::std::os::raw::c_char,
    ) -> hsa_status_t {
        unsafe { (self.hsa_executable_freeze)(executable, options) }
    }
    pub unsafe fn hsa_executable_agent_global_variable_define(
        &self,
        executable: hsa_executable_t,
        agent: hsa_agent_t,
        variable_name: *const ::std::os::raw::c_char,
        address: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe {
            (self.hsa_executable_agent_global_variable_define)(executable, agent, variable_name, address)
        }
    }
    pub unsafe fn hsa_executable_get_symbol_by_name(
        &self,
        executable: hsa_executable_t,
        symbol_name: *const ::std::os::raw::c_char,
        agent: *const hsa_agent_t,
        symbol: *mut hsa_executable_symbol_t,
    ) -> hsa_status_t {
        unsafe { (self.hsa_executable_get_symbol_by_name)(executable, symbol_name, agent, symbol) }
    }
    pub unsafe fn hsa_executable_symbol_get_info(
        &self,
        executable_symbol: hsa_executable_symbol_t,
        attribute: hsa_executable_symbol_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_executable_symbol_get_info)(executable_symbol, attribute, value) }
    }
    pub unsafe fn hsa_amd_profiling_set_profiler_enabled(
        &self,
        queue: *mut hsa_queue_t,
        enable: ::std::os::raw::c_int,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_profiling_set_profiler_enabled)(queue, enable) }
    }
    pub unsafe fn hsa_amd_profiling_async_copy_enable(&self, enable: bool) -> hsa_status_t {
        unsafe { (self.hsa_amd_profiling_async_copy_enable)(enable) }
    }
    pub unsafe fn hsa_amd_profiling_get_dispatch_time(
        &self,
        agent: hsa_agent_t,
        signal: hsa_signal_t,
        time: *mut hsa_amd_profiling_dispatch_time_t,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_profiling_get_dispatch_time)(agent, signal, time) }
    }
    pub unsafe fn hsa_amd_profiling_get_async_copy_time(
        &self,
        signal: hsa_signal_t,
        time: *mut hsa_amd_profiling_async_copy_time_t,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_profiling_get_async_copy_time)(signal, time) }
    }
    pub unsafe fn hsa_amd_signal_create(
        &self,
        initial_value: hsa_signal_value_t,
        num_consumers: u32,
        consumers: *const hsa_agent_t,
        attributes: u64,
        signal: *mut hsa_signal_t,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_signal_create)(initial_value, num_consumers, consumers, attributes, signal) }
    }
    pub unsafe fn hsa_amd_signal_async_handler(
        &self,
        signal: hsa_signal_t,
        cond: hsa_signal_condition_t,
        value: hsa_signal_value_t,
        handler: hsa_amd_signal_handler,
        arg: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_signal_async_handler)(signal, cond, value, handler, arg) }
    }
    pub unsafe fn hsa_amd_queue_cu_set_mask(
        &self,
        queue: *const hsa_queue_t,
        num_cu_mask_count: u32,
        cu_mask: *const u32,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_queue_cu_set_mask)(queue, num_cu_mask_count, cu_mask) }
    }
    pub unsafe fn hsa_amd_memory_pool_get_info(
        &self,
        memory_pool: hsa_amd_memory_pool_t,
        attribute: hsa_amd_memory_pool_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_memory_pool_get_info)(memory_pool, attribute, value) }
    }
    pub unsafe fn hsa_amd_agent_iterate_memory_pools(
        &self,
        agent: hsa_agent_t,
        callback: ::std::option::Option<
            unsafe extern "C" fn(
                memory_pool: hsa_amd_memory_pool_t,
                data: *mut ::std::os::raw::c_void,
            ) -> hsa_status_t,
        >,
        data: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_agent_iterate_memory_pools)(agent, callback, data) }
    }
    pub unsafe fn hsa_amd_memory_pool_allocate(
        &self,
        memory_pool: hsa_amd_memory_pool_t,
        size: usize,
        flags: u32,
        ptr: *mut *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_memory_pool_allocate)(memory_pool, size, flags, ptr) }
    }
    pub unsafe fn hsa_amd_memory_pool_free(&self, ptr: *mut ::std::os::raw::c_void) -> hsa_status_t {
        unsafe { (self.hsa_amd_memory_pool_free)(ptr) }
    }
    pub unsafe fn hsa_amd_memory_async_copy(
        &self,
        dst: *mut ::std::os::raw::c_void,
        dst_agent: hsa_agent_t,
        src: *const ::std::os::raw::c_void,
        src_agent: hsa_agent_t,
        size: usize,
        num_dep_signals: u32,
        dep_signals: *const hsa_signal_t,
        completion_signal: hsa_signal_t,
    ) -> hsa_status_t {
        unsafe {
            (self.hsa_amd_memory_async_copy)(
                dst,
                dst_agent,
                src,
                src_agent,
                size,
                num_dep_signals,
                dep_signals,
                completion_signal,
            )
        }
    }
    pub unsafe fn hsa_amd_memory_async_copy_rect(
        &self,
        dst: *const hsa_pitched_ptr_t,
        dst_offset: *const hsa_dim3_t,
        src: *const hsa_pitched_ptr_t,
        src_offset: *const hsa_dim3_t,
        range: *const hsa_dim3_t,
        copy_agent: hsa_agent_t,
        dir: hsa_amd_copy_direction_t,
        num_dep_signals: u32,
        dep_signals: *const hsa_signal_t,
        completion_signal: hsa_signal_t,
    ) -> hsa_status_t {
        unsafe {
            (self.hsa_amd_memory_async_copy_rect)(
                dst,
                dst_offset,
                src,
                src_offset,
                range,
                copy_agent,
                dir,
                num_dep_signals,
                dep_signals,
                completion_signal,
            )
        }
    }
    pub unsafe fn hsa_amd_agent_memory_pool_get_info(
        &self,
        agent: hsa_agent_t,
        memory_pool: hsa_amd_memory_pool_t,
        attribute: hsa_amd_agent_memory_pool_info_t,
        value: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_agent_memory_pool_get_info)(agent, memory_pool, attribute, value) }
    }
    pub unsafe fn hsa_amd_agents_allow_access(
        &self,
        num_agents: u32,
        agents: *const hsa_agent_t,
        flags: *const u32,
        ptr: *const ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_agents_allow_access)(num_agents, agents, flags, ptr) }
    }
    pub unsafe fn hsa_amd_memory_lock_to_pool(
        &self,
        host_ptr: *mut ::std::os::raw::c_void,
        size: usize,
        agents: *mut hsa_agent_t,
        num_agent: ::std::os::raw::c_int,
        pool: hsa_amd_memory_pool_t,
        flags: u32,
        agent_ptr: *mut *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe {
            (self.hsa_amd_memory_lock_to_pool)(host_ptr, size, agents, num_agent, pool, flags, agent_ptr)
        }
    }
    pub unsafe fn hsa_amd_memory_unlock(&self, host_ptr: *mut ::std::os::raw::c_void) -> hsa_status_t {
        unsafe { (self.hsa_amd_memory_unlock)(host_ptr) }
    }
    pub unsafe fn hsa_amd_interop_map_buffer(
        &self,
        num_agents: u32,
        agents: *mut hsa_agent_t,
        interop_handle: ::std::os::raw::c_int,
        flags: u32,
        size: *mut usize,
        ptr: *mut *mut ::std::os::raw::c_void,
        metadata_size: *mut usize,
        metadata: *mut *const ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe {
            (self.hsa_amd_interop_map_buffer)(
                num_agents,
                agents,
                interop_handle,
                flags,
                size,
                ptr,
                metadata_size,
                metadata,
            )
        }
    }
    pub unsafe fn hsa_amd_interop_unmap_buffer(&self, ptr: *mut ::std::os::raw::c_void) -> hsa_status_t {
        unsafe { (self.hsa_amd_interop_unmap_buffer)(ptr) }
    }
    pub unsafe fn hsa_amd_pointer_info(
        &self,
        ptr: *const ::std::os::raw::c_void,
        info: *mut hsa_amd_pointer_info_t,
        alloc: ::std::option::Option<unsafe extern "C" fn(arg1: usize) -> *mut ::std::os::raw::c_void>,
        num_agents_accessible: *mut u32,
        accessible: *mut *mut hsa_agent_t,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_pointer_info)(ptr, info, alloc, num_agents_accessible, accessible) }
    }
    pub unsafe fn hsa_amd_register_system_event_handler(
        &self,
        callback: hsa_amd_system_event_callback_t,
        data: *mut ::std::os::raw::c_void,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_register_system_event_handler)(callback, data) }
    }
    pub unsafe fn hsa_amd_queue_set_priority(
        &self,
        queue: *mut hsa_queue_t,
        priority: hsa_amd_queue_priority_t,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_queue_set_priority)(queue, priority) }
    }
    pub unsafe fn hsa_amd_svm_attributes_get(
        &self,
        ptr: *mut ::std::os::raw::c_void,
        size: usize,
        attribute_list: *mut hsa_amd_svm_attribute_pair_t,
        attribute_count: usize,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_svm_attributes_get)(ptr, size, attribute_list, attribute_count) }
    }
}
pub struct RocrExport {
    __library: ::libloading::Library,
    pub hsa_amd_portable_export_dmabuf: unsafe extern "C" fn(
        ptr: *const ::std::os::raw::c_void,
        size: usize,
        dmabuf: *mut ::std::os::raw::c_int,
        offset: *mut u64,
    ) -> hsa_status_t,
}
impl RocrExport {
    pub unsafe fn new<P>(path: P) -> Result<Self, ::libloading::Error>
    where
        P: AsRef<::std::ffi::OsStr>,
    {
        let path = path.as_ref();
        let library = unsafe { ::libloading::Library::new(path) }?;
        unsafe { Self::from_library(library) }
    }
    pub unsafe fn from_library<L>(library: L) -> Result<Self, ::libloading::Error>
    where
        L: Into<::libloading::Library>,
    {
        let __library = library.into();
        let hsa_amd_portable_export_dmabuf =
            unsafe { __library.get(b"hsa_amd_portable_export_dmabuf\0") }.map(|sym| *sym)?;
        Ok(RocrExport { __library, hsa_amd_portable_export_dmabuf })
    }
    pub unsafe fn hsa_amd_portable_export_dmabuf(
        &self,
        ptr: *const ::std::os::raw::c_void,
        size: usize,
        dmabuf: *mut ::std::os::raw::c_int,
        offset: *mut u64,
    ) -> hsa_status_t {
        unsafe { (self.hsa_amd_portable_export_dmabuf)(ptr, size, dmabuf, offset) }
    }
}
