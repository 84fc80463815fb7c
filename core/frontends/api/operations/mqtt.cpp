// MQTT's sessions and retained messages.

#include "core/base/times.h"
#include "core/frontends/api/routes.h"

namespace weir::api {
namespace {

std::uint32_t page_size(const Fields& fields) {
  return fields.number<std::uint32_t>("count", 1, wire::kMaxSessionStorePage).value_or(100);
}

Json show_session_store(const Errand& errand) {
  return tools::session_store_json(must(errand.client.mqtt_limits()),
                                   must(errand.client.mqtt_counts()));
}

Json update_session_store(const Errand& errand) {
  const MqttUpdate update{
      errand.fields.limit("max_backlog",
                          [](const std::string& text) {
                            return parse_count(text, 0, std::numeric_limits<std::uint64_t>::max());
                          }),
      errand.fields.limit("session_expiry", parse_positive_duration)};
  return tools::updated_json(std::string(wire::kSessionStoreName),
                             must(errand.client.update_mqtt(update)));
}

Json list_sessions(const Errand& errand) {
  const Fields& fields = errand.fields;
  const MqttSessionPage page = must(errand.client.mqtt_sessions(
      {fields.text("prefix").value_or(""), page_start(fields), page_size(fields)}));
  return {{"sessions", tools::array_of(page.sessions, tools::session_json)},
          {"next", next_page(page.next)}};
}

MqttSession named_session(const Errand& errand) {
  return must(tools::find_session(errand.fields.required("client"), errand.fields.text("owner"),
                                  errand.client));
}

Json show_session(const Errand& errand) {
  return tools::session_detail_json(named_session(errand));
}

Json disconnect_session(const Errand& errand) {
  const MqttSession session = named_session(errand);
  if (session.node) must(errand.client.disconnect_mqtt_session(session.name));
  return tools::session_change_json(session.name, session.node ? "disconnected" : "already away");
}

Json delete_session(const Errand& errand) {
  const MqttSession session = named_session(errand);
  must(errand.client.delete_mqtt_sessions({session.name}));
  return tools::session_change_json(session.name, "deleted");
}

Json list_retained(const Errand& errand) {
  const Fields& fields = errand.fields;
  const RetainedPage page = must(errand.client.retained_messages(
      {fields.text("filter").value_or("#"), page_start(fields), page_size(fields)}));
  return {{"messages", tools::array_of(page.messages, tools::retained_json)},
          {"next", next_page(page.next)}};
}

Json delete_retained(const Errand& errand) {
  const std::string topic = errand.fields.required("topic");
  const bool deleted = !must(errand.client.delete_retained({topic})).empty();
  return {{"topic", topic}, {"deleted", deleted}};
}

}  // namespace

Routes mqtt_routes() {
  constexpr std::string_view kSession = "/v1/mqtt/sessions/{client}";
  return {
      {"GET", "/v1/mqtt", "getMqtt", "Show the limits and counts of MQTT's sessions", "", "Mqtt",
       errand<show_session_store>},
      {"PATCH", "/v1/mqtt", "updateMqtt", "Change the limits on MQTT's sessions",
       "max_backlog session_expiry", "Updated", errand<update_session_store>},
      {"GET", "/v1/mqtt/sessions", "listMqttSessions", "List a page of MQTT's sessions",
       "prefix from:page count:page_count", "MqttSessions", errand<list_sessions>},
      {"GET", kSession, "getMqttSession", "Show a session with its subscriptions", "owner",
       "MqttSession", errand<show_session>},
      {"DELETE", kSession, "deleteMqttSession", "End a session, and drop its backlog", "owner",
       "MqttSessionChange", errand<delete_session>},
      {"POST", "/v1/mqtt/sessions/{client}/disconnect", "disconnectMqttSession",
       "Close a session's connection", "owner", "MqttSessionChange", errand<disconnect_session>},
      {"GET", "/v1/mqtt/retained", "listRetained", "List a page of the retained messages",
       "filter from:page count:page_count", "RetainedMessages", errand<list_retained>},
      {"DELETE", "/v1/mqtt/retained", "deleteRetained", "Remove a topic's retained message",
       "topic!", "RetainedDeleted", errand<delete_retained>}};
}

}  // namespace weir::api
