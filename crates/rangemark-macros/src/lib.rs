//! The attribute that `rangemark` offers as `#[rangemark::annotate]`, with its feature `macros`.
//!
//! It only places a call of `scope!` or `span!`. Those get the arguments with their spans.

mod arguments;
mod asynchronous;

use arguments::Arguments;
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{Error, ItemFn, TraitItemFn, parse_quote};

/// Makes each call of a function or method a task.
///
/// It takes the arguments of `scope!`, which may use the function's parameters. Without a name the
/// task has the function's. Off, it costs one load and a branch.
///
/// ```
/// use rangemark::{Level, annotate};
///
/// struct Grid(Vec<f64>);
///
/// impl Grid {
///     #[annotate] // named "Grid::sum"
///     fn sum(&self) -> f64 {
///         self.0.iter().sum()
///     }
///
///     #[annotate(level: Level::High, "cell"; i, of = self.0.len())]
///     fn cell(&self, i: usize) -> f64 {
///         self.0[i]
///     }
/// }
/// assert_eq!(Grid(vec![1.0, 2.0]).sum(), Grid(vec![3.0]).cell(0));
/// ```
///
/// An `async fn` becomes a span from its first poll to its end, and a task for each poll. Its future
/// is `Send` if it was before. The same goes for a function whose last expression is an `async` block,
/// or `Box::pin` of one, as `#[async_trait]` writes them; there the span begins at the call.
///
/// ```
/// #[rangemark::annotate(; id)]
/// async fn fetch(id: u32) -> u32 {
///     std::future::ready(id).await
/// }
/// # fn spawn(_: impl Future + Send) {}
/// spawn(fetch(7));
/// ```
///
/// If the library goes by another name, give its path as an option:
///
/// ```
/// use rangemark as profiling;
///
/// #[profiling::annotate(crate: profiling, "load")]
/// fn load() {}
/// # load();
/// ```
#[proc_macro_attribute]
pub fn annotate(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    // The item stays beside an error, so that its users add no errors of their own.
    let expanded = expand(arguments.into(), &item);
    expanded.unwrap_or_else(|error| [error.into_compile_error(), item].into_iter().collect()).into()
}

fn expand(arguments: TokenStream, item: &TokenStream) -> syn::Result<TokenStream> {
    let arguments: Arguments = syn::parse2(arguments)?;
    let mut function: ItemFn = syn::parse2(item.clone()).map_err(|error| explain(item, error))?;
    if let Some(keyword) = function.sig.constness {
        let message = "a `const fn` can't be annotated, since it may run at compile time";
        return Err(Error::new(keyword.span, message));
    }
    if !asynchronous::annotate(&mut function, &arguments) {
        let Arguments { library, rest } = arguments;
        function.block.stmts.insert(0, parse_quote!(#library::scope!(#rest);));
    }
    Ok(function.into_token_stream())
}

/// Says why the item did not parse as a function.
fn explain(item: &TokenStream, error: Error) -> Error {
    if let Ok(TraitItemFn { semi_token: Some(semicolon), .. }) = syn::parse2(item.clone()) {
        let message = "`#[annotate]` needs a body to time; put it on each implementation";
        return Error::new(semicolon.span, message);
    }
    if item.clone().into_iter().any(|token| token.to_string() == "fn") {
        return error;
    }
    let message = "`#[annotate]` goes on a function or method; for a block, use `scope!` inside it";
    Error::new(Span::call_site(), message)
}
