//! The selector grammar: `auto`, or `BACKEND[:INDEX][+OPTION...]`.

use std::fmt;
use std::ops::RangeInclusive;

use crate::base::Result;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Selector {
    Auto,
    Named { backend: String, index: usize, options: Options },
}

/// The `+OPTION`s of a selector, in lower case. Core has checked them against the adapter's list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(Vec<String>);

impl Options {
    /// Whether the option of this name was given.
    pub fn has(&self, name: &str) -> bool {
        self.iter().any(|option| option == name)
    }

    /// The number that was given for an option that the adapter lists with an `N` at its end, as `+threads4` for `threadsN`.
    ///
    /// # Errors
    /// `InvalidUsage` if it was given twice, or the number lies outside `range`.
    pub fn number(&self, listed: &str, range: RangeInclusive<usize>) -> Result<Option<usize>> {
        let mut given = self.iter().filter_map(|option| digits(option, listed));
        let Some(digits) = given.next() else { return Ok(None) };
        let number = digits.parse().ok().filter(|number| range.contains(number) && given.next().is_none());
        ensure!(
            number.is_some(),
            InvalidUsage,
            "+{listed} takes one number from {} to {}",
            range.start(),
            range.end()
        );
        Ok(number)
    }

    /// The first that is none of the `listed`.
    pub(crate) fn unknown(&self, listed: &[&str]) -> Option<&str> {
        self.iter()
            .find(|&option| !listed.iter().any(|&name| option == name || digits(option, name).is_some()))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

/// What stands for the `N` of a listed option.
fn digits<'a>(option: &'a str, listed: &str) -> Option<&'a str> {
    let rest = option.strip_prefix(listed.strip_suffix('N')?)?;
    (!rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit())).then_some(rest)
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|option| write!(f, "+{option}"))
    }
}

impl Selector {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        Self::parse_lowercase(&text.trim().to_ascii_lowercase()).map_err(|error| {
            error!(
                InvalidUsage,
                "selector {text:?}: {error}; write auto or BACKEND[:INDEX][+OPTION...], as in cpu:0+staged"
            )
        })
    }

    fn parse_lowercase(text: &str) -> Result<Self> {
        let mut parts = text.split('+');
        let head = parts.next().unwrap_or_default();
        let (backend, index) = head.split_once(':').unwrap_or((head, "0"));
        let backend = word(backend, "backend")?;
        if backend == "auto" {
            ensure!(text == "auto", InvalidUsage, "auto takes no index and no option");
            return Ok(Self::Auto);
        }
        let digits = index.bytes().all(|byte| byte.is_ascii_digit());
        let Some(index) = index.parse().ok().filter(|_| digits) else {
            return Err(error!(InvalidUsage, "{index:?} is not an adapter's index"));
        };
        let mut options = parts.map(|option| word(option, "option")).collect::<Result<Vec<_>>>()?;
        options.sort();
        options.dedup();
        Ok(Self::Named { backend, index, options: Options(options) })
    }
}

fn word(text: &str, what: &str) -> Result<String> {
    ensure!(!text.is_empty(), InvalidUsage, "the name of the {what} is missing");
    let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    ensure!(plain, InvalidUsage, "{text:?} cannot name any {what}");
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn canonical(text: &str) -> String {
        match Selector::parse(text).unwrap() {
            Selector::Auto => "auto".into(),
            Selector::Named { backend, index, options } => format!("{backend}:{index}{options}"),
        }
    }

    #[test]
    fn case_spaces_and_option_order_do_not_matter() {
        assert_eq!(canonical(" AUTO\n"), "auto");
        assert_eq!(canonical("cpu"), "cpu:0");
        assert_eq!(canonical("\tCuda:12 "), "cuda:12");
        assert_eq!(canonical("cpu+Staged+jitter+staged"), "cpu:0+jitter+staged");
    }

    #[test]
    fn malformed_selectors_are_refused_and_quoted() {
        for text in [
            "",
            " ",
            ":0",
            "cpu:",
            "cpu:-1",
            "cpu:x",
            "cpu:0:1",
            "cpu:+1",
            "cpu+",
            "cpu++staged",
            "+staged",
            "auto:0",
            "auto+staged",
            "cpu vulkan",
            "cpu:99999999999999999999999",
            "çpu",
        ] {
            let error = Selector::parse(text).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidUsage);
            assert!(error.to_string().contains(&format!("{text:?}")), "{error}");
        }
    }
}
