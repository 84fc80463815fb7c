#pragma once

/// \file
/// `WEIR_FIELDS`, by which a type's values read and write as JSON (docs/tracking.md).

#include <string_view>

/// Lists a struct's fields, in place of its `serialize`:
///
///     struct OrderPlaced {
///       static constexpr weir::Event type{"shop.OrderPlaced"};
///       std::string order;
///       std::int64_t count = 1;
///       WEIR_FIELDS(order, count)
///     };
///
/// Such a payload travels as a JSON object, and such a command or query of a state may be given as
/// one. What was stored with a `serialize` of the same fields still decodes.
#define WEIR_FIELDS(...)                                            \
  static constexpr std::string_view kWeirFieldNames = #__VA_ARGS__; \
  void serialize(auto& weir_archive) { weir_archive(__VA_ARGS__); }
