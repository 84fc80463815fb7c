#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/client/tools/places.h"
#include "core/client/tools/reports.h"

namespace weir::tools {

/// A message of a saga. Each follows its cause.
struct SagaStep {
  std::string id;
  /// How many causes lie before it.
  std::size_t depth = 0;
  StoredMessage stored;
};

/// All that has followed from a message's first cause, in the five logs and the `further` streams,
/// but no more than `most` steps.
Result<std::vector<SagaStep>> trace_saga(const std::string& id,
                                         const std::vector<std::string>& further, Client& client,
                                         const Warn& warn, std::size_t most = kAllMessages,
                                         const Wanted& wanted = nullptr);

}  // namespace weir::tools
