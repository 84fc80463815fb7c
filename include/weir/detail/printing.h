#pragma once

// Shows payloads in a test's failure, by way of their `serialize`. Not part of the API.

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "weir/context.h"

namespace weir::detail {

template <class T>
std::string print(const T& value);

/// An archive that lists the fields.
struct FieldPrinter {
  std::string text;

  template <class... Fields>
  void operator()(const Fields&... fields) {
    ((text += (text.empty() ? "" : ", ") + print(fields)), ...);
  }
};

template <class T>
std::string print(const T& value) {
  FieldPrinter printer;
  if constexpr (requires(T copy) { copy.serialize(printer); }) {
    T(value).serialize(printer);
  } else if constexpr (kIs<T, std::vector>) {
    for (const typename T::value_type& item : value) printer(item);
  } else if constexpr (kIs<T, std::optional>) {
    return value ? print(*value) : "none";
  } else {
    return ::testing::PrintToString(value);
  }
  return "{" + printer.text + "}";
}

/// Its type's name, and its fields if it is one of the `Known`.
template <Payload... Known>
std::string print_as(const Message& message) {
  std::string fields;
  [[maybe_unused]] const auto show = [&fields](const auto& payload) {
    if (payload) fields = print(*payload);
  };
  (show(payload_of<Known>(message)), ...);
  return std::string(header_of(message, kTypeHeader).value_or("a message with no type")) + fields;
}

}  // namespace weir::detail
