//! The macros with which `table.rs` declares each action and each observation once.

use serde::Serialize;
use serde_json::{Map, Value};

/// Makes `Action` and `ACTIONS`. A row of `others` reads `name => Variant(Request) -> observation, Scope, Effect, text`.
macro_rules! actions {
    (
        jobs { $($job:literal => $work:ident, needs_native: $native:literal, $job_text:literal;)* }
        others { $($name:literal => $variant:ident($request:ty) -> $observation:literal, $scope:ident, $effect:ident, $text:literal;)* }
    ) => {
        /// One checked request.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Action {
            Job(Box<JobRequest>),
            $($variant($request),)*
        }

        pub static ACTIONS: &[ActionDef] = &[
            $(ActionDef {
                name: $job,
                description: $job_text,
                scope: Scope::Session,
                observation: "shell_output",
                is_job: true,
                needs_native: $native,
                read_only: false,
                idempotent: false,
                schema: schema::job::<$work>,
                parse: |fields| parse_job(fields, Work::$work),
            },)*
            $(ActionDef {
                name: $name,
                description: $text,
                scope: Scope::$scope,
                observation: $observation,
                is_job: false,
                needs_native: false,
                read_only: matches!(Effect::$effect, Effect::Reads),
                idempotent: !matches!(Effect::$effect, Effect::Changes),
                schema: schema::plain::<$request>,
                parse: |fields| parse_fields(fields).map(Action::$variant),
            },)*
        ];

        impl Action {
            pub fn def(&self) -> &'static ActionDef {
                let name = match self {
                    Self::Job(job) => job.work.action_name(),
                    $(Self::$variant(_) => $name,)*
                };
                find_action(name).expect("every action is in the table")
            }

            /// The request body that [`ActionDef::parse`] turns back into this action.
            pub fn to_fields(&self) -> Map<String, Value> {
                match self {
                    Self::Job(job) => {
                        let mut fields = object(&job.work);
                        fields.remove("action");
                        fields.extend(object(&job.options));
                        fields
                    }
                    $(Self::$variant(request) => object(request),)*
                }
            }

            /// Fills in how output is shown, where the caller did not say.
            pub fn default_output(&mut self, mode: OutputMode, max_bytes: u64) {
                match self {
                    Self::Job(job) => job.options.default_output(mode, max_bytes),
                    $(Self::$variant(request) => request.default_output(mode, max_bytes),)*
                }
            }

            /// `None` for an action that takes no key.
            pub fn idempotency_key(&mut self) -> Option<&mut Option<String>> {
                match self {
                    Self::Job(job) => Some(&mut job.options.idempotency_key),
                    $(Self::$variant(request) => request.idempotency_key(),)*
                }
            }

            /// The one existing job that the action is about.
            pub fn job_id(&self) -> Option<&str> {
                match self {
                    Self::Job(_) => None,
                    $(Self::$variant(request) => request.job_id(),)*
                }
            }

            /// As [`Fields::needs_owner`]. A job's options are checked after its key.
            pub fn needs_owner(&self) -> Option<&'static str> {
                match self {
                    Self::Job(_) => None,
                    $(Self::$variant(request) => request.needs_owner(),)*
                }
            }

            /// About how many bytes of the caller's text it holds, where that can be much.
            pub fn size(&self) -> usize {
                match self {
                    Self::Job(job) => job.size(),
                    $(Self::$variant(request) => request.size(),)*
                }
            }
        }
    };
}

/// Makes `Observation`. Each listed type has a field `action_id`.
macro_rules! observations {
    ($($name:ident),* $(,)?) => {
        /// The one answer to an action.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "type", rename_all = "snake_case")]
        pub enum Observation {
            ShellOutput(Box<ShellOutput>),
            $($name($name),)*
            Error(Error),
        }

        impl Observation {
            pub fn set_action_id(&mut self, id: &str) {
                match self {
                    Self::ShellOutput(output) => output.action_id = Some(id.to_owned()),
                    $(Self::$name(observation) => id.clone_into(&mut observation.action_id),)*
                    Self::Error(error) => error.action_id = Some(id.into()),
                }
            }
        }

        impl From<ShellOutput> for Observation {
            fn from(output: ShellOutput) -> Self {
                Self::ShellOutput(Box::new(output))
            }
        }

        $(impl From<$name> for Observation {
            fn from(observation: $name) -> Self {
                Self::$name(observation)
            }
        })*
    };
}

pub(crate) use {actions, observations};

/// A request's fields, without those that are null.
pub(crate) fn object(request: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(request) {
        Ok(Value::Object(mut fields)) => {
            fields.retain(|_, value| !value.is_null());
            fields
        }
        _ => unreachable!("requests are structs of plain data"),
    }
}
