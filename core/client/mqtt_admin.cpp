// The blocking API of an administrator of MQTT's sessions and retained messages.
//
// A namespace gets its session store with its first MQTT client. Until then every call answers as
// an empty store would.

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/client/bridge.h"
#include "core/routing/topics.h"
#include "core/wire/session_store.h"

namespace weir {
namespace {

template <class T>
Result<T> empty_without_store(Result<T> result) {
  if (!result && result.error().code == ErrorCode::not_found) return T{};
  return result;
}

template <class Answer>
Result<Answer> ask_session_store(client::Bridge& bridge, const wire::SessionStoreQuery& query) {
  return empty_without_store(
      bridge.call<Answer>([request = wire::Query{Route{}, encode(query)},
                           timeout = bridge.options().timeout](client::Session& s, auto done) {
        s.operations().long_poll<Answer>(client::session_store_place(), request, Duration(),
                                         timeout, std::move(done));
      }));
}

/// Takes one step for each of `subjects`, and gives those that the session store had.
template <class Subject>
Result<std::vector<Subject>> order_session_store(client::Bridge& bridge,
                                                 const std::vector<Subject>& subjects,
                                                 auto step_for) {
  std::vector<Subject> found;
  if (subjects.empty()) return found;
  std::vector<wire::SessionStoreStep> steps;
  std::ranges::transform(subjects, std::back_inserter(steps), step_for);
  const Result<client::Consumers::Statuses> statuses =
      empty_without_store(bridge.call(&client::Consumers::order_sessions, std::move(steps)));
  if (!statuses) return fail(statuses.error());
  for (std::size_t i = 0; i < statuses->size(); ++i) {
    if ((*statuses)[i] == wire::SessionStoreStatus::done) found.push_back(subjects[i]);
  }
  return found;
}

Result<void> check_page_limit(std::uint32_t limit, std::string_view of_what) {
  if (limit >= 1 && limit <= wire::kMaxSessionStorePage) return {};
  return fail(ErrorCode::invalid_argument,
              fmt::format("a page has from 1 to {} {}", wire::kMaxSessionStorePage, of_what));
}

MqttSession mqtt_session_of(const wire::SessionReport& report) {
  MqttSession session{.name = {report.client, report.user},
                      .away_for = report.away_for,
                      .expires_in = report.expires_in,
                      .backlog = report.backlog,
                      .dropped = report.dropped,
                      .subscription_count = report.subscriptions,
                      .will_topic = report.will_topic};
  if (report.node != NodeId()) session.node = report.node;
  for (const auto& [filter, terms] : report.filters) {
    session.subscriptions.push_back(
        {filter, static_cast<std::uint8_t>(terms.qos), terms.no_local, terms.retain_as_published,
         terms.identifier != 0 ? std::optional(terms.identifier) : std::nullopt});
  }
  return session;
}

Result<MqttSessionPage> list_mqtt_sessions(client::Bridge& bridge,
                                           const wire::ListSessions& request) {
  return ask_session_store<wire::SessionPage>(bridge, request)
      .map([](const wire::SessionPage& listed) {
        MqttSessionPage page{{}, listed.next};
        std::ranges::transform(listed.sessions, std::back_inserter(page.sessions), mqtt_session_of);
        return page;
      });
}

}  // namespace

Result<MqttSessionPage> Client::mqtt_sessions(const MqttSessionRange& range) {
  return check_page_limit(range.limit, "sessions").and_then([&] {
    return list_mqtt_sessions(core_->bridge(),
                              {.prefix = range.prefix, .from = range.from, .count = range.limit});
  });
}

Result<std::vector<MqttSession>> Client::find_mqtt_sessions(const std::string& client_id) {
  std::vector<MqttSession> all;
  for (std::optional<std::string> from = ""; from;) {
    Result<MqttSessionPage> page =
        list_mqtt_sessions(core_->bridge(), {.prefix = client_id, .exact = true, .from = *from});
    if (!page) return fail(page.error());
    std::ranges::move(page->sessions, std::back_inserter(all));
    from = page->next;
  }
  if (!all.empty()) return all;
  return fail(ErrorCode::not_found, fmt::format("the client '{}' has no MQTT session", client_id));
}

Result<void> Client::disconnect_mqtt_session(const MqttSessionName& session) {
  const auto found =
      order_session_store(core_->bridge(), std::vector{session}, [](const MqttSessionName& name) {
        return wire::Expel{.client = name.client, .user = name.user};
      });
  if (!found) return fail(found.error());
  if (!found->empty()) return {};
  return fail(ErrorCode::not_found,
              fmt::format("the client '{}' of the user '{}' has no MQTT session", session.client,
                          session.user));
}

Result<std::vector<MqttSessionName>> Client::delete_mqtt_sessions(
    const std::vector<MqttSessionName>& sessions, std::optional<Duration> away_for) {
  return order_session_store(core_->bridge(), sessions, [away_for](const MqttSessionName& name) {
    return wire::Expel{name.client, name.user, /*erase=*/true, away_for};
  });
}

Result<RetainedPage> Client::retained_messages(const RetainedRange& range) {
  client::Bridge& bridge = core_->bridge();
  const Result<wire::RetainedPage> listed =
      check_page_limit(range.limit, "messages")
          .and_then([&] { return routing::check_filter(range.filter); })
          .and_then([&] {
            return ask_session_store<wire::RetainedPage>(
                bridge, wire::ListRetained{range.filter, range.from, range.limit});
          });
  if (!listed) return fail(listed.error());
  const WallTime now = bridge.environment().clock.wall();
  RetainedPage page{{}, listed->next};
  for (const Bytes& encoded : listed->records) {
    const auto record = decode<wire::SessionStoreRecord>(encoded);
    // A message and its view have the same encoding.
    std::optional<Message> message =
        record ? decode<Message>(encode(record->message)) : std::nullopt;
    if (!message) return fail(client::undecodable_answer());
    if (record->expires && *record->expires <= now) continue;
    page.messages.push_back(
        {std::move(*message), static_cast<std::uint8_t>(record->qos), record->expires});
  }
  return page;
}

Result<std::vector<std::string>> Client::delete_retained(const std::vector<std::string>& topics) {
  for (const std::string& topic : topics) {
    if (const Result<void> valid = routing::check_topic(topic); !valid) return fail(valid.error());
  }
  return order_session_store(core_->bridge(), topics,
                             [](const std::string& topic) { return wire::DropRetained{topic}; });
}

Result<MqttCounts> Client::mqtt_counts() {
  // GCC 12 wrongly warns that a temporary of this variant is destroyed uninitialized.
  static const wire::SessionStoreQuery query = wire::GetSessionCounts{};
  return ask_session_store<wire::SessionCounts>(core_->bridge(), query)
      .map([](const wire::SessionCounts& counts) {
        return MqttCounts{.sessions = counts.sessions,
                          .connected = counts.connected,
                          .backlog = counts.backlog,
                          .retained = counts.retained,
                          .dropped_at_limit = counts.dropped_at_limit,
                          .dropped_qos0 = counts.dropped_qos0,
                          .dropped_expired = counts.dropped_expired,
                          .dropped_with_session = counts.dropped_with_session,
                          .sessions_expired = counts.sessions_expired};
      });
}

Result<MqttLimits> Client::mqtt_limits() {
  const client::Place place = client::session_store_place();
  return empty_without_store(core_->bridge()
                                 .call(&client::Admin::look_up, place.kind, place.name)
                                 .map([](const wire::DestinationMap& store) {
                                   // What the rules of revision 0 hold has no effect.
                                   if (store.rules.revision == 0) return MqttLimits{};
                                   return MqttLimits{store.rules.max_messages,
                                                     store.rules.retention};
                                 }));
}

Result<Spread> Client::update_mqtt(const MqttUpdate& update) {
  return core_->bridge()
      .call(&client::Admin::change,
            wire::UpdateSessionStore{{}, update.max_backlog, update.session_expiry})
      .map([](const client::Admin::Change& made) { return made.spread; });
}

}  // namespace weir
