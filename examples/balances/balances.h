#pragma once

// A program with partition scope: it keeps one number for each partition, not for each account.

#include <weir/reducer.h>

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

namespace example {

struct Adjustment {
  std::string account;
  std::int64_t delta = 0;
  void serialize(auto& archive) { archive(account, delta); }
};

struct BalanceQuery {
  void serialize(auto& /*archive*/) {}
};

struct Balances {
  static constexpr auto name = "balances";
  static constexpr int version = 1;
  static std::string_view key(const Adjustment& adjustment) { return adjustment.account; }

  static std::int64_t initial() { return 0; }
  static weir::Result<std::int64_t> apply(std::int64_t balance, const Adjustment& adjustment);
  static std::int64_t query(std::int64_t balance, const BalanceQuery&) { return balance; }
};

inline weir::Result<std::int64_t> Balances::apply(std::int64_t balance,
                                                  const Adjustment& adjustment) {
  if (adjustment.delta < -balance) return weir::reject("overdraft");
  if (adjustment.delta > std::numeric_limits<std::int64_t>::max() - balance) {
    return weir::reject("overflow");
  }
  return balance + adjustment.delta;
}

}  // namespace example
