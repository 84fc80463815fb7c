#include <boost/algorithm/hex.hpp>
#include <fmt/format.h>

#include <limits>

#include "cli/commands.h"
#include "core/wire/session_store.h"

namespace weir::cli {
namespace {

bool selects(const SessionSelection& selection, const MqttSession& session) {
  if (selection.owner && *selection.owner != session.name.user) return false;
  if (session.node) return !selection.away && !selection.away_for;
  return !selection.connected && session.away_for >= selection.away_for.value_or(Duration());
}

/// The selected sessions of the next page, which ends before the first that is beyond `most`.
Result<MqttSessionPage> selected_page(Client& client, const SessionSelection& selection,
                                      const std::string& from, std::uint64_t most) {
  for (MqttSessionRange range{selection.prefix, from};;) {
    Result<MqttSessionPage> page = client.mqtt_sessions(range);
    if (!page) return page;
    std::uint32_t fitting = 0;
    for (std::uint64_t selected = 0; fitting < page->sessions.size(); ++fitting) {
      if (selects(selection, page->sessions[fitting]) && ++selected > most) break;
    }
    if (fitting == page->sessions.size()) {
      std::erase_if(page->sessions, [&](const auto& each) { return !selects(selection, each); });
      return page;
    }
    // Only the session store can make a cursor, so it is asked for a shorter page.
    range.limit = fitting;
  }
}

Result<MqttSession> find_session(Client& client, const NamedMqttSession& named) {
  // The message names a client id, which may have come from a listing.
  return tools::find_session(named.client, named.owner, client).map_error([](const Error& why) {
    return Error{why.code, server::without_controls(why.message)};
  });
}

/// Prints those that it has deleted, and gives their number.
Result<std::size_t> delete_sessions(const std::vector<MqttSessionName>& names,
                                    const Context& context,
                                    std::optional<Duration> away_for = std::nullopt) {
  const auto deleted = context.client.delete_mqtt_sessions(names, away_for);
  if (!deleted) return fail(deleted.error());
  for (const MqttSessionName& name : *deleted) {
    print(context.format.mqtt_session_changed(name, "deleted"));
  }
  return flush_output().map([&] { return deleted->size(); });
}

Result<void> delete_selected_sessions(const SessionSelection& selection, const Context& context) {
  std::uint64_t total = 0;
  for (std::optional<std::string> from = ""; from;) {
    const Result<MqttSessionPage> page =
        selected_page(context.client, selection, *from, wire::kMaxSessionStorePage);
    if (!page) return fail(page.error());
    std::vector<MqttSessionName> names;
    for (const MqttSession& session : page->sessions) names.push_back(session.name);
    const Result<std::size_t> deleted = delete_sessions(names, context, selection.away_for);
    if (!deleted) return fail(deleted.error());
    total += *deleted;
    from = page->next;
  }
  print_notice(fmt::format("deleted {} {}", total, total == 1 ? "session" : "sessions"));
  return {};
}

Result<void> delete_retained_page(const RetainedPage& page, const Context& context) {
  std::vector<std::string> topics;
  for (const RetainedMessage& retained : page.messages) topics.push_back(retained.message.topic);
  return context.client.delete_retained(topics).map([&](const std::vector<std::string>& deleted) {
    for (const std::string& topic : deleted) print(context.format.retained_deleted(topic));
  });
}

}  // namespace

Result<void> run(const ListMqttSessions& command, const Context& context) {
  std::uint64_t left = command.count.value_or(std::numeric_limits<std::uint64_t>::max());
  std::optional<std::string> from = command.from;
  for (bool first = true; from && left > 0; first = false) {
    const Result<MqttSessionPage> page =
        selected_page(context.client, command.selection, *from, left);
    if (!page) return fail(page.error());
    print(context.format.mqtt_sessions(page->sessions, first));
    if (Result<void> flushed = flush_output(); !flushed) return flushed;
    left -= page->sessions.size();
    from = page->next;
  }
  if (from) print(context.format.cursor(boost::algorithm::hex_lower(*from)));
  return {};
}

Result<void> run(const DescribeMqttSession& command, const Context& context) {
  return find_session(context.client, command).map([&](const MqttSession& session) {
    print(context.format.mqtt_session(session));
  });
}

Result<void> run(const DisconnectMqttSession& command, const Context& context) {
  const Result<MqttSession> session = find_session(context.client, command);
  if (!session) return fail(session.error());
  if (!session->node) {
    print(context.format.mqtt_session_changed(session->name, "already away"));
    return {};
  }
  return context.client.disconnect_mqtt_session(session->name).map([&] {
    print(context.format.mqtt_session_changed(session->name, "disconnected"));
  });
}

Result<void> run(const DeleteMqttSessions& command, const Context& context) {
  if (command.clients.empty()) return delete_selected_sessions(command.selection, context);
  // All are looked up first, so that a mistake in one name deletes nothing.
  std::vector<MqttSessionName> names;
  for (const std::string& client : command.clients) {
    const Result<MqttSession> session =
        find_session(context.client, {client, command.selection.owner});
    if (!session) return fail(session.error());
    names.push_back(session->name);
  }
  return delete_sessions(names, context).map([](std::size_t /*deleted*/) {});
}

Result<void> run(const ListRetained& command, const Context& context) {
  for (std::optional<std::string> from = ""; from;) {
    const Result<RetainedPage> page =
        context.client.retained_messages({command.filter.value_or("#"), *from});
    if (!page) return fail(page.error());
    if (!command.erase) {
      for (const RetainedMessage& each : page->messages) print(context.format.retained(each));
    } else if (Result<void> deleted = delete_retained_page(*page, context); !deleted) {
      return deleted;
    }
    if (Result<void> flushed = flush_output(); !flushed) return flushed;
    from = page->next;
  }
  return {};
}

Result<void> run(const UpdateMqtt& command, const Context& context) {
  if (command.update.max_backlog || command.update.session_expiry) {
    return report_change(std::string(wire::kSessionStoreName),
                         context.client.update_mqtt(command.update), context);
  }
  const Result<MqttLimits> limits = context.client.mqtt_limits();
  if (!limits) return fail(limits.error());
  return context.client.mqtt_counts().map(
      [&](const MqttCounts& counts) { print(context.format.mqtt_store(*limits, counts)); });
}

}  // namespace weir::cli
