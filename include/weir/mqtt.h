#pragma once

/// \file
/// What an administrator sees of a namespace's MQTT sessions and retained messages.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/message.h"
#include "weir/types.h"

namespace weir {

/// Names a session. Each user has client ids of their own.
struct MqttSessionName {
  std::string client;
  /// Empty for a session that began while the cluster had no users.
  std::string user{};

  friend bool operator==(const MqttSessionName&, const MqttSessionName&) = default;
};

/// One of a session's subscriptions, with the options that MQTT defines.
struct MqttSubscription {
  std::string filter;
  std::uint8_t qos = 0;
  bool no_local = false;
  bool retain_as_published = false;
  std::optional<std::uint32_t> identifier{};
};

/// A session, whose client is connected or away.
struct MqttSession {
  MqttSessionName name;
  /// The node that has the client's connection. Absent while the client is away.
  std::optional<NodeId> node{};
  /// Zero while the client is connected.
  Duration away_for{};
  /// Absent while the client is connected, and if the session never expires.
  std::optional<Duration> expires_in{};
  /// The messages that wait for the client or are in flight to it.
  std::uint64_t backlog = 0;
  /// The messages that the session has missed because of `MqttLimits::max_backlog`.
  std::uint64_t dropped = 0;
  std::uint32_t subscription_count = 0;
  std::optional<std::string> will_topic{};
  /// Only `Client::find_mqtt_sessions` fills this in.
  std::vector<MqttSubscription> subscriptions{};
};

/// Which sessions `Client::mqtt_sessions` lists.
struct MqttSessionRange {
  /// Only those whose client id starts with this.
  std::string prefix{};
  /// Empty, or the `next` of the page before.
  std::string from{};
  /// The most sessions in the page, from 1 to 1,000.
  std::uint32_t limit = 1000;
};

/// Some of a namespace's sessions.
struct MqttSessionPage {
  /// In the order of their client ids, and then of their users. There may be few, or none, though
  /// more follow.
  std::vector<MqttSession> sessions;
  /// Opaque bytes that say where the next page begins. Absent after the last page.
  std::optional<std::string> next;
};

/// The message that a topic keeps for new subscribers.
struct RetainedMessage {
  Message message;
  std::uint8_t qos = 0;
  /// Absent if the message never expires.
  std::optional<WallTime> expires{};
};

/// Which messages `Client::retained_messages` lists.
struct RetainedRange {
  /// As in a subscription, a leading wildcard matches no topic that starts with `$`.
  std::string filter = "#";
  /// Empty, or the `next` of the page before.
  std::string from{};
  /// The most messages in the page, from 1 to 1,000.
  std::uint32_t limit = 1000;
};

/// Some of a namespace's retained messages.
struct RetainedPage {
  /// In the order of their topics. There may be few, or none, though more follow.
  std::vector<RetainedMessage> messages;
  /// Opaque bytes that say where the next page begins. Absent after the last page.
  std::optional<std::string> next;
};

/// The limits on a namespace's sessions. Zero, the default of each, means none.
struct MqttLimits {
  /// The most messages in one backlog. Later ones are dropped, counted and logged.
  std::uint64_t max_backlog = 0;
  /// Ends a session of MQTT 3.1 or 3.1.1 whose client has been away for this long. A client of 5.0
  /// names its own expiry.
  Duration session_expiry{};
};

/// A change to `MqttLimits`. What is absent stays as it is.
struct MqttUpdate {
  std::optional<std::uint64_t> max_backlog{};
  /// From 100 ms to 100 years, or zero.
  std::optional<Duration> session_expiry{};
};

/// What a namespace's session store holds, and what it has ever dropped.
struct MqttCounts {
  std::uint64_t sessions = 0;
  /// The sessions whose clients are connected.
  std::uint64_t connected = 0;
  /// Messages in the backlogs of sessions and of shared subscriptions.
  std::uint64_t backlog = 0;
  std::uint64_t retained = 0;
  /// Messages dropped because of `MqttLimits::max_backlog`.
  std::uint64_t dropped_at_limit = 0;
  /// Messages of QoS 0 dropped behind a long backlog.
  std::uint64_t dropped_qos0 = 0;
  /// Messages that expired before they were sent.
  std::uint64_t dropped_expired = 0;
  /// Messages in the backlog of a session or a shared subscription when that ended.
  std::uint64_t dropped_with_session = 0;
  /// Sessions that `MqttLimits::session_expiry` has ended.
  std::uint64_t sessions_expired = 0;
};

}  // namespace weir
