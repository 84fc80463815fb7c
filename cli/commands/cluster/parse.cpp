#include <fmt/core.h>

#include "cli/parser.h"
#include "core/client/tools/names.h"

namespace weir::cli {
namespace {

void add_handoff(CommandTree& tree) {
  const auto [app, handoff] =
      tree.add<Handoff>(tree.root(), "handoff", "Move a partition to other nodes",
                        "weir handoff orders 0 --to 2,3,4\n  weir handoff orders 0 --abort",
                        [](const Handoff& command) {
                          if (command.to.empty() && !command.abort)
                            throw CLI::RequiredError("--to or --abort");
                        });
  required_name(app, handoff.stream, "The stream, queue or state, or $mqtt or $kafka");
  value(app, "PARTITION", "", handoff.partition, count<std::uint32_t>, "From 0")->required();
  CLI::Option* to =
      values(app, "--to", "NODE,...", handoff.to, node_id, "The new replicas")->delimiter(',');
  app.add_flag("--abort", handoff.abort, "Stop the handoff in progress")->excludes(to);
}

void add_node(CommandTree& tree) {
  using Change = ChangeNode::Change;
  CLI::App& node = tree.family("node", "Add, drain or remove nodes",
                               "weir node add 4 127.0.0.1:7424\n  weir node remove 1");
  const auto add = [&](Change change, const char* name, const char* help, const char* example) {
    const auto added = tree.add<ChangeNode>(node, name, help, example);
    added.command.change = change;
    value(added.app, "ID", "", added.command.node, node_id, "The node's number")->required();
    if (change == Change::add) {
      value(added.app, "ADDRESS", "", added.command.address, host_and_port, "Its HOST:PORT")
          ->required();
    }
    added.app.add_flag("--no-wait", added.command.no_wait, "Return once the change is decided");
  };
  add(Change::add, "add", "Add a node, or make a draining one active again",
      "weir node add 4 127.0.0.1:7424");
  add(Change::drain, "drain", "Move every replica off a node", "weir node drain 1");
  add(Change::remove, "remove", "Drain a node, dead or alive, and forget it", "weir node remove 1");
}

/// The flags that `user add` and `user import` share.
void add_user_flags(CLI::App& app, AddUser& add, const std::string& password_help) {
  value(app, "--home", "NAMESPACE", add.user.home, any_text, "Used when the user names none")
      ->default_str(add.user.home);
  values(app, "--allow", "RIGHT[:NAMESPACE[:FILTER]]", add.user.grants, tools::parse_grant,
         "publish, consume or admin; by default in all of the home; may be repeated");
  app.add_flag("--admin", add.admin, "Admin on all namespaces, nodes and users");
  CLI::Option* file =
      value(app, "--password-file", "FILE", add.password_file, any_text, password_help);
  CLI::Option* none =
      app.add_flag("--no-password", add.no_password, "Only a certificate will do")->excludes(file);
  app.add_flag("--generate-password", add.generate_password,
               "Print a random password, which nodes check far faster than a chosen one")
      ->excludes(file)
      ->excludes(none);
}

void grant_admin(AddUser& command) {
  if (command.admin) command.user.grants.push_back({Right::admin, "*"});
}

void add_user(CommandTree& tree) {
  CLI::App& user = tree.family("user", "Add, import, remove or list users",
                               "weir user add root --admin\n  weir user list");
  const auto add = tree.add<AddUser>(user, "add", "Add or replace a user",
                                     "weir user add root --admin --password-file root.password\n"
                                     "  weir user add sensor-7 --home plant --allow "
                                     "'publish:plant:devices/{user}/#' --generate-password",
                                     grant_admin);
  required_name(add.app, add.command.user.name, "Also the common name of the user's certificate");
  add_user_flags(add.app, add.command,
                 "The new password; by default WEIR_NEW_PASSWORD, or else standard input");

  const auto many =
      tree.add<AddUser>(user, "import", "Add or replace many users",
                        "weir user import devices.txt --allow 'publish:default:devices/{user}/#' "
                        "--generate-password >> passwords.jsonl",
                        grant_admin);
  value(many.app, "FILE", "", many.command.file, any_text,
        "One user a line, as a name or as JSON; - is standard input")
      ->required();
  add_user_flags(many.app, many.command, "One new password for all");
  many.app.add_flag("--regenerate", many.command.regenerate,
                    "Generate passwords also for users that already have one");

  const auto drop = tree.add<RemoveUser>(user, "remove", "Remove a user", "weir user remove app");
  required_name(drop.app, drop.command.name, "The user");
  tree.add<ListUsers>(user, "list", "List the users and their rights", "weir user list --json");
}

}  // namespace

void add_cluster_commands(CommandTree& tree) {
  tree.add<Status>(tree.root(), "status", "Show nodes, partitions, leaders, epochs and lag",
                   "weir status --server 127.0.0.1:7421 --json");
  add_handoff(tree);
  add_node(tree);
  add_user(tree);
  const auto [app, backup] = tree.add<Backup>(
      tree.root(), "backup", "Copy all of a running cluster's data", "weir backup monday");
  value(app, "DIR", "", backup.directory, any_text, "An empty or a new directory")->required();
}

}  // namespace weir::cli
