#pragma once

#include <CLI/CLI.hpp>

#include <optional>
#include <string>

#include "server/terminal/console.h"

namespace weir::server {

/// Parses the arguments. An `ExitStatus` means that there is nothing to run: help, the version or a
/// usage error has been printed.
inline std::optional<ExitStatus> parse_or_explain(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::Success& asked) {
    app.exit(asked);
    return ExitStatus::success;
  } catch (const CLI::ParseError& mistake) {
    print_error(std::string(mistake.what()) + "\nRun with --help for the usage.");
    return ExitStatus::usage;
  }
}

}  // namespace weir::server
