#pragma once

// A partition's states, as rows of its table.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/archive.h"
#include "core/partition/sections.h"
#include "core/storage/table/table.h"

namespace weir::state {

struct Row {
  /// The state's own key, which is empty with partition scope.
  std::string key;
  std::string state;
  /// The version of the program that encoded the state.
  std::uint32_t version = 0;
  /// Of the state as it came from the table.
  std::uint64_t check = hash(state);

  /// False if the state has changed in memory since.
  [[nodiscard]] bool intact() const { return check == hash(state); }
};

/// About the memory that a row takes. Version 1 limited the sum of these.
inline std::uint64_t bytes_of(std::string_view key, std::string_view state) {
  constexpr std::uint64_t kRowBytes = 96;
  return key.size() + state.size() + kRowBytes;
}

inline std::string table_key(std::string_view key) {
  return partition::key_in(partition::Section::machine, key);
}

/// A value in the table is the state, and then its version.
inline Row row_of(std::string_view stored_key, std::string value) {
  const std::size_t size = value.size() - std::min(value.size(), sizeof(std::uint32_t));
  value.resize(size + sizeof(std::uint32_t));
  const auto version = weir::load<std::uint32_t>(&value[size]);
  value.resize(size);
  return {std::string(stored_key.substr(1)), std::move(value), version};
}

/// Nothing also while the reader waits.
inline std::optional<Row> find_row(table::Reader& reader, std::string_view key) {
  const std::string stored_key = table_key(key);
  table::Lookup found = reader.find(stored_key);
  return found.value ? std::optional(row_of(stored_key, std::move(*found.value))) : std::nullopt;
}

inline void put_row(table::Table& table, std::string_view key, std::string state,
                    std::uint32_t version) {
  state.resize(state.size() + sizeof version);
  store(&state[state.size() - sizeof version], version);
  table.put(table_key(key), state);
}

}  // namespace weir::state
