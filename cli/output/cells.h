#pragma once

// Tables of text for a terminal, and the values in their cells.

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/ids.h"
#include "core/base/times.h"

namespace weir::cli {

using Row = std::vector<std::string>;

std::string table(const std::vector<Row>& rows);

template <class T>
std::string cell(const T& value) {
  return fmt::format("{}", value);
}

template <class T>
std::string cell(const std::optional<T>& value) {
  return value ? cell(*value) : "-";
}

template <class T>
std::string joined(const std::vector<T>& values, std::string_view separator = ",") {
  std::string text;
  for (const T& value : values) {
    if (&value != values.data()) text += separator;
    text += cell(value);
  }
  return text;
}

/// Zero stands for no limit.
template <class T>
std::string limit_cell(T limit, std::string (*format)(T)) {
  return limit == T() ? "none" : format(limit);
}

inline std::string limit_cell(std::uint64_t limit) { return limit == 0 ? "none" : cell(limit); }

/// For bytes that a client has chosen.
std::string escaped(std::string_view bytes);
/// Rounds down to the largest unit that leaves at least two, or else to seconds.
std::string roughly(Duration time);

}  // namespace weir::cli
