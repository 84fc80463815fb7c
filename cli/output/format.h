#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/commands/applications/commands.h"
#include "cli/traffic/traffic.h"
#include "core/client/tools/failures.h"
#include "core/client/tools/names.h"
#include "core/client/tools/reports.h"
#include "core/client/tools/saga.h"
#include "core/node/backup/restore.h"
#include "core/node/disk/salvage.h"
#include "core/node/disk/verify.h"
#include "weir/client.h"
#include "weir/cluster.h"
#include "weir/io.h"
#include "weir/message.h"
#include "weir/state.h"
#include "weir/users.h"

namespace weir::cli {

using tools::ConsumerReport;
using tools::FailureReport;
using tools::kMqttCounts;
using tools::kQueueCounts;
using tools::QueueReport;
using tools::SagaStep;
using tools::StreamReport;
using tools::to_string;

/// Renders each kind of result as whole lines.
class Format : public Interface {
 public:
  [[nodiscard]] virtual std::string status(const ClusterStatus& status) const = 0;
  [[nodiscard]] virtual std::string stream(const StreamReport& stream) const = 0;
  [[nodiscard]] virtual std::string streams(const std::vector<StreamInfo>& streams) const = 0;
  [[nodiscard]] virtual std::string queue(const QueueReport& queue) const = 0;
  [[nodiscard]] virtual std::string queues(const std::vector<QueueReport>& queues) const = 0;
  [[nodiscard]] virtual std::string consumer(const ConsumerReport& consumer) const = 0;
  [[nodiscard]] virtual std::string consumers(
      const std::vector<ConsumerReport>& consumers) const = 0;
  [[nodiscard]] virtual std::string updated(const std::string& name,
                                            const Spread& spread) const = 0;
  [[nodiscard]] virtual std::string trimmed(const std::string& name, std::uint32_t partition,
                                            Offset earliest) const = 0;
  [[nodiscard]] virtual std::string purged(const std::string& name, std::uint64_t count) const = 0;
  [[nodiscard]] virtual std::string deleted(const std::string& name) const = 0;
  /// Every copy has been stored. `line` is the message's line of input, if it has one.
  [[nodiscard]] virtual std::string acknowledged(const Acknowledgement& acknowledgement,
                                                 std::optional<std::uint64_t> line) const = 0;
  [[nodiscard]] virtual std::string message(const StoredMessage& stored) const = 0;
  [[nodiscard]] virtual std::string delivery(const Delivery& delivery) const = 0;
  [[nodiscard]] virtual std::string parked(const Delivery& letter) const = 0;
  [[nodiscard]] virtual std::string redriven(const std::string& name,
                                             std::uint64_t count) const = 0;
  /// One page of a listing, which may be its `first`.
  [[nodiscard]] virtual std::string timers(const std::vector<PendingTimer>& timers,
                                           bool first) const = 0;
  [[nodiscard]] virtual std::string timer_changed(const std::string& id, std::string_view outcome,
                                                  std::optional<WallTime> due) const = 0;
  /// A handler's reply, which is empty if its type declares none.
  [[nodiscard]] virtual std::string reply(const std::string& json) const = 0;
  [[nodiscard]] virtual std::string failures(const std::vector<FailureReport>& reports) const = 0;
  /// `retry` is the place of the message that asks for it.
  [[nodiscard]] virtual std::string retried(const std::string& failure, const std::string& retry,
                                            bool replayed) const = 0;
  [[nodiscard]] virtual std::string saga(const std::vector<SagaStep>& steps) const = 0;
  /// A message that a subscription received, which has no offset or time.
  [[nodiscard]] virtual std::string live_message(const Message& message) const = 0;
  /// Where a partition is after a handoff or its abort.
  [[nodiscard]] virtual std::string placement(const std::string& stream,
                                              const PartitionInfo& partition) const = 0;
  [[nodiscard]] virtual std::string state(const StateInfo& state) const = 0;
  [[nodiscard]] virtual std::string states(const std::vector<StateInfo>& states) const = 0;
  /// One key of a state.
  [[nodiscard]] virtual std::string key(const std::string& bytes) const = 0;
  [[nodiscard]] virtual std::string receipt(const Receipt& receipt) const = 0;
  /// One page of a listing, which may be its `first`.
  [[nodiscard]] virtual std::string mqtt_sessions(const std::vector<MqttSession>& sessions,
                                                  bool first) const = 0;
  /// Ends a listing that has stopped early, with the value for `--from`.
  [[nodiscard]] virtual std::string cursor(const std::string& from) const = 0;
  [[nodiscard]] virtual std::string mqtt_session(const MqttSession& session) const = 0;
  [[nodiscard]] virtual std::string mqtt_session_changed(const MqttSessionName& name,
                                                         std::string_view outcome) const = 0;
  [[nodiscard]] virtual std::string retained(const RetainedMessage& kept) const = 0;
  [[nodiscard]] virtual std::string retained_deleted(const std::string& topic) const = 0;
  [[nodiscard]] virtual std::string mqtt_store(const MqttLimits& limits,
                                               const MqttCounts& counts) const = 0;
  [[nodiscard]] virtual std::string node_changed(NodeId node, std::string_view outcome) const = 0;
  [[nodiscard]] virtual std::string users(const std::vector<UserInfo>& users) const = 0;
  [[nodiscard]] virtual std::string generated_password(const User& user,
                                                       const std::string& password) const = 0;
  [[nodiscard]] virtual std::string throughput(const traffic::Shape& shape,
                                               const traffic::Sample& sample) const = 0;
  [[nodiscard]] virtual std::string salvaged(const node::Salvage& salvage) const = 0;
  [[nodiscard]] virtual std::string verdict(const node::Verdict& verdict) const = 0;
  [[nodiscard]] virtual std::string backed_up(const backup::Summary& summary) const = 0;
  /// `written` is false if the sources were only checked.
  [[nodiscard]] virtual std::string restored(const backup::Restoration& restoration,
                                             bool written) const = 0;
};

/// The payload if it is text, and otherwise its size.
std::string readable_payload(const Message& message);

const Format& text_format();
const Format& json_format();

}  // namespace weir::cli
