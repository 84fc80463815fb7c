#include "core/frontends/mqtt/refusals.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace weir::mqtt {
namespace {

constexpr std::array<std::pair<Reason, std::string_view>, 18> kReasonNames{{
    {Reason::unspecified_error, "unspecified_error"},
    {Reason::malformed_packet, "malformed_packet"},
    {Reason::protocol_error, "protocol_error"},
    {Reason::unsupported_protocol_version, "unsupported_protocol_version"},
    {Reason::client_identifier_not_valid, "client_identifier_not_valid"},
    {Reason::bad_user_name_or_password, "bad_user_name_or_password"},
    {Reason::not_authorized, "not_authorized"},
    {Reason::server_unavailable, "server_unavailable"},
    {Reason::server_busy, "server_busy"},
    {Reason::bad_authentication_method, "bad_authentication_method"},
    {Reason::keep_alive_timeout, "keep_alive_timeout"},
    {Reason::session_taken_over, "session_taken_over"},
    {Reason::topic_filter_invalid, "topic_filter_invalid"},
    {Reason::topic_name_invalid, "topic_name_invalid"},
    {Reason::topic_alias_invalid, "topic_alias_invalid"},
    {Reason::packet_too_large, "packet_too_large"},
    {Reason::quota_exceeded, "quota_exceeded"},
    {Reason::administrative_action, "administrative_action"},
}};

}  // namespace

void Refusals::note(std::string_view what, std::string_view client, const Refusal& refusal) {
  constexpr int kLinesASecond = 5;
  const auto* named =
      std::ranges::find(kReasonNames, refusal.reason, &std::pair<Reason, std::string_view>::first);
  // That the node is stopping is nothing against the client.
  if (named == kReasonNames.end()) return;
  Count& count = counts_[refusal.reason];
  ++count.all;
  if (const MonotonicTime now = clock_.now(); now - count.since >= std::chrono::seconds(1)) {
    count.since = now;
    count.lines = 0;
  }
  if (count.lines == kLinesASecond) {
    ++count.unlogged;
    return;
  }
  ++count.lines;
  const std::uint64_t others = std::exchange(count.unlogged, 0);
  const bool ordinary = refusal.reason == Reason::session_taken_over ||
                        refusal.reason == Reason::administrative_action;
  tracer_.notice(
      ordinary ? trace::Level::info : trace::Level::warning,
      fmt::format("MQTT {} {} of {} ({}): {}{}", ordinary ? "closed" : "refused", what,
                  client.empty()
                      ? "a client"
                      : fmt::format("the client {:?}", client.substr(0, wire::kMaxNameBytes)),
                  named->second, refusal.why,
                  others == 0 ? "" : fmt::format("; {} more such were not logged", others)));
}

void Refusals::add_to(std::vector<frontends::Reading>& readings) const {
  for (const auto& [reason, name] : kReasonNames) {
    const auto count = counts_.find(reason);
    readings.push_back({"weir_mqtt_refusals_total",
                        "MQTT connections, publishes and filters that were refused or closed.",
                        count == counts_.end() ? 0 : count->second.all,
                        {{"reason", std::string(name)}}});
  }
}

}  // namespace weir::mqtt
