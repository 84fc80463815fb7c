#include <fmt/core.h>

#include <cstdlib>

#include "cli/parser.h"
#include "real/credentials.h"
#include "server/terminal/text_file.h"
#include "server/terminal/usage.h"

namespace weir::cli {

using server::ExitStatus;
using server::parse_or_explain;
using server::print_error;
using server::read_password;

namespace {

constexpr const char* kClientGroup = "Client options";

CLI::App& add_restore(CommandTree& tree, Restore& restore) {
  CLI::App& app =
      tree.family("restore", "Make the first node of a new cluster from backups or stopped nodes",
                  "weir restore monday --data n1\n  weir restore monday survivor-3 --data n1\n"
                  "  weir restore monday --check");
  values(app, "SOURCE", "", restore.sources, any_text,
         "A backup or a stopped node's directory; each partition comes from the furthest")
      ->required()
      ->allow_extra_args();
  CLI::Option* data =
      value(app, "--data", "DIR", restore.data, any_text, "An empty or a new directory");
  CLI::Option* check =
      app.add_flag("--check")->description("Only read and check the sources")->excludes(data);
  value(app, "--node", "ID", restore.node, node_id, "The new node's number")->default_str("1");
  app.add_flag("--allow-empty", restore.allow_empty, "A partition that no source has starts empty");
  app.add_flag("--allow-stale", restore.allow_stale,
               "Take a partition from too few of its replicas, though writes may be missing");
  app.add_flag("--json", restore.json, "Print JSON");
  app.callback([data, check] {
    if (data->empty() && check->empty()) throw CLI::RequiredError("--data or --check");
  });
  return app;
}

}  // namespace

CLI::App& CommandTree::family(const std::string& name, const std::string& help,
                              const std::string& examples) {
  CLI::App& app = *root_.add_subcommand(name, help);
  app.require_subcommand(0, 1);
  app.footer("Examples:\n  " + examples);
  return app;
}

void CommandTree::add_client_options(CLI::App& app, const std::string& password_flag) {
  const std::string group = kClientGroup;
  ClientOptions& client = request_.client;
  client.namespace_name.clear();
  std::vector<std::pair<CLI::Option*, std::string>> variables;
  const auto or_variable = [&](const std::string& variable, CLI::Option* option) {
    option->group(group)->description(
        fmt::format("{} (or {})", option->get_description(), variable));
    variables.emplace_back(option, variable);
  };
  const auto text = [&](const std::string& flag, const char* variable, const char* type,
                        auto& target, const char* help) {
    or_variable(variable, value(app, flag, type, target, any_text, help));
  };
  or_variable("WEIR_SERVER", values(app, "--server", "HOST:PORT,...", client.servers, host_and_port,
                                    "Any of the nodes")
                                 ->delimiter(',')
                                 ->default_str(ClientOptions().servers.front()));
  text("--namespace", "WEIR_NAMESPACE", "NAME", client.namespace_name,
       "By default the user's home");
  text("--user", "WEIR_USER", "NAME", client.user, "By default the certificate's common name");
  value(app, password_flag, "FILE", password_file_, any_text,
        "Its first line is your password (or set WEIR_PASSWORD)")
      ->group(group);
  text("--tls-ca", "WEIR_TLS_CA", "FILE", tls_.ca, "Use TLS, and trust this authority");
  text("--tls-cert", "WEIR_TLS_CERT", "FILE", tls_.certificate, "Your certificate");
  text("--tls-key", "WEIR_TLS_KEY", "FILE", tls_.key, "Its private key");
  value(app, "--timeout", "DURATION", client.timeout, parse_positive_duration,
        "Bounds each operation, with its retries")
      ->default_str(format_duration(client.timeout))
      ->group(group);
  app.add_flag("--json", request_.json, "Print JSON, one object a line")->group(group);
  // Left to itself, CLI11 would also apply the environment variables of commands that were not
  // named, and so override the flags.
  app.preparse_callback([variables](std::size_t) {
    for (const auto& [option, variable] : variables) option->envname(variable);
  });
}

void CommandTree::require_a_setting(const CLI::App& app) {
  const auto is_setting = [](const CLI::Option* option) {
    return !option->empty() && option->nonpositional() && option->get_group() != kClientGroup;
  };
  if (app.get_options(is_setting).empty()) throw CLI::RequiredError("a setting to change");
}

void CommandTree::complete() {
  ClientOptions& client = request_.client;
  if (password_file_) {
    if (client.user.empty()) throw CLI::ValidationError("a password needs --user");
    client.password = or_refuse("password", read_password(*password_file_));
  } else if (const char* password = std::getenv("WEIR_PASSWORD");
             password && !client.user.empty()) {
    client.password = password;
  }
  if (!(tls_.ca + tls_.certificate + tls_.key).empty()) {
    or_refuse("TLS", real::Credentials::load(tls_));
    client.tls = tls_;
  }
  chosen_ = true;
}

std::variant<ExitStatus, Verify, Salvage, Restore, Request> parse_command_line(int argc,
                                                                               char** argv) {
  CommandTree tree;
  CLI::App& app = tree.root();
  app.set_version_flag("--version", "weir " WEIR_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n"
      "  weir serve &\n"
      "  weir stream create orders --bind 'orders/#'\n"
      "  weir queue create shipping --bind 'orders/#'\n"
      "  weir publish orders/eu hello\n"
      "  weir read orders\n"
      "  weir take shipping\n\n"
      "Exit status: 0 success, 1 the operation failed, 2 wrong usage.");
  // Only for the help: `weir::serve` reads that command's flags.
  app.add_subcommand("serve", "Run a node");
  add_stream_commands(tree);
  add_queue_commands(tree);
  add_topic_commands(tree);
  add_timer_commands(tree);
  add_application_commands(tree);
  add_state_commands(tree);
  add_mqtt_commands(tree);
  add_cluster_commands(tree);

  Restore restore;
  const CLI::App& restorer = add_restore(tree, restore);
  Verify verify;
  CLI::App& verifier =
      tree.family("verify", "Check a stopped node's files", "weir verify weir-data");
  value(verifier, "DIR", "", verify.directory, any_text, "The node's directory")->required();
  verifier.add_flag("--json", verify.json, "Print JSON");
  Salvage salvage;
  CLI::App& salvager = tree.family("salvage", "Give up what a stopped node's damage has cost",
                                   "weir salvage weir-data");
  value(salvager, "DIR", "", salvage.directory, any_text, "The node's directory")->required();
  salvager.add_flag("--no-other-copy", salvage.no_other_copy,
                    "Drop a table's damaged rows though its partition has other replicas");
  salvager.add_flag("--json", salvage.json, "Print JSON");

  if (const auto said = parse_or_explain(app, argc, argv)) return *said;
  if (verifier.parsed()) return verify;
  if (salvager.parsed()) return salvage;
  if (restorer.parsed()) return restore;
  if (std::optional<Request> request = tree.request()) return std::move(*request);
  print_error("a command is needed\n" + app.help());
  return ExitStatus::usage;
}

}  // namespace weir::cli
