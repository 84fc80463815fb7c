#pragma once

// A server's settings. One table serves the flags and the configuration file, so they cannot drift.

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "core/frontends/list.h"
#include "core/node/config.h"
#include "core/node/memory.h"
#include "server/log.h"
#include "server/terminal/console.h"
#include "weir/users.h"

namespace weir::server {

struct ServerSettings {
  std::string data = "weir-data";
  node::NodeConfig node;
  /// Gives `node` its limits of memory, once all settings have been read.
  node::MemoryBudget memory;
  TlsOptions tls;
  /// Shown to the front ends' clients in place of the node's own, unless empty.
  std::string public_certificate;
  std::string public_key;
  bool insecure = false;
  /// The address of the monitoring port. Empty means none.
  std::string metrics;
  /// Follows from the other settings.
  http::OriginPolicy metrics_sites;
  LogOptions log;
  /// Their limits, and whom they admit, follow from the node's settings.
  frontends::Configs front_ends;
};

/// One field of a `ServerSettings`, which must outlive it.
struct Setting {
  enum class Kind : std::uint8_t {
    value,
    path,    ///< In a file, relative to that file.
    list,    ///< Its parts are joined by commas.
    toggle,  ///< "true" or "false".
  };

  std::string name;
  Kind kind = Kind::value;
  std::string type;
  std::string group;
  std::string help;
  std::function<Result<void>(const std::string&)> set;
  /// What `set` would take to give the present value. Empty if there is none.
  std::function<std::string()> get;
};

std::vector<Setting> settings_of(ServerSettings& server);

struct ServerCommand {
  ServerSettings settings;
  /// Print the settings instead of serving.
  bool check = false;
};

/// Reads the flags, and the file that they name. An `ExitStatus` means that there is nothing to
/// run: help, the version or an error has been printed.
std::variant<ExitStatus, ServerCommand> parse_server_command(int argc, char** argv);

}  // namespace weir::server
