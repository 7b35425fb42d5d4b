//! One manual page for the program and all its commands, made from their definitions.

use std::io;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

type Section = fn(&Man, &mut dyn io::Write) -> io::Result<()>;

pub fn page(program: Command) -> io::Result<String> {
    let mut program = program.disable_help_subcommand(true);
    let name = program.get_name().to_owned();
    let man = man_of(program.clone())
        .title(name.to_uppercase())
        // Without the quotes, the fields after an empty date would move up.
        .date(r#""""#)
        .source(format!("{name} {}", runward_protocol::VERSION))
        .manual("User Commands");

    let mut page = render(&man, Man::render_title)?;
    for section in
        [Man::render_name_section, Man::render_synopsis_section, Man::render_options_section]
    {
        page += &without_preamble(&render(&man, section)?);
    }
    page += ".SH COMMANDS\n";
    program.build();
    describe_commands(&program, &mut page)?;
    Ok(page)
}

fn describe_commands(parent: &Command, page: &mut String) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        if !command.is_subcommand_required_set() {
            describe(command, page)?;
        }
        describe_commands(command, page)?;
    }
    Ok(())
}

fn describe(command: &Command, page: &mut String) -> io::Result<()> {
    // These are the same for every command, and listed once at the top.
    let man = man_of(command.clone().mut_args(|arg| {
        let hidden = arg.is_hide_set() || arg.is_global_set() || arg.get_id() == "help";
        arg.hide(hidden)
    }));
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let mut heading = Roff::new();
    heading.control("SS", command.get_bin_name()).text([roman(about)]).control("PP", []);
    *page += &heading.to_roff();
    for section in [Man::render_synopsis_section, Man::render_options_section] {
        let text = without_preamble(&render(&man, section)?);
        page.extend(text.split_inclusive('\n').filter(|line| !line.starts_with(".SH ")));
    }
    Ok(())
}

/// With the usage that `--help` prints: the library's own synopsis leaves out the options' values.
fn man_of(command: Command) -> Man {
    let usage = command.clone().render_usage().to_string();
    Man::new(command.override_usage(usage.trim_start_matches("Usage: ").to_owned()))
}

fn render(man: &Man, section: Section) -> io::Result<String> {
    let mut text = Vec::new();
    section(man, &mut text)?;
    String::from_utf8(text).map_err(io::Error::other)
}

/// Each section comes with the definitions that a page needs once.
fn without_preamble(section: &str) -> String {
    section.strip_prefix(&Roff::new().render()).unwrap_or(section).to_owned()
}

#[cfg(test)]
mod tests {
    use clap::{Arg, arg};

    use super::*;

    #[test]
    fn nested_commands_are_covered_and_hidden_or_global_parts_not_repeated() {
        let create = Command::new("create").about("Make a token").args([
            arg!(--tenant <NAME> "Whose it is"),
            Arg::new("inner").long("inner").hide(true),
        ]);
        let program = Command::new("tool")
            .arg(arg!(--state <DIR> "Where things are kept").global(true))
            .subcommand(Command::new("token").subcommand(create))
            .subcommand(Command::new("inner").hide(true));
        let page = page(program).unwrap();
        assert!(page.contains(".SS \"tool token create\"\nMake a token\n"), "{page}");
        assert!(page.contains("Whose it is") && !page.contains("inner"), "{page}");
        assert_eq!(page.matches("Where things are kept").count(), 1, "{page}");
        assert_eq!(page.matches(".SH OPTIONS").count(), 1, "{page}");
    }
}
