#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/broker/verify.h"
#include "weir/cluster.h"
#include "weir/io.h"
#include "weir/message.h"
#include "weir/state.h"
#include "weir/users.h"

namespace weir::cli {

/// Renders each kind of result as whole lines.
class Format : public Interface {
 public:
  [[nodiscard]] virtual std::string status(const ClusterStatus& status) const = 0;
  [[nodiscard]] virtual std::string stream(const StreamInfo& stream) const = 0;
  [[nodiscard]] virtual std::string streams(const std::vector<StreamInfo>& streams) const = 0;
  [[nodiscard]] virtual std::string deleted(const std::string& name) const = 0;
  /// Every copy has been stored. `line` is the message's line of input, if it has one.
  [[nodiscard]] virtual std::string acknowledged(const Acknowledgement& acknowledgement,
                                                 std::optional<std::uint64_t> line) const = 0;
  [[nodiscard]] virtual std::string message(const StoredMessage& stored) const = 0;
  /// Where a partition is after a handoff or its abort.
  [[nodiscard]] virtual std::string placement(const std::string& stream,
                                              const PartitionInfo& partition) const = 0;
  [[nodiscard]] virtual std::string state(const StateInfo& state) const = 0;
  [[nodiscard]] virtual std::string states(const std::vector<StateInfo>& states) const = 0;
  [[nodiscard]] virtual std::string receipt(const Receipt& receipt) const = 0;
  [[nodiscard]] virtual std::string node_changed(NodeId node, std::string_view outcome) const = 0;
  [[nodiscard]] virtual std::string users(const std::vector<UserInfo>& users) const = 0;
  [[nodiscard]] virtual std::string verdict(const broker::Verdict& verdict) const = 0;
};

const Format& text_format();
const Format& json_format();

std::string_view to_string(HandoffPhase phase);
std::string_view to_string(NodeState state);
std::string_view to_string(Right right);

}  // namespace weir::cli
