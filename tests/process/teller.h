#pragma once

// The messages of `teller-application`.

#include <cstdint>
#include <string>

#include "weir/context.h"

namespace weir::test {

struct Slip {
  /// Differs in each call of the handler.
  std::uint64_t serial = 0;
  std::int64_t amount = 0;
  WEIR_FIELDS(serial, amount)
};

struct Pay {
  static constexpr Command<Slip> type{"teller.Pay"};
  std::string account;
  std::int64_t amount = 0;
  [[nodiscard]] std::string_view routing_key() const { return account; }
  WEIR_FIELDS(account, amount)
};

struct Paid {
  static constexpr Event type{"teller.Paid"};
  std::string account;
  std::int64_t amount = 0;
  [[nodiscard]] std::string_view routing_key() const { return account; }
  WEIR_FIELDS(account, amount)
};

struct Booked {
  static constexpr Event type{"teller.Booked"};
  std::string account;
  std::int64_t amount = 0;
  [[nodiscard]] std::string_view routing_key() const { return account; }
  WEIR_FIELDS(account, amount)
};

struct Doubled {
  static constexpr Query<std::int64_t> type{"teller.Doubled"};
  std::int64_t number = 0;
  WEIR_FIELDS(number)
};

/// Its handler sleeps for an hour.
struct Doze {
  static constexpr Event type{"teller.Doze"};
  std::string who;
  WEIR_FIELDS(who)
};

}  // namespace weir::test
