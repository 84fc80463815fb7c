#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/cluster.h"
#include "weir/io.h"
#include "weir/message.h"

namespace weir::cli {

/// Renders each kind of result as whole lines.
class Format : public Interface {
 public:
  [[nodiscard]] virtual std::string status(const ClusterStatus& status) const = 0;
  [[nodiscard]] virtual std::string stream(const StreamInfo& stream) const = 0;
  [[nodiscard]] virtual std::string streams(const std::vector<StreamInfo>& streams) const = 0;
  [[nodiscard]] virtual std::string deleted(const std::string& stream) const = 0;
  /// Every copy has been stored. `line` is the message's line of input, if it has one.
  [[nodiscard]] virtual std::string acknowledged(const Acknowledgement& acknowledgement,
                                                 std::optional<std::uint64_t> line) const = 0;
  [[nodiscard]] virtual std::string message(const StoredMessage& stored) const = 0;
  /// Where a partition is after a handoff or its abort.
  [[nodiscard]] virtual std::string placement(const std::string& stream,
                                              const PartitionInfo& partition) const = 0;
};

const Format& text_format();
const Format& json_format();

std::string_view to_string(HandoffPhase phase);

}  // namespace weir::cli
