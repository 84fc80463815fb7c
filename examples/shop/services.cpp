#include "services.h"

#include <utility>

#include "counters.h"

namespace shop {
namespace {

using namespace std::chrono_literals;

constexpr Cents kUnitPrice = 450;
constexpr std::int64_t kLargestOrder = 1000;

std::string deadline_of(const std::string& order) { return "deadline/" + order; }

struct Orders {
  weir::Result<Cents> place(const PlaceOrder& order, weir::Context& context) const {
    if (order.count < 1 || order.count > kLargestOrder) return weir::reject("order 1 to 1000");
    if (order.pay_within < 0s || order.pay_within > 720h) return weir::reject("pay within 30 days");
    if (!context.execute<Counters>(kStock.name, {order.item, -order.count})) {
      return weir::reject("out of stock");
    }
    const OrderPlaced placed{order.order, order.item, order.count, order.count * kUnitPrice,
                             order.pay_within != 0s};
    if (placed.by_transfer)
      context.schedule(deadline_of(order.order), order.pay_within, PaymentOverdue{placed});
    context.publish(placed);
    return placed.price;
  }
};

struct Shelves {
  weir::Result<void> restock(const Restock& delivery, weir::Context& context) const {
    return context.execute<Counters>(kStock.name, {delivery.item, delivery.count}).map([](auto) {});
  }
  /// The compensation for an order that is not paid.
  template <class Unpaid>
  void put_back(const Unpaid& unpaid, weir::Context& context) const {
    context.execute<Counters>(kStock.name, {unpaid.placed.item, unpaid.placed.count}).value();
  }
  weir::Result<std::int64_t> count(const StockLeft& asked, weir::Context& context) const {
    return context.query<Counters>(kStock.name, {asked.item});
  }
};

struct Payments {
  Gateway gateway;

  void handle(const OrderPlaced& placed, weir::Context& context) const {
    take_payment(gateway, placed, context.idempotency_key(), context);
  }
  void handle(const TransferReceived& transfer, weir::Context& context) const {
    take_transfer(transfer, context);
  }
};

struct Invoices {
  void issue(const PaymentTaken& payment, weir::Context& context) const {
    context.execute<Counters>(kInvoices.name, {payment.order, payment.amount}).value();
    context.publish(Invoiced{payment.order, payment.amount});
  }
  weir::Result<Cents> look_up(const AmountInvoiced& asked, weir::Context& context) const {
    return context.query<Counters>(kInvoices.name, {asked.order});
  }
};

void name(weir::ApplicationBuilder& builder, std::string service) {
  builder.options.name = std::move(service);
  builder.options.defaults_version = "2026.05.20";
}

}  // namespace

void take_payment(const Gateway& gateway, const OrderPlaced& placed, const std::string& key,
                  weir::Context& context) {
  if (placed.by_transfer) return;
  // A redelivery must publish what the first delivery did, so the answer is stored.
  const bool accepted = context.once("charge", [&] {
    for (;; context.sleep(200ms)) {
      if (const weir::Result<bool> answer = gateway({key, placed.order, placed.price}))
        return *answer;
    }
  });
  if (accepted) {
    context.publish(PaymentTaken{placed.order, placed.price});
  } else {
    context.publish(PaymentDeclined{placed});
  }
}

void take_transfer(const TransferReceived& transfer, weir::Context& context) {
  // Either the timer fires or it is cancelled, never both.
  if (context.cancel(deadline_of(transfer.order))) {
    context.publish(PaymentTaken{transfer.order, transfer.amount});
  } else {
    context.publish(RefundDue{transfer.order, transfer.amount});
  }
}

void build_orders(weir::ApplicationBuilder& builder) {
  name(builder, "orders");
  builder.add(Orders{}, &Orders::place);
  builder.add(Shelves{}, &Shelves::restock, &Shelves::put_back<PaymentDeclined>,
              &Shelves::put_back<PaymentOverdue>, &Shelves::count);
}

void build_payments(weir::ApplicationBuilder& builder, Gateway gateway) {
  name(builder, "payments");
  builder.add(Payments{std::move(gateway)}, weir::handles<OrderPlaced, TransferReceived>);
}

void build_invoices(weir::ApplicationBuilder& builder) {
  name(builder, "invoices");
  builder.add(Invoices{}, &Invoices::issue, &Invoices::look_up);
}

}  // namespace shop
