fn main() -> std::process::ExitCode {
    pitviper::main()
}
