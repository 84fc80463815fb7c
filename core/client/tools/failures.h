#pragma once

// Lists the failures of handlers, and gives their messages to them again.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/client/tools/places.h"
#include "weir/client.h"
#include "weir/context.h"

namespace weir::tools {

struct FailureReport {
  /// Its place in `$error`.
  std::string id;
  WallTime time;
  HandlerFailure failure;
  bool retried = false;

  /// Whether the handler may have sent something first. Version 0.1 noted neither key nor effects.
  [[nodiscard]] bool has_sent() const {
    return failure.effects != 0 || failure.idempotency_key.empty();
  }
  /// The place of the message that was being handled.
  [[nodiscard]] std::string subject() const {
    return place_of(failure.stream, {{.partition = failure.partition}, failure.index});
  }
};

/// The latest `count`, or all for zero, the oldest first.
Result<std::vector<FailureReport>> list_failures(const std::optional<std::string>& consumer,
                                                 std::uint64_t count, Client& client,
                                                 const Wanted& wanted = nullptr);

Result<FailureReport> find_failure(const std::string& id, Client& client);

struct Retried {
  std::string failure;
  /// The place of the message that asks for it.
  std::string retry;
  bool replayed = false;
};

Result<Retried> retry_failure(const std::string& id, bool repeat_effects, Client& client);

}  // namespace weir::tools
