//! How to get a sandbox level to work, for `doctor` and `setup`.

use std::path::Path;

use runward_engine::SandboxChoice;

const FOR_LANDLOCK: &str = "This level matters only where `full` does not work. It needs a Linux kernel with \
    Landlock: `landlock` must be in /sys/kernel/security/lsm (add it to the boot parameter lsm=), and a container's \
    seccomp profile must allow the landlock system calls.";

const FOR_SEATBELT: &str = "A sandbox cannot be made inside another, so start runward from a terminal that is not \
    itself confined. To see what was refused, run:\n\
    log show --last 5m --predicate 'sender == \"Sandbox\"'";

pub const FOR_COMMANDS: &str = if cfg!(windows) {
    "Host commands can run only unconfined, with all your rights. To accept that, start the server with \
     `--sandbox none`, or set level = \"none\" under [sandbox] in the configuration. The embedded runtime needs neither."
} else {
    "Mend one of the sandbox levels, and check `level` under [sandbox] in the configuration. On a machine that is \
     itself disposable, level = \"none\" runs commands unconfined."
};

const APPARMOR_PROFILE: &str = include_str!("../../../../packaging/runward.apparmor");
/// The path that the packaged profile names.
const USUAL_PATH: &str = "/usr/local/bin/runward";

const IN_A_CONTAINER: &str = "A container's default profiles forbid user namespaces and mounts. Either make do with \
    level landlock, or weaken the container's own confinement by starting it with:\n\
    --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined";

const IN_GENERAL: &str = "This level needs a Linux kernel that lets you make user, mount, PID and network namespaces. \
    To see whether it does, run:\nunshare --user --map-root-user --mount --pid --net --fork --mount-proc true";

/// What on this machine is known to stand in the way of user namespaces.
#[derive(Default)]
struct Obstacles {
    in_container: bool,
    apparmor_restricts: bool,
    /// The kernel settings that are 0, each with a value that would do.
    switched_off: Vec<(&'static str, u32)>,
}

/// The levels of this platform: the name of each one's check, and its remedy.
pub fn levels() -> Vec<(&'static str, SandboxChoice, String)> {
    match std::env::consts::OS {
        "linux" => vec![
            ("sandbox_full", SandboxChoice::Full, for_full()),
            ("sandbox_landlock", SandboxChoice::Landlock, FOR_LANDLOCK.into()),
        ],
        "macos" => vec![("sandbox_seatbelt", SandboxChoice::Seatbelt, FOR_SEATBELT.into())],
        _ => Vec::new(),
    }
}

/// The steps to level `full`, if only AppArmor's lack of a profile for us is in its way.
pub fn apparmor_offer() -> Option<String> {
    let Obstacles { in_container, apparmor_restricts, switched_off } = obstacles();
    let is_listed = std::fs::read_to_string("/proc/self/attr/current")
        .is_ok_and(|it| it.starts_with("runward"));
    (apparmor_restricts && !in_container && switched_off.is_empty() && !is_listed).then(for_full)
}

fn for_full() -> String {
    advice(&obstacles(), &std::env::current_exe().unwrap_or_default())
}

fn obstacles() -> Obstacles {
    let setting_is = |name: &str, value: &str| {
        let path = Path::new("/proc/sys").join(name.replace('.', "/"));
        std::fs::read_to_string(path).is_ok_and(|text| text.trim() == value)
    };
    let switches = [("user.max_user_namespaces", 16384), ("kernel.unprivileged_userns_clone", 1)];
    Obstacles {
        in_container: ["/.dockerenv", "/run/.containerenv"]
            .iter()
            .any(|sign| Path::new(sign).exists()),
        apparmor_restricts: setting_is("kernel.apparmor_restrict_unprivileged_userns", "1"),
        switched_off: switches.into_iter().filter(|(name, _)| setting_is(name, "0")).collect(),
    }
}

fn advice(obstacles: &Obstacles, program: &Path) -> String {
    let mut steps = Vec::new();
    for (name, value) in &obstacles.switched_off {
        steps.push(format!(
            "{name} is 0, which switches user namespaces off. Run:\n\
             echo {name}={value} | sudo tee -a /etc/sysctl.d/60-runward.conf && sudo sysctl --system"
        ));
    }
    // A profile cannot be loaded from inside a container.
    if obstacles.in_container {
        steps.push(IN_A_CONTAINER.into());
    } else if obstacles.apparmor_restricts {
        steps.push(install_profile(program));
    }
    if steps.is_empty() { IN_GENERAL.into() } else { steps.join("\n") }
}

fn install_profile(program: &Path) -> String {
    // AppArmor reads a path as a pattern.
    let is_literal = |path: &&str| {
        path.starts_with('/') && path.chars().all(|c| c.is_alphanumeric() || "/._-+ ".contains(c))
    };
    let (path, first) = match program.to_str().filter(is_literal) {
        Some(path) => (path, String::new()),
        None => (USUAL_PATH, format!(" Move runward to {USUAL_PATH} first.")),
    };
    format!(
        "AppArmor lets only listed programs use user namespaces.{first} To list this one, run:\n\
         sudo tee /etc/apparmor.d/runward >/dev/null <<'EOF'\n{}EOF\n\
         sudo apparmor_parser --replace /etc/apparmor.d/runward\n\
         runward shutdown",
        APPARMOR_PROFILE.replace(USUAL_PATH, path)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_is_for_the_real_path_unless_that_would_be_a_pattern() {
        let obstacles = Obstacles { apparmor_restricts: true, ..Obstacles::default() };
        let plain = advice(&obstacles, Path::new("/opt/my tools/runward"));
        assert!(plain.contains("\nprofile runward \"/opt/my tools/runward\" flags="), "{plain}");
        assert!(plain.contains("}\nEOF\nsudo apparmor_parser") && !plain.contains(USUAL_PATH));

        let pattern = advice(&obstacles, Path::new("/opt/**/runward"));
        assert!(pattern.contains("Move runward") && !pattern.contains("/opt"), "{pattern}");
    }

    #[test]
    fn each_obstacle_gets_its_own_advice() {
        let switched_off = vec![("user.max_user_namespaces", 9)];
        let all = Obstacles { in_container: true, apparmor_restricts: true, switched_off };
        let text = advice(&all, Path::new(USUAL_PATH));
        assert!(text.contains("user.max_user_namespaces=9") && text.contains("--security-opt"));
        assert!(!text.contains("apparmor_parser"));
        assert_eq!(advice(&Obstacles::default(), Path::new(USUAL_PATH)), IN_GENERAL);
    }
}
