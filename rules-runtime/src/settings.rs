//! Named values that rules read.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;

use crate::SettingInfo;

/// The value of a setting.
#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    /// `true` or `false`.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// Any number.
    Float(f64),
    /// Text.
    Str(Cow<'static, str>),
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Str(value) => value.fmt(f),
        }
    }
}

/// A setting that cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum SettingError {
    /// There is no setting or rule of this name.
    #[error("there is no {what} `{name}`{}", near.as_ref().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default())]
    Unknown {
        /// "setting" or "rule".
        what: &'static str,
        /// The name given.
        name: String,
        /// A known name like it.
        near: Option<String>,
    },
    /// The value is not of the setting's type.
    #[error("`{name}` takes {wanted}, not `{given}`")]
    Invalid {
        /// The setting.
        name: String,
        /// What it takes.
        wanted: String,
        /// The text given.
        given: String,
    },
}

impl SettingError {
    /// Reports an unknown name, with the known one most like it.
    pub fn unknown<'k>(
        what: &'static str,
        name: &str,
        known: impl Iterator<Item = &'k str>,
    ) -> Self {
        Self::Unknown { what, name: name.to_owned(), near: nearest(name, known).map(str::to_owned) }
    }
}

/// The known name most like one that may be misspelt, if any is close.
pub fn nearest<'k>(name: &str, known: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    let close = known.map(|other| (likeness(other), other)).filter(|(score, _)| *score > 0.8);
    close.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, other)| other)
}

/// The declared settings and their current values.
#[derive(Clone, Debug, Default)]
pub struct Settings(
    IndexMap<&'static str, (&'static SettingInfo, Setting), foldhash::fast::RandomState>,
);

impl Settings {
    /// Adds settings at their defaults.
    pub fn declare(&mut self, declared: &'static [SettingInfo]) {
        self.0.extend(declared.iter().map(|info| (info.key, (info, info.default.clone()))));
    }

    /// The current value, if the setting is declared.
    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.position(name).map(|at| &self.0[at].1)
    }

    #[inline]
    pub(crate) fn by_key(&self, key: &str) -> Option<&Setting> {
        self.0.get(key).map(|(_, value)| value)
    }

    /// Of two settings with one name, that of the later crate.
    fn position(&self, name: &str) -> Option<usize> {
        self.0.values().rposition(|(info, _)| info.name.eq_ignore_ascii_case(name))
    }

    /// Each declaration with its current value.
    pub fn iter(&self) -> impl Iterator<Item = (&'static SettingInfo, &Setting)> {
        self.0.values().map(|(info, value)| (*info, value))
    }

    /// Sets a value from text. Letter case does not matter.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), SettingError> {
        let unknown =
            || SettingError::unknown("setting", name, self.iter().map(|(info, _)| info.name));
        let at = self.position(name).ok_or_else(unknown)?;
        let (info, value) = &mut self.0[at];
        let choices = format!("one of {}", info.choices.join(", "));
        let (parsed, wanted) = match value {
            Setting::Bool(_) => match text.to_lowercase().as_str() {
                "true" | "on" | "1" => (Some(Setting::Bool(true)), ""),
                "false" | "off" | "0" => (Some(Setting::Bool(false)), ""),
                _ => (None, "true or false"),
            },
            Setting::Int(_) => (text.parse().ok().map(Setting::Int), "a whole number"),
            Setting::Float(_) => {
                (text.parse().ok().filter(|x: &f64| x.is_finite()).map(Setting::Float), "a number")
            }
            Setting::Str(_) if info.choices.is_empty() => {
                (Some(Setting::Str(text.to_owned().into())), "")
            }
            Setting::Str(_) => {
                let word = info.choices.iter().find(|word| word.eq_ignore_ascii_case(text));
                (word.map(|word| Setting::Str(Cow::Borrowed(word))), choices.as_str())
            }
        };
        *value = parsed.ok_or_else(|| SettingError::Invalid {
            name: name.to_owned(),
            wanted: wanted.to_owned(),
            given: text.to_owned(),
        })?;
        Ok(())
    }
}

/// A Rust type that a setting can be read as.
pub trait FromSetting<'a>: Sized {
    /// The value, if it is of this type.
    fn from_setting(setting: &'a Setting) -> Option<Self>;
}

macro_rules! from_setting {
    ($($variant:ident $value:ident: $ty:ty = $read:expr;)*) => {$(
        impl<'a> FromSetting<'a> for $ty {
            fn from_setting(setting: &'a Setting) -> Option<Self> {
                if let Setting::$variant($value) = setting { Some($read) } else { None }
            }
        }
    )*};
}

from_setting! {
    Bool value: bool = *value;
    Int value: i64 = *value;
    Float value: f64 = *value;
    Str value: &'a str = value;
}
