#pragma once

// Finds stored messages by what people call them: places as `weir::place_of` writes them, offsets
// and times.

#include <functional>
#include <limits>
#include <optional>
#include <string>

#include "weir/client.h"

namespace weir::tools {

struct Placed {
  std::string stream;
  StoredMessage stored;

  [[nodiscard]] std::string id() const { return place_of(stream, stored); }
};

Result<Placed> message_at(Client& client, const std::string& stream, std::uint32_t partition,
                          Offset offset);
/// Nothing if the text is not the place of a message in any stream. A log's `$` may be left out.
Result<std::optional<Placed>> message_at(Client& client, const std::string& place);

inline constexpr std::uint64_t kAllMessages = std::numeric_limits<std::uint64_t>::max();

/// Whether anyone still waits for the result of a long scan. Null means yes.
using Wanted = std::function<bool()>;

/// Visits what a stream holds now, from this time on, but at most the `last` messages of each
/// partition, one partition after another. A stream that does not exist holds nothing.
Result<void> for_each_message(Client& client, const std::string& stream, WallTime since,
                              std::uint64_t last, const Wanted& wanted,
                              const std::function<void(StoredMessage&)>& visit);

/// "start", "end", an offset or a time.
Result<ResetPoint> parse_position(const std::string& text);
/// Where `from` is in a partition that holds this range.
Result<Offset> first_offset(Client& client, const std::string& stream, std::uint32_t partition,
                            const ResetPoint& from, OffsetRange range);

/// Trims one partition or all, and tells of each one's new earliest offset.
Result<void> trim(const std::string& stream, std::optional<std::uint32_t> only,
                  const ResetPoint& before, Client& client,
                  const std::function<void(std::uint32_t, Offset)>& trimmed);

}  // namespace weir::tools
