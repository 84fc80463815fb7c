#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <filesystem>
#include <optional>

#include "server/config_file.h"
#include "server/settings.h"
#include "server/terminal/usage.h"

namespace weir::server {
namespace {

void add_flag_for(CLI::App& app, const Setting& setting) {
  const std::string flag = "--" + setting.name;
  if (setting.kind == Setting::Kind::toggle) {
    app.add_flag(flag)->description(setting.help)->group(setting.group)->take_last();
    return;
  }
  CLI::Option* option = app.add_option(flag)->description(setting.help);
  option->type_name(setting.type)->default_str(setting.get())->group(setting.group);
  if (setting.kind == Setting::Kind::list) option->take_all();
}

/// Applies the file first, and then the flags, which override it.
Result<void> apply_all(const CLI::App& app, const std::optional<std::string>& file,
                       const std::vector<Setting>& settings, node::NodeConfig& node) {
  Result<std::set<std::string>> given;
  if (file) given = apply_config_file(*file, settings);
  if (!given) return fail(given.error());
  for (const Setting& setting : settings) {
    const CLI::Option& option = *app.get_option("--" + setting.name);
    if (option.empty()) continue;
    given->insert(setting.name);
    std::string text;
    for (const std::string& part : option.reduced_results()) {
      text += (text.empty() ? "" : ",") + part;
    }
    if (const Result<void> applied = setting.set(text); !applied) {
      return fail(applied.error().code,
                  fmt::format("--{}: {}", setting.name, applied.error().message));
    }
  }

  if (given->contains("peers") && given->contains("join")) {
    return fail(ErrorCode::invalid_argument,
                "--peers founds a cluster and --join enters one; give only one of them");
  }
  if ((given->contains("peers") || given->contains("join")) && !given->contains("node")) {
    return fail(ErrorCode::invalid_argument, "--peers and --join need --node, this node's number");
  }
  for (const node::Peer& founder : node.peers) {
    if (founder.id == node.id && !given->contains("listen")) node.listen = founder.address;
  }
  return {};
}

}  // namespace

std::variant<ExitStatus, ServerCommand> parse_server_command(int argc, char** argv) {
  std::string name = argc > 0 ? std::filesystem::path(argv[0]).filename().string() : "weir";
  if (argc > 1 && std::string_view(argv[1]) == "serve") {
    name += " serve";
    --argc;
    ++argv;
  }
  ServerCommand command;
  const std::vector<Setting> settings = settings_of(command.settings);
  std::optional<std::string> file;

  CLI::App app("Run a node", name);
  app.set_version_flag("--version", "weir " WEIR_VERSION);
  app.add_option("--config", file, "TOML, with any flag below as a key; flags override it")
      ->type_name("FILE");
  app.add_flag("--check", command.check, "Check the settings, print them as TOML, and exit");
  for (const Setting& setting : settings) add_flag_for(app, setting);
  app.footer(fmt::format(
      "Examples:\n"
      "  {0}\n"
      "  {0} --data n1 --node 1 --peers 1=127.0.0.1:7421,2=127.0.0.1:7422,3=127.0.0.1:7423\n"
      "  {0} --data n4 --node 4 --listen 127.0.0.1:7424 --join 127.0.0.1:7421\n"
      "  {0} --config weir.toml",
      name));

  if (const auto said = parse_or_explain(app, argc, argv)) return *said;
  const Result<void> applied = apply_all(app, file, settings, command.settings.node);
  if (applied) return command;
  print_error(applied.error().message);
  return ExitStatus::usage;
}

}  // namespace weir::server
