//! The `pitviper` program.

fn main() -> std::process::ExitCode {
    pitviper::main()
}
