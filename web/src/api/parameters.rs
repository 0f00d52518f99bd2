//! Parameters that several operations share, as the OpenAPI document describes them.

use strum::VariantArray;
use utoipa::{
    IntoParams,
    openapi::{
        ArrayBuilder, ObjectBuilder, RefOr, Required, Schema, Type,
        path::{Parameter, ParameterBuilder, ParameterIn},
    },
};

use crate::{
    catalog::{Facet, Sort},
    query::search::{MAX_LIMIT, MAX_QUERY_CHARS},
};

fn text() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

fn whole_number(least: usize, most: usize) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(least)).maximum(Some(most))
}

fn optional(name: &str, description: &str, schema: impl Into<RefOr<Schema>>) -> Parameter {
    let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Query).required(Required::False);
    parameter.description(Some(description)).schema(Some(schema)).build()
}

fn limit() -> Parameter {
    optional("limit", "How many items to give.", whole_number(1, MAX_LIMIT))
}

pub struct SearchParameters;

impl IntoParams for SearchParameters {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let about = "Words to find in names, descriptions, READMEs, tools and commands. An exact name comes first.";
        let mut parameters = vec![optional("q", about, text().max_length(Some(MAX_QUERY_CHARS)))];
        for &facet in Facet::VARIANTS {
            let values: Vec<_> = facet.fixed_values().into_iter().map(|(value, _)| value).collect();
            let value = text().enum_values(Some(values).filter(|values| !values.is_empty()));
            let joined = if facet.needs_all() { "all of them must hold" } else { "any one is enough" };
            let about = format!("{}. Of several values, {joined}.", facet.title());
            parameters.push(optional(facet.into(), &about, ArrayBuilder::new().items(value)));
        }
        let sorts = text().enum_values(Some(Sort::VARIANTS.iter().map(Sort::to_string)));
        let about = "Packages that lack the figure come last. The default is `relevance`.";
        parameters.push(optional("sort", about, sorts));
        let cursor = text().pattern(Some("^([0-9a-f]{48})?$"));
        parameters.extend([limit(), optional("cursor", "The `next_cursor` of the page before.", cursor)]);
        parameters
    }
}

pub struct WindowParameters;

impl IntoParams for WindowParameters {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        vec![limit(), optional("offset", "How many items to skip.", whole_number(0, u32::MAX as usize))]
    }
}

pub struct PackageParameter;

impl IntoParams for PackageParameter {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let name = ParameterBuilder::new().name("name").parameter_in(ParameterIn::Path).required(Required::True);
        let about = "The package's name. A scoped name may keep its slash.";
        vec![name.description(Some(about)).schema(Some(text().examples(["pi-demo"]))).build()]
    }
}

pub struct PiParameter;

impl IntoParams for PiParameter {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        vec![optional("pi", "A release of Pi. The default is the headline version.", text())]
    }
}
