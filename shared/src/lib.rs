//! Domain types and the report format. Nothing here does I/O.

pub mod address;
pub mod announce;
pub mod change;
pub mod finding;
mod guard;
pub mod name;
pub mod rank;
pub mod report;
mod service;
pub mod stack;
pub mod text;
pub mod use_case;
pub mod verdict;

pub use finding::{Finding, FindingCode, Severity};
pub use name::{PackageName, PackageSpec};
pub use report::Report;
pub use service::Service;
pub use use_case::{Outcome, Proof, UseCase};
pub use verdict::Verdict;

/// Declares a fieldless enum whose `snake_case` name is its form in JSON, URLs and the database.
#[macro_export]
macro_rules! keyword_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($body:tt)* }) => {
        $(#[$meta])*
        #[derive(
            Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash,
            serde::Serialize, serde::Deserialize, utoipa::ToSchema,
            strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray,
        )]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $vis enum $name { $($body)* }
    };
}
