#pragma once

// The JSON of the commands' `--json` and of the HTTP API. What may hold a user's own JSON comes as
// text, on one line, since parsing that and writing it again could round its numbers.

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/client/tools/failures.h"
#include "core/client/tools/reports.h"
#include "core/client/tools/saga.h"

namespace weir::tools {

using Json = nlohmann::ordered_json;

/// In one text that a user gives. Each costs about a hundred bytes while it is read.
inline constexpr std::size_t kMaxJsonValues = 500'000;

std::string text_of(const Json& value);
/// Sets NAME, or NAME_base64 if JSON cannot hold the bytes as they are.
void put_bytes(Json& object, const std::string& name, const std::optional<std::string>& bytes);

template <class T>
Json array_of(const std::vector<T>& values, auto convert) {
  Json array = Json::array();
  for (const T& value : values) array.push_back(convert(value));
  return array;
}

Json node_or_null(std::optional<NodeId> node);
Json status_json(const ClusterStatus& status);
Json placement_json(const std::string& stream, const PartitionInfo& partition);
Json stream_json(const StreamInfo& stream);
Json stream_report_json(const StreamReport& stream);
Json counts_json(const QueueCounts& counts);
Json queue_json(const QueueReport& queue);
Json state_json(const StateInfo& state);
Json consumer_json(const ConsumerReport& consumer);
Json user_json(const UserInfo& info);
Json failure_json(const FailureReport& report);
Json retried_json(const Retried& retried);
/// The copy must have been stored.
Json copy_json(const Copy& copy);
Json updated_json(const std::string& name, const Spread& spread);
Json deleted_json(const std::string& name);
Json trimmed_json(const std::string& name, std::uint32_t partition, Offset earliest);
Json key_json(const std::string& key);
Json timer_change_json(const std::string& id, std::string_view outcome,
                       std::optional<WallTime> due);
Json session_json(const MqttSession& session);
Json session_detail_json(const MqttSession& session);
Json session_change_json(const MqttSessionName& name, std::string_view outcome);
Json retained_json(const RetainedMessage& kept);
Json session_store_json(const MqttLimits& limits, const MqttCounts& counts);

std::string stored_text(const StoredMessage& stored);
/// `more` has further fields.
std::string delivery_text(const Delivery& delivery, const Json& more = Json::object());
/// A message that a subscription received, which has no offset or time.
std::string live_text(const Message& message);
std::string timer_text(const PendingTimer& timer);
std::string step_text(const SagaStep& step);
/// What a handler or a query has answered. Empty means that the type declares no answer.
std::string result_text(const std::string& json);
std::string receipt_text(const Receipt& receipt);

}  // namespace weir::tools
