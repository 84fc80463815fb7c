#pragma once

// Requests whose payload is JSON that a person has written.

#include <cstddef>
#include <optional>
#include <string>

#include "weir/message.h"

namespace weir::tools {

struct JsonRequest {
  std::string type;
  std::string json = "{}";
  bool query = false;
  /// Empty for a type without a routing key.
  std::optional<std::string> key;
  std::optional<std::string> id;
};

/// The request as an application would send it, so that either can repeat the other's. `partitions`
/// are those of `$command`.
Result<Message> message_for(const JsonRequest& request, std::size_t partitions);

/// Says that the five logs are missing, if that is what `not_found` means.
Error without_logs(const Error& why);

}  // namespace weir::tools
