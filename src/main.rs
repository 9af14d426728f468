fn main() -> std::process::ExitCode {
    cpp_debugger_mcp::cli::main()
}
