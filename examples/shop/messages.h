#pragma once

// All that the shop's services know of each other.

#include <weir/context.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace shop {

using Cents = std::int64_t;

struct Restock {
  static constexpr weir::Command<> type{"shop.Restock"};
  std::string item;
  std::int64_t count = 0;
  void serialize(auto& archive) { archive(item, count); }
};

/// The reply is the price. Each `PlaceOrder` must name another order.
struct PlaceOrder {
  static constexpr weir::Command<Cents> type{"shop.PlaceOrder"};
  std::string order;
  std::string item;
  std::int64_t count = 1;
  [[nodiscard]] std::string_view routing_key() const { return order; }
  void serialize(auto& archive) { archive(order, item, count); }
};

struct OrderPlaced {
  static constexpr weir::Event type{"shop.OrderPlaced"};
  std::string order;
  std::string item;
  std::int64_t count = 1;
  Cents price = 0;
  [[nodiscard]] std::string_view routing_key() const { return order; }
  void serialize(auto& archive) { archive(order, item, count, price); }
};

struct PaymentTaken {
  static constexpr weir::Event type{"shop.PaymentTaken"};
  std::string order;
  Cents amount = 0;
  [[nodiscard]] std::string_view routing_key() const { return order; }
  void serialize(auto& archive) { archive(order, amount); }
};

struct PaymentDeclined {
  static constexpr weir::Event type{"shop.PaymentDeclined"};
  OrderPlaced placed;
  [[nodiscard]] std::string_view routing_key() const { return placed.order; }
  void serialize(auto& archive) { archive(placed); }
};

struct Invoiced {
  static constexpr weir::Event type{"shop.Invoiced"};
  std::string order;
  Cents amount = 0;
  [[nodiscard]] std::string_view routing_key() const { return order; }
  void serialize(auto& archive) { archive(order, amount); }
};

struct StockLeft {
  static constexpr weir::Query<std::int64_t> type{"shop.StockLeft"};
  std::string item;
  void serialize(auto& archive) { archive(item); }
};

struct AmountInvoiced {
  static constexpr weir::Query<Cents> type{"shop.AmountInvoiced"};
  std::string order;
  void serialize(auto& archive) { archive(order); }
};

}  // namespace shop
