fn main() -> std::process::ExitCode {
    skillway_cli::main(std::env::args_os().collect()).into()
}
