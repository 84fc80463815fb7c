#pragma once

// All that the shop's services know of each other.

#include <weir/context.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace shop {

using Cents = std::int64_t;

struct Restock {
  static constexpr weir::Command<> type{"shop.Restock"};
  std::string item;
  std::int64_t count = 0;
  WEIR_FIELDS(item, count)
};

/// The reply is the price. Each `PlaceOrder` must name another order.
struct PlaceOrder {
  static constexpr weir::Command<Cents> type{"shop.PlaceOrder"};
  std::string order;
  std::string item;
  std::int64_t count = 1;
  /// If not zero, the customer pays by a transfer within this time, and not by card.
  std::chrono::seconds pay_within{};
  [[nodiscard]] std::string_view routing_key() const { return order; }
  WEIR_FIELDS(order, item, count, pay_within)
};

struct OrderPlaced {
  static constexpr weir::Event type{"shop.OrderPlaced"};
  std::string order;
  std::string item;
  std::int64_t count = 1;
  Cents price = 0;
  bool by_transfer = false;
  [[nodiscard]] std::string_view routing_key() const { return order; }
  WEIR_FIELDS(order, item, count, price, by_transfer)
};

struct PaymentTaken {
  static constexpr weir::Event type{"shop.PaymentTaken"};
  std::string order;
  Cents amount = 0;
  [[nodiscard]] std::string_view routing_key() const { return order; }
  WEIR_FIELDS(order, amount)
};

struct PaymentDeclined {
  static constexpr weir::Event type{"shop.PaymentDeclined"};
  OrderPlaced placed;
  [[nodiscard]] std::string_view routing_key() const { return placed.order; }
  WEIR_FIELDS(placed)
};

/// From the bank.
struct TransferReceived {
  static constexpr weir::Event type{"shop.TransferReceived"};
  std::string order;
  Cents amount = 0;
  [[nodiscard]] std::string_view routing_key() const { return order; }
  WEIR_FIELDS(order, amount)
};

/// No transfer has come by the order's deadline.
struct PaymentOverdue {
  static constexpr weir::Event type{"shop.PaymentOverdue"};
  OrderPlaced placed;
  [[nodiscard]] std::string_view routing_key() const { return placed.order; }
  WEIR_FIELDS(placed)
};

/// A transfer that no open order awaits goes back.
struct RefundDue {
  static constexpr weir::Event type{"shop.RefundDue"};
  std::string order;
  Cents amount = 0;
  [[nodiscard]] std::string_view routing_key() const { return order; }
  WEIR_FIELDS(order, amount)
};

struct Invoiced {
  static constexpr weir::Event type{"shop.Invoiced"};
  std::string order;
  Cents amount = 0;
  [[nodiscard]] std::string_view routing_key() const { return order; }
  WEIR_FIELDS(order, amount)
};

struct StockLeft {
  static constexpr weir::Query<std::int64_t> type{"shop.StockLeft"};
  std::string item;
  WEIR_FIELDS(item)
};

struct AmountInvoiced {
  static constexpr weir::Query<Cents> type{"shop.AmountInvoiced"};
  std::string order;
  WEIR_FIELDS(order)
};

}  // namespace shop
