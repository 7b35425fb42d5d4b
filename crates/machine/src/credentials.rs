//! Passwords that the owner lends a session for git. They are kept in memory only.

use runward_protocol::{Env, GitCredential};
use runward_proxy::HostRule;

pub const PASSWORD_PREFIX: &str = "RUNWARD_GIT_PASSWORD_";

/// The variable that holds the password that was lent under this number.
pub fn password_variable(number: usize) -> String {
    format!("{PASSWORD_PREFIX}{number}")
}

/// Whether a variable holds a password that was lent and has been revoked. It is still masked.
pub fn is_revoked(variable: &str, credentials: &[(usize, GitCredential)]) -> bool {
    variable.starts_with(PASSWORD_PREFIX)
        && credentials.iter().all(|(number, _)| password_variable(*number) != variable)
}

/// Gives git a helper for each host, which answers from the environment.
pub fn add_git_helpers(credentials: &[(usize, GitCredential)], env: &mut Env) {
    let mut count: usize =
        env.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    for (number, GitCredential { host, username, .. }) in credentials {
        let (user_variable, password_variable) =
            (format!("RUNWARD_GIT_USER_{number}"), password_variable(*number));
        let helper = format!(
            r#"!f() {{ test "$1" != get || printf 'username=%s\npassword=%s\n' "${user_variable}" "${password_variable}"; }}; f"#
        );
        env.insert(user_variable, username.clone());
        // A password goes without TLS only to this machine.
        let is_loopback = host.parse::<HostRule>().is_ok_and(|rule| rule.loopback().is_some());
        for scheme in ["https"].into_iter().chain(is_loopback.then_some("http")) {
            // The empty value drops the helpers that came before.
            for value in ["", &helper] {
                env.insert(
                    format!("GIT_CONFIG_KEY_{count}"),
                    format!("credential.{scheme}://{host}.helper"),
                );
                env.insert(format!("GIT_CONFIG_VALUE_{count}"), value.to_owned());
                count += 1;
            }
        }
        env.insert("GIT_CONFIG_COUNT".into(), count.to_string());
    }
}
