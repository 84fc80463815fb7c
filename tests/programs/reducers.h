#pragma once

// Three versions of a program with per-key scope.

#include <cstdint>
#include <stdexcept>
#include <string>

#include "weir/reducer.h"

namespace weir::test {

struct Add {
  std::string counter;
  std::int64_t amount = 0;
  void serialize(auto& archive) { archive(counter, amount); }
};

struct CounterV1 {
  static constexpr auto name = "counter";
  static constexpr int version = 1;
  static constexpr auto scope = Scope::key;
  static constexpr auto schema = "units";
  static std::string_view key(const Add& add) { return add.counter; }
  static std::string_view key(const std::string& counter) { return counter; }

  static std::int64_t initial() { return 0; }
  static Result<std::int64_t> apply(std::int64_t total, const Add& add) {
    return total + add.amount;
  }
  static std::int64_t query(std::int64_t total, const std::string& /*counter*/) { return total; }
};

/// Counts in hundredths, so that a conversion which is left out shows.
struct CounterV2 : CounterV1 {
  using Previous = CounterV1;
  static constexpr int version = 2;
  static constexpr auto schema = "hundredths";

  static std::int64_t migrate(std::int64_t units) {
    if (units < 0) throw std::domain_error("a negative total");
    return units * 100;
  }
  static Add upgrade_command(const Add& add) { return {add.counter, add.amount * 100}; }
  static std::int64_t downgrade_result(std::int64_t total) { return total / 100; }
  static std::int64_t downgrade_answer(std::int64_t total) { return total / 100; }
};

struct CounterV2WithResults : CounterV2 {
  static std::int64_t upgrade_result(std::int64_t units) { return units * 100; }
};

/// Takes in what version 2 could not.
struct CounterV3 : CounterV1 {
  using Previous = CounterV2;
  static constexpr int version = 3;
  static constexpr auto schema = "hundredths";

  static Result<std::int64_t> rescue(std::uint32_t /*version*/, std::string_view state) {
    return decode_value<std::int64_t>(state).map([](std::int64_t units) { return units * 100; });
  }
};

/// A version 2 that cannot take over from version 1.
struct Unrelated : CounterV1 {
  static constexpr int version = 2;
  static constexpr auto schema = "other";
};

struct OtherSchema : CounterV1 {
  static constexpr auto schema = "dozens";
};

}  // namespace weir::test
