//! Runners: the same behaviour as on the server, who may join, the ways to connect, and the truth under failure.

mod behaviour;
mod connecting;
mod failures;
mod joining;
pub mod relay;
pub mod site;

/// Runs each named function as a test, once for each way to reach the work.
macro_rules! each_way {
    ($($module:ident = $way:ident),*; $tests:tt) => {
        $(mod $module { crate::runners::each_way!(@tests $way $tests); })*
    };
    (@tests $way:ident [$($(#[$attribute:meta])* $test:ident,)*]) => {
        $(#[test] $(#[$attribute])* fn $test() { super::$test(super::Way::$way); })*
    };
}
pub(crate) use each_way;
