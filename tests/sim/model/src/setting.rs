//! Settings from the environment.

use std::str::FromStr;

/// Reads the variable `name`, which is `default` if it is unset or empty.
pub fn number<T: FromStr + PartialOrd + std::fmt::Display>(
    name: &str,
    default: T,
    most: T,
) -> Result<T, String> {
    let Some(text) = std::env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(default) };
    let value = text.to_str().and_then(|text| text.parse().ok()).filter(|value| *value <= most);
    value.ok_or_else(|| format!("{name} is {text:?}, not a number from 0 to {most}"))
}
