#include "cli/parser.h"

namespace weir::cli {
namespace {

void add_state(CommandTree& tree) {
  CLI::App& state = tree.family("state", "Create, inspect, change, upgrade or delete states",
                                "weir state create accounts --program balances\n  weir state list");
  const auto create =
      tree.add<CreateState>(state, "create", "Create a state",
                            "weir state create accounts --program balances --partitions 4");
  StateOptions& options = create.command.options;
  required_name(create.app, options.name, "The state");
  value(create.app, "--program", "PROGRAM", options.program, any_text,
        "balances, kv, or one of your own server's")
      ->required();
  value(create.app, "--version", "N", options.version, count<std::uint32_t, 1>,
        "By default the newest that enough nodes have");
  add_partitions_flag(create.app, options);
  add_replication_flags(create.app, options);

  tree.add<ListStates>(state, "list", "List the states", "weir state list --json");
  tree.add_named<DescribeState>(state, "info", "Show a state's program and partitions",
                                "weir state info accounts");
  const auto keys = tree.add_named<ListStateKeys>(state, "keys", "Print a state's keys in order",
                                                  "weir state keys accounts --prefix eu/");
  value(keys.app, "--prefix", "PREFIX", keys.command.prefix, any_text,
        "Only the keys that start with this");
  tree.add_update<UpdateState>(state, "weir state update accounts --replicas 5");
  tree.add_named<DeleteState>(state, "delete", "Delete a state and its contents",
                              "weir state delete accounts");

  const auto [app, upgrade] = tree.add<UpgradeState>(
      state, "upgrade", "Move a state to another version of its program",
      "weir state upgrade accounts --version 2\n  weir state upgrade accounts --retire",
      [](const UpgradeState& command) {
        if (!command.version && !command.retire) throw CLI::RequiredError("--version or --retire");
      });
  required_name(app, upgrade.name, "The state");
  CLI::Option* version = value(app, "--version", "N", upgrade.version, count<std::uint32_t, 1>,
                               "Every node with a replica must have both versions");
  app.add_flag("--retire", upgrade.retire, "Refuse clients of the previous version from now on")
      ->excludes(version);
}

}  // namespace

void add_state_commands(CommandTree& tree) {
  add_state(tree);

  const auto execute =
      tree.add<Execute>(tree.root(), "execute", "Apply a command to a state",
                        R"(weir execute accounts --id deposit-1042 '{"account":"a","delta":10}')");
  StateRequest& command = execute.command.request;
  required_name(execute.app, command.state, "The state");
  value(execute.app, "COMMAND_JSON", "", command.body, any_text, "Passed to the program as it is")
      ->required();
  value(execute.app, "--id", "ID", command.id, any_text, "A repeat with this id is applied once");

  const auto query = tree.add<Query>(tree.root(), "query", "Ask a state a question",
                                     R"(weir query accounts '{"account":"a"}')");
  StateRequest& question = query.command.request;
  required_name(query.app, question.state, "The state");
  value(query.app, "QUERY_JSON", "", question.body, any_text, "Passed to the program as it is")
      ->required();
}

}  // namespace weir::cli
