//! The settings that come from the environment.

use sim_model::setting::number;

pub(crate) struct Config {
    pub(crate) seed: u64,
    pub(crate) devices: usize,
    pub(crate) peer: bool,
    pub(crate) concurrent_managed: bool,
    pub(crate) integrated: bool,
    pub(crate) read_only: bool,
    /// That of card 0, which is then the card of other drivers' memory.
    pub(crate) uuid: Option<[u8; 16]>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            seed: 0,
            devices: 2,
            peer: true,
            concurrent_managed: true,
            integrated: false,
            read_only: true,
            uuid: None,
        }
    }
}

impl Config {
    pub(crate) fn from_environment() -> Result<Self, String> {
        let default = Self::default();
        Ok(Self {
            seed: number("SIM_CUDA_SEED", default.seed, u64::MAX)?,
            devices: number("SIM_CUDA_DEVICES", default.devices, 16)?,
            peer: number("SIM_CUDA_PEER", u8::from(default.peer), 1)? == 1,
            concurrent_managed: number(
                "SIM_CUDA_CONCURRENT_MANAGED",
                u8::from(default.concurrent_managed),
                1,
            )? == 1,
            integrated: number("SIM_CUDA_INTEGRATED", u8::from(default.integrated), 1)? == 1,
            read_only: number("SIM_CUDA_READ_ONLY", u8::from(default.read_only), 1)? == 1,
            uuid: uuid("SIM_CUDA_UUID")?,
        })
    }
}

fn uuid(name: &str) -> Result<Option<[u8; 16]>, String> {
    let Some(text) = std::env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    let digits =
        text.to_str().filter(|text| text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let value = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok()).map(u128::to_be_bytes);
    value.map(Some).ok_or_else(|| format!("{name} is {text:?}, not 32 hexadecimal digits"))
}
