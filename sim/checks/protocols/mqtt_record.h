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
};

struct MqttArrival {
  std::string token;
  std::string topic;
  Duration time{};
};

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
};

}  // namespace weir::sim
