#pragma once

// What the MQTT devices of a run sent, were told, and got.

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/checks/history.h"

namespace weir::sim {

/// Every topic of the devices starts so, and no other workload's does.
inline constexpr std::string_view kDeviceTopics = "mqtt/";
/// The topic that the devices' queue is bound to.
inline constexpr std::string_view kDeviceJobs = "mqtt/jobs";
/// The root of the retained topics that have one message under way at a time.
inline constexpr std::string_view kRetainedTopics = "mqtt/kept";

struct MqttPublish {
  /// Its payload up to the colon, which no other has.
  std::string token;
  std::string topic;
  /// Empty for a will or a native publish, which have no order.
  std::string publisher;
  /// 2 for those two.
  unsigned qos = 0;
  bool retain = false;
  /// When it first left, and how often it did.
  Moment sent{};
  std::uint32_t sends = 0;
  /// The broker has promised it to the sessions, and to the devices' stream and queue.
  bool for_sessions = false;
  bool for_storage = false;
  /// When its publisher learned that the sessions have it.
  Moment acknowledged = kNever;
  /// Zero is none.
  Duration expiry{};
  /// It has no payload, and so removes its topic's retained message.
  bool erases = false;
  /// The client whose will it is, once CONNACK has shown its place among that client's connections.
  std::string will_of{};
  /// A place in its client's `connections`: the first that sent it, or the one whose will it is.
  std::size_t connection = 0;
};

struct MqttArrival {
  std::string token;
  std::string topic;
  Duration time{};
  /// The server had answered a packet of this time before it wrote the message.
  Duration not_before{};
  std::optional<Duration> expiry{};
  /// Its flags.
  bool retained = false;
  bool duplicate = false;
  /// A place in a device's `connections`.
  std::size_t connection = 0;
};

/// As its client saw it. What has not happened has the greatest time.
struct MqttConnection {
  Duration began{};
  Duration accepted = Duration::max();
  Duration ended = Duration::max();
};

/// A filter that a session takes on and may drop again.
struct MqttSubscription {
  std::string filter;
  /// The first SUBSCRIBE, and the first SUBACK.
  Moment asked{};
  Moment granted = kNever;
  /// When a marker first came back on the connection of a SUBACK, behind the retained messages.
  std::optional<Duration> settled{};
  /// The last marker that came back before any UNSUBSCRIBE.
  Moment marker_sent{};
  Duration marker_came{};
  /// An UNSUBSCRIBE has been sent, and when a marker came back behind its UNSUBACK.
  bool dropped = false;
  Duration gone = Duration::max();
};

/// A CONNACK for a client whose session may have ended.
struct MqttReturn {
  std::string client;
  Duration time{};
  bool clean = false;
  bool present = false;
  Duration longest_absence{};
  Duration expiry{};
  /// From when the client closed its last connection to when it began this one.
  Duration shortest_absence{};
};

/// One session. It has `filters` throughout, or `subscriptions` that come and go.
struct MqttSubscriber {
  std::string name;
  std::vector<std::string> filters;
  unsigned qos = 0;
  /// When it got its SUBACK.
  Moment subscribed = kNever;
  /// As its application saw them, so without the repeats that QoS 2 lets it know.
  std::vector<MqttArrival> arrivals{};
  /// The flag "session present" of each CONNACK that accepted it.
  std::vector<bool> resumptions{};
  /// After all had been acknowledged, it got a message that went in behind them.
  bool drained = false;
  Duration drained_at{};
  bool v5 = false;
  /// It has left for good, and its session stays.
  bool died = false;
  std::vector<MqttConnection> connections{};
  std::vector<MqttSubscription> subscriptions{};
};

struct MqttRecord {
  /// In the order in which they were made.
  std::deque<MqttPublish> publishes;
  std::deque<MqttSubscriber> subscribers;
  /// The queue was seen empty, after all had been acknowledged.
  bool queue_drained = false;
  /// At the end: all that the stream holds, and by topic the token that is retained.
  std::optional<std::vector<MqttArrival>> stream;
  std::optional<std::map<std::string, std::string>> retained;
  std::vector<MqttReturn> returns{};
  /// Until when the drained devices waited for the backlogs of their groups.
  std::optional<Duration> groups_awaited{};
  Duration faults_ended{};
  /// When a node refused live messages because a link was over its cap. QoS 0 is not sent again.
  std::vector<Duration> link_refusals{};
  /// The widest gap between the errors of any two readings of the nodes' wall clocks.
  Duration clock_spread{};
};

}  // namespace weir::sim
