#pragma once

// Sorts a recording's steps by the message that they concern.

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "reports/recording.h"

namespace weir::reports {

/// One handler's work on a message, with its retries.
struct Visit {
  std::vector<const Step*> tries;
  /// The same handler had been given the message before.
  bool repeats = false;
  /// Null if it never returned.
  const Step* outcome = nullptr;
  std::vector<const Step*> sends{};
  /// Its commands to states, and its changes of timers.
  std::vector<const Step*> orders{};
  /// Of the requests that it made itself: each sending, result and timeout.
  std::vector<const Step*> requests{};
  std::vector<const OutsideStep*> outside{};
  /// The storing of the position after its batch, or the refusal of that.
  const Step* position = nullptr;
};

/// One message's way. It points into the recording.
struct Trail {
  /// Its first delivery, or else its sending.
  const Step* first = nullptr;
  std::vector<Visit> visits{};
  /// If it is a request: each sending, result and timeout at the requester.
  std::vector<const Step*> requester{};

  /// As STREAM:INDEX, with the partition if that is not 0. Empty if it was never delivered.
  [[nodiscard]] std::string place() const;
};

/// In the order in which the messages first show.
std::vector<Trail> trails_in(const Recording& recording);

}  // namespace weir::reports
