#pragma once

// What the commands and the HTTP API show of streams, queues and consumers.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/client.h"

namespace weir::tools {

/// Tells the user of something that does not end the work.
using Warn = std::function<void(const std::string&)>;

struct StreamReport {
  StreamInfo info;
  /// The offsets of the stream's first partitions, as many as could be asked.
  std::vector<OffsetRange> ranges{};
};

struct QueueReport {
  QueueInfo info;
  /// Absent if the queue could not be asked.
  std::optional<QueueCounts> counts{};
};

struct ConsumerReport {
  std::string stream;
  std::string name;
  /// Never empty.
  std::vector<ConsumerInfo> partitions;

  [[nodiscard]] std::uint64_t lag() const {
    std::uint64_t sum = 0;
    for (const ConsumerInfo& partition : partitions) sum += partition.lag;
    return sum;
  }
};

/// Each count with its name, in the order in which they are shown.
inline constexpr std::array<std::pair<std::string_view, std::uint64_t QueueCounts::*>, 8>
    kQueueCounts{{{"ready", &QueueCounts::ready},
                  {"leased", &QueueCounts::leased},
                  {"delayed", &QueueCounts::delayed},
                  {"parked", &QueueCounts::parked},
                  {"acknowledged", &QueueCounts::acknowledged},
                  {"dead_lettered", &QueueCounts::dead_lettered},
                  {"dropped", &QueueCounts::dropped},
                  {"purged", &QueueCounts::purged}}};

inline constexpr std::array<std::pair<std::string_view, std::uint64_t MqttCounts::*>, 9>
    kMqttCounts{{{"sessions", &MqttCounts::sessions},
                 {"connected", &MqttCounts::connected},
                 {"backlog", &MqttCounts::backlog},
                 {"retained", &MqttCounts::retained},
                 {"dropped_at_limit", &MqttCounts::dropped_at_limit},
                 {"dropped_qos0", &MqttCounts::dropped_qos0},
                 {"dropped_expired", &MqttCounts::dropped_expired},
                 {"dropped_with_session", &MqttCounts::dropped_with_session},
                 {"sessions_expired", &MqttCounts::sessions_expired}}};

StreamReport with_ranges(const StreamInfo& stream, Client& client, const Warn& warn);
std::vector<QueueReport> with_counts(const std::vector<QueueInfo>& queues, Client& client,
                                     const Warn& warn);

/// Those of one stream, or else of all that the user may read. Sorted by stream and name.
Result<std::vector<ConsumerReport>> consumers_of(const std::optional<std::string>& stream,
                                                 Client& client);
Result<ConsumerReport> find_consumer(const std::string& stream, const std::string& name,
                                     Client& client);

/// The one session with this client id, of `owner` if that is given.
Result<MqttSession> find_session(const std::string& id, const std::optional<std::string>& owner,
                                 Client& client);

}  // namespace weir::tools
