#pragma once

#include <deque>
#include <optional>
#include <string>

#include "core/machines/session_store/rows.h"
#include "core/storage/table/table.h"

namespace weir::session_store {

/// Rows of the table in the order of a time, each of which names another row by its key.
class Timers {
 public:
  /// No timer's key is below `from`. Nothing if there is no timer.
  Timers(Part part, std::optional<std::string>& from, table::Table& table)
      : part_(part), from_(from), table_(table) {}

  void set(PartitionTime time, std::string_view row);
  void cancel(PartitionTime time, std::string_view row) { table_.erase(key(time, row)); }
  /// No timer is earlier.
  [[nodiscard]] std::optional<PartitionTime> earliest() const;
  /// Has the table list the first few timers, for `take`.
  void fetch() const;
  /// Removes those of them that are at most `time`, and appends the keys that they name.
  void take(PartitionTime time, std::deque<std::string>& rows);

 private:
  [[nodiscard]] std::string key(PartitionTime time, std::string_view row) const;

  Part part_;
  std::optional<std::string>& from_;
  table::Table& table_;
};

}  // namespace weir::session_store
