//! Leptos views, rendered where they are made.
//!
//! `into_any()` would also erase a view's type, but it compiles the browser-side and streaming code of every
//! element, and needs owned data. Nothing here hydrates, so a component returns finished HTML and may borrow.

use leptos::{
    prelude::{IntoRender, RenderHtml},
    tachys::{html::InertElement, view::Position},
};

/// Leptos's `view!`, giving [`Html`].
///
/// Join neighbouring texts with `format!`, and use [`each`], [`maybe`] and [`when`] for lists and options:
/// Leptos would put hydration markers between them.
macro_rules! markup {
    ($($view:tt)*) => {{
        #[allow(unused_imports)]
        use leptos::prelude::{AriaAttributes, ClassAttribute, CustomAttribute, ElementChild, GlobalAttributes};
        $crate::ui::Html::of(leptos::view! { $($view)* })
    }};
}

/// Markup in which all text is escaped.
#[derive(Debug, Clone, Default)]
pub struct Html(String);

impl Html {
    pub fn of(view: impl RenderHtml) -> Self {
        // Leptos's own estimate leaves out some punctuation, so its buffer nearly always has to grow.
        let mut html = String::with_capacity(view.html_len() * 9 / 8 + 64);
        view.to_html_with_buf(&mut html, &mut Position::FirstChild, true, false, Vec::new());
        Self(html)
    }

    /// Escaped text. Leptos does not escape what is inside `<textarea>`, so put this there.
    pub fn text(text: &str) -> Self {
        when(!text.is_empty(), || Self::of(text))
    }

    /// The one way in for markup that Leptos did not make.
    pub fn sanitised(readme: crate::readme::Sanitised) -> Self {
        Self(readme.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_string(self) -> String {
        self.0
    }
}

impl IntoRender for Html {
    type Output = InertElement;

    fn into_render(self) -> InertElement {
        InertElement::new(self.0)
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        let mut parts = Vec::from_iter(parts.into_iter().map(|part| part.0).filter(|part| !part.is_empty()));
        Self(if parts.len() == 1 { parts.swap_remove(0) } else { parts.concat() })
    }
}

pub fn join(parts: impl IntoIterator<Item = Html>) -> Html {
    parts.into_iter().collect()
}

pub fn each<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> Html) -> Html {
    items.into_iter().map(show).collect()
}

pub fn maybe<T>(item: Option<T>, show: impl FnOnce(T) -> Html) -> Html {
    item.map(show).unwrap_or_default()
}

pub fn when(condition: bool, show: impl FnOnce() -> Html) -> Html {
    if condition { show() } else { Html::default() }
}
