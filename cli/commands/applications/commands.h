#pragma once

// What `weir request`, `weir errors` and `weir trace` can ask for, and what they show.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/context.h"

namespace weir::cli {

struct SendRequest {
  std::string type;
  std::string json = "{}";
  bool query = false;
  std::optional<std::string> key;
  std::optional<std::string> id;
};

struct ListErrors {
  std::optional<std::string> consumer;
  /// Zero for all.
  std::uint64_t count = 100;
};
struct RetryError {
  std::string id;
  bool repeat_effects = false;
};

struct TraceSaga {
  std::string id;
  std::vector<std::string> streams;
  bool dot = false;
};

struct FailureReport {
  /// Its place in `$error`.
  std::string id;
  WallTime time;
  HandlerFailure failure;
  bool retried = false;

  /// The place of the message that was being handled.
  [[nodiscard]] std::string subject() const {
    return place_of(failure.stream, {{.partition = failure.partition}, failure.index});
  }
};

/// A message of a saga. Each follows its cause.
struct SagaStep {
  std::string id;
  /// How many causes lie before it.
  std::size_t depth = 0;
  StoredMessage stored;
};

}  // namespace weir::cli
