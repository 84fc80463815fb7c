#include <boost/algorithm/hex.hpp>
#include <fmt/core.h>

#include "cli/parser.h"

namespace weir::cli {
namespace {

Result<std::string> session_cursor(const std::string& text) {
  try {
    return boost::algorithm::unhex(text);
  } catch (const boost::algorithm::hex_decode_error&) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("'{}' is not a cursor that a listing with --count has printed", text));
  }
}

void add_owner_flag(CLI::App& app, std::optional<std::string>& owner, const std::string& help) {
  value(app, "--owner", "USER", owner, any_text, help);
}

void add_mqtt_sessions(CommandTree& tree, CLI::App& family) {
  const auto [app, list] = tree.add<ListMqttSessions>(
      family, "sessions", "List the sessions, in the order of their client ids",
      "weir mqtt sessions --prefix truck- --connected\n"
      "  weir mqtt sessions --away-for 30d --json\n"
      "  weir mqtt sessions --count 100");
  SessionSelection& selection = list.selection;
  value(app, "--prefix", "PREFIX", selection.prefix, any_text,
        "Only the client ids that start with this");
  add_owner_flag(app, selection.owner, "Only this user's");
  CLI::Option* connected =
      app.add_flag("--connected", selection.connected, "Only those whose clients are connected");
  app.add_flag("--away", selection.away, "Only those whose clients are away")->excludes(connected);
  value(app, "--away-for", "DURATION", selection.away_for, parse_positive_duration,
        "Only those whose clients have been away for at least this long")
      ->excludes(connected);
  value(app, "--count", "N", list.count, count<std::uint64_t, 1>,
        "Stop after this many sessions, and print a cursor");
  value(app, "--from", "CURSOR", list.from, session_cursor, "Go on where a listing has stopped");
}

template <class T>
void add_for_mqtt_session(CommandTree& tree, CLI::App& family, const std::string& name,
                          const std::string& help, const std::string& examples) {
  const auto added = tree.add<T>(family, name, help, examples);
  value(added.app, "CLIENT", "", added.command.client, any_text, "The client id")->required();
  add_owner_flag(added.app, added.command.owner, "Its user, if several users have this client id");
}

void add_mqtt_delete(CommandTree& tree, CLI::App& family) {
  const auto [app, erase] = tree.add<DeleteMqttSessions>(
      family, "delete", "End sessions, with their connections, subscriptions and backlogs",
      "weir mqtt delete truck-7 truck-9\n  weir mqtt delete --away-for 90d --prefix truck-",
      [](const DeleteMqttSessions& command) {
        if (command.clients.empty() && !command.selection.away_for) {
          throw CLI::RequiredError("CLIENT or --away-for");
        }
      });
  CLI::Option* clients =
      values(app, "CLIENT", "", erase.clients, any_text, "A client id")->allow_extra_args();
  CLI::Option* away_for =
      value(app, "--away-for", "DURATION", erase.selection.away_for, parse_positive_duration,
            "All those whose clients have been away for at least this long")
          ->excludes(clients);
  value(app, "--prefix", "PREFIX", erase.selection.prefix, any_text,
        "Only the client ids that start with this")
      ->needs(away_for);
  add_owner_flag(app, erase.selection.owner,
                 "Only this user's; needed if several users have a CLIENT");
}

void add_mqtt_retained(CommandTree& tree, CLI::App& family) {
  const auto [app, list] = tree.add<ListRetained>(
      family, "retained", "Print or delete retained messages",
      "weir mqtt retained 'trucks/+/status'\n  weir mqtt retained 'trucks/7/#' --delete",
      [](const ListRetained& command) {
        if (command.erase && !command.filter) throw CLI::RequiredError("with --delete, FILTER");
      });
  value(app, "FILTER", "", list.filter, any_text, "+ is one level, a final # any number")
      ->default_str("#");
  app.add_flag("--delete", list.erase, "Delete the messages that FILTER matches");
}

void add_mqtt_update(CommandTree& tree, CLI::App& family) {
  const auto [app, change] = tree.add<UpdateMqtt>(
      family, "update", "Change the limits that are given; with none, show the limits and counts",
      "weir mqtt update --max-backlog 100000 --session-expiry 90d\n"
      "  weir mqtt update --max-backlog none\n  weir mqtt update");
  value(app, "--max-backlog", "N|none", change.update.max_backlog, or_none(count<std::uint64_t>),
        "Drop the messages for a backlog that holds this many");
  value(app, "--session-expiry", "DURATION|none", change.update.session_expiry,
        or_none(parse_positive_duration),
        "End a session of MQTT 3.1 or 3.1.1 whose client is away for this long");
}

}  // namespace

void add_mqtt_commands(CommandTree& tree) {
  CLI::App& family =
      tree.family("mqtt", "Inspect, end or limit MQTT's sessions and retained messages",
                  "weir mqtt sessions --connected\n  weir mqtt session truck-7");
  add_mqtt_sessions(tree, family);
  add_for_mqtt_session<DescribeMqttSession>(tree, family, "session",
                                            "Show a session, with its subscriptions",
                                            "weir mqtt session truck-7");
  add_for_mqtt_session<DisconnectMqttSession>(
      tree, family, "disconnect", "Close a client's connection, which publishes its will",
      "weir mqtt disconnect truck-7\n  weir mqtt disconnect truck-7 --owner fleet");
  add_mqtt_delete(tree, family);
  add_mqtt_retained(tree, family);
  add_mqtt_update(tree, family);
}

}  // namespace weir::cli
