#pragma once

// What `weir mqtt` can be asked for.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/mqtt.h"

namespace weir::cli {

/// The sessions that meet all of these.
struct SessionSelection {
  std::string prefix;
  std::optional<std::string> owner;
  bool connected = false;
  bool away = false;
  /// Away for at least this long.
  std::optional<Duration> away_for;
};

struct ListMqttSessions {
  SessionSelection selection;
  std::optional<std::uint64_t> count;
  std::string from;
};

struct NamedMqttSession {
  std::string client;
  std::optional<std::string> owner;
};
struct DescribeMqttSession : NamedMqttSession {};
struct DisconnectMqttSession : NamedMqttSession {};

struct DeleteMqttSessions {
  /// If there are none, `selection.away_for` is set. Otherwise only `selection.owner` may be.
  std::vector<std::string> clients;
  SessionSelection selection;
};

struct ListRetained {
  std::optional<std::string> filter;
  bool erase = false;
};

struct UpdateMqtt {
  MqttUpdate update;
};

}  // namespace weir::cli
