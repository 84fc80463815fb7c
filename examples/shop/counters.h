#pragma once

// The shop's partitioned state. It runs in the broker, once for the stock and once for the
// invoices.

#include <weir/fields.h>
#include <weir/reducer.h>

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

namespace shop {

struct Change {
  std::string key;
  std::int64_t by = 0;
  WEIR_FIELDS(key, by)
};

struct Count {
  std::string key;
  WEIR_FIELDS(key)
};

/// A number for each key, which never falls below zero.
struct Counters {
  static constexpr auto name = "counters";
  static constexpr int version = 1;
  static constexpr weir::Scope scope = weir::Scope::key;

  static std::string_view key(const Change& change) { return change.key; }
  static std::string_view key(const Count& asked) { return asked.key; }
  static std::int64_t initial() { return 0; }
  static weir::Result<std::int64_t> apply(std::int64_t count, const Change& change) {
    if (change.by < -count) return weir::reject("too few");
    if (change.by > std::numeric_limits<std::int64_t>::max() - count)
      return weir::reject("too many");
    return count + change.by;
  }
  static std::int64_t query(std::int64_t count, const Count& /*asked*/) { return count; }
};

/// By item, how many are left.
inline const weir::StateOptions kStock{.name = "stock"};
/// By order, the cents that it has been invoiced.
inline const weir::StateOptions kInvoices{.name = "invoices", .partitions = 2};

}  // namespace shop
