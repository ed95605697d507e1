//! Annotates functions that make a future, without changing what the future is or does.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, FnArg, ItemFn, PatIdent, ReturnType, Signature, Stmt, Type, parse_quote};

use crate::arguments::Arguments;

/// Returns false, with nothing changed, if the function makes no future.
pub(crate) fn annotate(function: &mut ItemFn, Arguments { library, rest }: &Arguments) -> bool {
    let (span, body) = (Ident::new("span", Span::mixed_site()), &mut function.block.stmts);
    let in_span = |future| quote!(#library::FutureExt::in_span(#future, #span));
    if function.sig.asyncness.is_some() {
        let (output, parameters) = (fix_output(&function.sig), take_parameters(&function.sig));
        // With borrowed parameters the future would be `Send` only if they were `Sync`.
        let future = Ident::new("future", Span::mixed_site());
        let annotated = in_span(quote!(#future));
        // Deciding once spares each poll the test.
        *body = parse_quote! {
            let #future = async move { #output #parameters #(#body)* };
            if #span.__fired() { #annotated.await } else { ::core::mem::drop(#span); #future.await }
        };
    } else if let Some(block) = returned_async_block(body) {
        *block = Expr::Verbatim(in_span(quote!(#block)));
    } else {
        return false;
    }
    body.insert(0, parse_quote!(let #span = #library::span!(#rest);));
    true
}

/// The block of a body that ends in `async { .. }` or `Box::pin(async { .. })`.
fn returned_async_block(body: &mut [Stmt]) -> Option<&mut Expr> {
    let is_box_pin = |callee: &Expr| {
        let Expr::Path(callee) = callee else { return false };
        callee.path.segments.iter().rev().take(2).map(|it| it.ident.to_string()).eq(["pin", "Box"])
    };
    let Stmt::Expr(last, None) = body.last_mut()? else { return None };
    let returned = match last {
        Expr::Call(call) => call.args.first_mut().filter(|_| is_box_pin(&call.func))?,
        other => other,
    };
    matches!(returned, Expr::Async(_)).then_some(returned)
}

/// A `return` that never runs. It gives the block the function's type, so that values still coerce.
fn fix_output(signature: &Signature) -> TokenStream {
    struct Nameable;

    impl VisitMut for Nameable {
        fn visit_type_mut(&mut self, of: &mut Type) {
            match of {
                Type::ImplTrait(_) | Type::Never(_) => *of = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, of),
            }
        }
    }

    let ReturnType::Type(_, mut output) = signature.output.clone() else { return quote!() };
    Nameable.visit_type_mut(&mut output);
    let never = Ident::new("never", Span::mixed_site());
    quote!(if let ::core::option::Option::Some(#never) = ::core::option::Option::None::<#output> {
        return #never;
    })
}

/// Mentions each parameter, last first. The block then owns them all, and drops them in the order
/// that the function would have.
fn take_parameters(signature: &Signature) -> TokenStream {
    struct Bindings(Vec<Ident>);

    impl VisitMut for Bindings {
        fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
            self.0.push(pattern.ident.clone());
            visit_mut::visit_pat_ident_mut(self, pattern);
        }
    }

    let mention = |parameter: &FnArg| match parameter {
        FnArg::Receiver(receiver) => {
            let name = receiver.self_token;
            quote!(let _ = &#name;)
        }
        FnArg::Typed(typed) => {
            let mut bindings = Bindings(Vec::new());
            bindings.visit_pat_mut(&mut typed.pat.clone());
            let conditions =
                typed.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
            let names = bindings.0.iter().rev();
            quote!(#(#conditions)* let _ = (#(&#names,)*);)
        }
    };
    signature.inputs.iter().rev().map(mention).collect()
}
