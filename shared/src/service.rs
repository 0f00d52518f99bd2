//! npm's services, as the status page and the crawler's messages name them.

crate::keyword_enum! {
    pub enum Service { Registry, Search, Feed, Names, Downloads, Advisories }
}

impl Service {
    pub fn label(self) -> &'static str {
        match self {
            Self::Registry => "the registry",
            Self::Search => "the registry's search",
            Self::Feed => "the change feed",
            Self::Names => "the list of all names",
            Self::Downloads => "the downloads service",
            Self::Advisories => "the advisory service",
        }
    }
}
