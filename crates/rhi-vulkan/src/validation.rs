//! The Khronos validation layer: turning it on, and passing its messages to `tracing`.

use std::ffi::{CStr, c_char, c_void};
use std::io::{self, Write};
use std::panic::catch_unwind;

use ash::{ext, vk};
use rhi_core::backend::driver_call;
use rhi_core::{Result, ensure};

use crate::error::Outcome;
use crate::instance::Extensions;

const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
const LAYERS: &[*const c_char] = &[LAYER.as_ptr()];

/// Newer layers look for hazards in what a shader touches only if they are asked separately.
const SETTINGS: &[vk::LayerSettingEXT<'_>] =
    &[switch_on(c"validate_sync"), switch_on(c"syncval_shader_accesses_heuristic")];

const fn switch_on(setting: &'static CStr) -> vk::LayerSettingEXT<'static> {
    const ON: &vk::Bool32 = &vk::TRUE;
    vk::LayerSettingEXT {
        p_layer_name: LAYER.as_ptr(),
        p_setting_name: setting.as_ptr(),
        ty: vk::LayerSettingTypeEXT::BOOL32,
        value_count: 1,
        p_values: std::ptr::from_ref(ON).cast(),
        _marker: std::marker::PhantomData,
    }
}

/// What `vkCreateInstance` needs in order to load the layer.
pub(crate) struct Layer {
    sync: SyncSwitch,
    /// Reports on the making and the destruction of the instance itself.
    messenger: vk::DebugUtilsMessengerCreateInfoEXT<'static>,
}

/// How synchronisation validation is turned on, which depends on the layer's age.
enum SyncSwitch {
    Settings(vk::LayerSettingsCreateInfoEXT<'static>),
    Features(vk::ValidationFeaturesEXT<'static>),
}

impl Layer {
    pub(crate) fn find(loader: &ash::Entry) -> Result<Self> {
        // SAFETY: a query with no arguments.
        let layers = unsafe { loader.enumerate_instance_layer_properties() };
        let layers = layers.of("vkEnumerateInstanceLayerProperties")?;
        ensure!(
            layers.iter().any(|layer| layer.layer_name_as_c_str() == Ok(LAYER)),
            Unavailable,
            "+validate needs the layer {LAYER:?}; install the Vulkan SDK, or on Debian vulkan-validationlayers"
        );
        let sync = if Extensions::of_instance(loader, Some(LAYER))?.has(ext::layer_settings::NAME) {
            SyncSwitch::Settings(vk::LayerSettingsCreateInfoEXT::default().settings(SETTINGS))
        } else {
            let sync = &[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
            SyncSwitch::Features(vk::ValidationFeaturesEXT::default().enabled_validation_features(sync))
        };
        Ok(Self { sync, messenger: messenger_info() })
    }

    /// Adds the layer to `info`, and what it needs to `extensions`.
    pub(crate) fn enable<'a>(
        &'a mut self,
        info: vk::InstanceCreateInfo<'a>,
        extensions: &mut Vec<&'static CStr>,
    ) -> vk::InstanceCreateInfo<'a> {
        if !extensions.contains(&ext::debug_utils::NAME) {
            extensions.push(ext::debug_utils::NAME);
        }
        let info = info.enabled_layer_names(LAYERS).push_next(&mut self.messenger);
        match &mut self.sync {
            // Workaround `unnamed-layer-settings`: a loader older than the extension refuses its name,
            // and the layer reads the settings whether or not it is named.
            SyncSwitch::Settings(settings) => info.push_next(settings),
            SyncSwitch::Features(features) => {
                extensions.push(ext::validation_features::NAME);
                info.push_next(features)
            }
        }
    }
}

/// Forwards an instance's messages for as long as it lives.
pub(crate) struct Messenger {
    debug_utils: ext::debug_utils::Instance,
    raw: vk::DebugUtilsMessengerEXT,
}

impl Messenger {
    /// # Safety
    /// The instance has `VK_EXT_debug_utils`, and outlives the messenger.
    pub(crate) unsafe fn new(loader: &ash::Entry, instance: &ash::Instance) -> Result<Self> {
        let debug_utils = ext::debug_utils::Instance::new(loader, instance);
        // SAFETY: the caller vouches for the extension, and the callback needs no data of its own.
        let raw = unsafe { debug_utils.create_debug_utils_messenger(&messenger_info(), None) };
        Ok(Self { raw: raw.of("vkCreateDebugUtilsMessengerEXT")?, debug_utils })
    }
}

impl Drop for Messenger {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        // SAFETY: the instance is still alive, as `new` demands.
        unsafe { self.debug_utils.destroy_debug_utils_messenger(self.raw, None) };
    }
}

fn messenger_info() -> vk::DebugUtilsMessengerCreateInfoEXT<'static> {
    use vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Type};
    // General messages are the loader's remarks on drivers that are installed and not in use.
    vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::ERROR | Severity::WARNING)
        .message_type(Type::VALIDATION | Type::PERFORMANCE)
        .pfn_user_callback(Some(forward))
}

/// Whether `tracing` would drop every message, since the application has no subscriber.
fn is_unheard() -> bool {
    tracing::dispatcher::get_default(|current| current.is::<tracing::subscriber::NoSubscriber>())
}

unsafe extern "system" fn forward(
    severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes a valid structure, whose strings are null or last for this call.
    let (id, message) = unsafe { ((*data).message_id_name_as_c_str(), (*data).message_as_c_str()) };
    let [id, message] = [id, message].map(|text| text.unwrap_or_default().to_string_lossy());
    // Old layers advise against the general layout, in which storage, shared and wrapped images stay on purpose.
    if kind == vk::DebugUtilsMessageTypeFlagsEXT::PERFORMANCE && message.ends_with("instead of GENERAL.") {
        return vk::FALSE;
    }
    // A subscriber's panic must not unwind into the driver. The panic hook has reported it by now.
    let _ = catch_unwind(|| {
        if is_unheard() {
            _ = writeln!(io::stderr(), "rhi_vulkan::validation: {id}: {message}");
        } else if severity.contains(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR) {
            tracing::error!(target: "rhi_vulkan::validation", "{id}: {message}");
        } else {
            tracing::warn!(target: "rhi_vulkan::validation", "{id}: {message}");
        }
    });
    vk::FALSE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_go_to_standard_error_only_without_a_subscriber() {
        assert!(is_unheard());
        assert!(!tracing::subscriber::with_default(tracing_subscriber::registry(), is_unheard));
    }
}
