#pragma once

#include <string>

#include "core/storage/table/table.h"
#include "core/wire/stream.h"

namespace weir::stream {

/// In a partition of `$result`: the first result of each request that has an id. It is a row of the
/// table, which retention does not touch, so a repeat of the request finds it at any later time.
class KeptResults {
 public:
  explicit KeptResults(table::Table& table) : table_(table) {}

  void fetch(const Bytes& run);
  /// Keeps those of the run's results that are the first for their requests.
  void keep(const Bytes& run);
  /// Answers a `wire::GetResult`.
  void find(const std::string& key, const Completion<Bytes>& done);

 private:
  table::Table& table_;
};

}  // namespace weir::stream
