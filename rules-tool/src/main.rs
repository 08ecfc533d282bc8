//! The `weir-rules` command.

mod catalogue;
mod examples;
mod lsp;
mod manifest;
mod new;
mod project;
mod reference;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use project::Project;
use weir_rules_codegen::Generator;

/// Tools for Weir's .rules files. A PATH is a file, or a folder of them.
#[derive(Parser)]
#[command(name = "weir-rules", version)]
enum Command {
    /// Write a crate that runs the whole `weir` command with rules of your own.
    New {
        /// Its folder, which must not exist yet.
        name: PathBuf,
        /// Weir's checkout [default: the one that this command was built from].
        #[arg(long, value_name = "DIR")]
        weir: Option<PathBuf>,
    },
    /// Check files against the declarations that their crate builds on.
    Check {
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Fail on lints as well as errors.
        #[arg(long)]
        strict: bool,
    },
    /// Format files in place.
    Fmt {
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Change nothing, and fail if a file is not formatted.
        #[arg(long)]
        check: bool,
    },
    /// Write the catalogue of these files' rules, or of the built-in ones, as Markdown.
    Doc { paths: Vec<PathBuf> },
    /// Write the signature of each operator, function and property in these files, or of the built-in ones, as Markdown.
    Reference { paths: Vec<PathBuf> },
    /// Write the Rust that a rule compiles to.
    Expand { rule: String, paths: Vec<PathBuf> },
    /// Run the language server on standard input and output.
    Lsp {
        /// Accepted because many editors pass it.
        #[arg(long, hide = true)]
        stdio: bool,
    },
}

fn check(paths: &[PathBuf], strict: bool) -> Result<bool> {
    let mut passed = true;
    for project in Project::of_paths(paths)? {
        for diagnostic in weir_rules_dsl::check(&project.sources).1 {
            eprintln!("{}\n", diagnostic.render(&project.sources));
            passed &= diagnostic.code.is_lint() && !strict;
        }
    }
    Ok(passed)
}

fn format(paths: &[PathBuf], only_check: bool) -> Result<bool> {
    let mut passed = true;
    for source in project::read(paths)? {
        match weir_rules_dsl::format(&source) {
            Ok(text) if text == source.text => continue,
            Ok(text) if !only_check => {
                std::fs::write(&source.path, text).context(source.path)?;
                continue;
            }
            Ok(_) => eprintln!("{} is not formatted", source.path),
            Err(errors) => errors
                .iter()
                .for_each(|error| eprintln!("{}\n", error.render(std::slice::from_ref(&source)))),
        }
        passed = false;
    }
    Ok(passed)
}

/// The checked rules of the files given, or the built-in ones.
fn checked(paths: &[PathBuf]) -> Result<(Project, weir_rules_dsl::ir::Program)> {
    let project = if paths.is_empty() {
        Project::built_in()
    } else {
        Project::of_paths(paths)?.pop().context("there are no files")?
    };
    let (program, diagnostics) = weir_rules_dsl::check(&project.sources);
    let errors: Vec<_> = diagnostics
        .iter()
        .filter(|it| !it.code.is_lint())
        .map(|it| it.render(&project.sources))
        .collect();
    ensure!(errors.is_empty(), "the rules do not compile\n{}", errors.join("\n\n"));
    Ok((project, program))
}

fn expand(rule: &str, paths: &[PathBuf]) -> Result<String> {
    let (project, program) = checked(paths)?;
    let unknown =
        || weir_plan::SettingError::unknown("rule", rule, program.rules.keys().map(String::as_str));
    let code = Generator::new(&program, &project.sources).expand(rule).ok_or_else(unknown)?;
    Ok(prettyplease::unparse(&syn::parse2(code)?))
}

fn run(command: Command) -> Result<bool> {
    let text = match command {
        Command::Check { paths, strict } => return check(&paths, strict),
        Command::Fmt { paths, check } => return format(&paths, check),
        Command::New { name, weir } => {
            new::write_crate(&name, weir.as_deref())?;
            format!(
                "Wrote {}. There, `cargo test` checks its rules, and `cargo run -- sql` runs SQL with them.\n",
                name.display()
            )
        }
        Command::Lsp { .. } => return lsp::serve().map(|()| true),
        Command::Doc { paths } => checked(&paths)
            .map(|(project, program)| catalogue::markdown(&program, &project.sources))?,
        Command::Reference { paths } => {
            let (project, program) = checked(&paths)?;
            reference::markdown(&program, &project.sources, !paths.is_empty())
        }
        Command::Expand { rule, paths } => expand(&rule, &paths)?,
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(true),
    }
}

fn main() -> ExitCode {
    match weir_rules_dsl::with_deep_stack(|| run(Command::parse())) {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => eprintln!("error: {error:#}"),
    }
    ExitCode::FAILURE
}
