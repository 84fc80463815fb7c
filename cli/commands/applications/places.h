#pragma once

// Finds stored messages by their places, as `weir::place_of` writes them.

#include <functional>
#include <optional>
#include <string>

#include "weir/client.h"

namespace weir::cli {

struct Placed {
  std::string stream;
  StoredMessage stored;

  [[nodiscard]] std::string id() const { return place_of(stream, stored); }
};

Result<Placed> message_at(Client& client, const std::string& stream, std::uint32_t partition,
                          Offset offset);
/// Nothing if the text is not the place of a message in any stream. A log's `$` may be left out.
Result<std::optional<Placed>> message_at(Client& client, const std::string& place);

/// Visits what a stream holds now, from this time on, one partition after another. A stream that
/// does not exist holds nothing.
Result<void> for_each_message(Client& client, const std::string& stream, WallTime since,
                              const std::function<void(StoredMessage&)>& visit);

}  // namespace weir::cli
