//! Typed columns that both databases store as text.

use std::{ops::Deref, str::FromStr};

use sea_orm::{
    ColIdx, DbErr, QueryResult, TryGetError, TryGetable, Value,
    sea_query::{ArrayType, ColumnType, Nullable, ValueType, ValueTypeErr},
};
use serde::{Serialize, de::DeserializeOwned};
use sirocco::{Format, deflate::Level};

/// A value stored as JSON text. PostgreSQL's own JSON types refuse `\u0000`, which a package may supply.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Json<T>(pub T);

/// An enum stored by its name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Word<T>(pub T);

impl<T: Serialize> From<Json<T>> for Value {
    fn from(json: Json<T>) -> Self {
        serde_json::to_string(&json.0).expect("stored types have string keys").into()
    }
}

impl<T: DeserializeOwned> FromStr for Json<T> {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text).map(Self)
    }
}

impl<T: Into<&'static str>> From<Word<T>> for Value {
    fn from(word: Word<T>) -> Self {
        word.0.into().into()
    }
}

impl<T: FromStr> FromStr for Word<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

macro_rules! text_column {
    ($wrapper:ident) => {
        impl<T> Deref for $wrapper<T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.0
            }
        }

        impl<T> Nullable for $wrapper<T> {
            fn null() -> Value {
                Value::String(None)
            }
        }

        impl<T> TryGetable for $wrapper<T>
        where
            Self: FromStr<Err: std::fmt::Display>,
        {
            fn try_get_by<I: ColIdx>(row: &QueryResult, index: I) -> Result<Self, TryGetError> {
                let parsed = String::try_get_by(row, index)?.parse();
                parsed.map_err(|error| DbErr::Type(format!("column {index:?}: {error}")).into())
            }
        }

        impl<T> ValueType for $wrapper<T>
        where
            Self: FromStr,
        {
            fn try_from(value: Value) -> Result<Self, ValueTypeErr> {
                <String as ValueType>::try_from(value)?.parse().map_err(|_| ValueTypeErr)
            }

            fn type_name() -> String {
                stringify!($wrapper).to_owned()
            }

            fn array_type() -> ArrayType {
                ArrayType::String
            }

            fn column_type() -> ColumnType {
                ColumnType::Text
            }
        }
    };
}

text_column!(Json);
text_column!(Word);

/// The stored form of reports and observations: gzipped JSON.
pub fn pack(value: &impl Serialize) -> anyhow::Result<Vec<u8>> {
    Ok(sirocco::compress(Format::Gzip, Level::DEFAULT, &serde_json::to_vec(value)?))
}

/// Far above what a probe may collect. It stops a worker from exhausting the judge's memory.
const MAX_UNPACKED_BYTES: usize = 256 << 20;

/// The reverse of [`pack`].
pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> anyhow::Result<T> {
    Ok(serde_json::from_slice(&sirocco::decompress(Format::Gzip, packed, MAX_UNPACKED_BYTES)?)?)
}
