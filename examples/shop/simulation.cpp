#include "simulation.h"

#include <map>
#include <set>

#include "counters.h"

namespace shop {
namespace {

using namespace std::chrono_literals;
using weir::sim::expect;
using weir::sim::logged;

/// The payment provider. It declines large amounts.
struct Bank {
  std::set<std::string> keys;
  /// How often each order's card was charged.
  std::map<std::string, int> charges;

  bool charge(const Charge& charge) {
    if (charge.amount > 2000) return false;
    if (keys.insert(charge.idempotency_key).second) ++charges[charge.order];
    return true;
  }
};

void shop_around(weir::Application& customer, std::uint64_t round) {
  if (round % 8 == 0) customer.request(Restock{"tea", 20}).get();
  const auto count = static_cast<std::int64_t>(1 + customer.services().random() % 5);
  PlaceOrder order{"order-" + std::to_string(round), "tea", count};
  if (round % 3 == 2) order.pay_within = round % 9 == 2 ? 15min : 1s;
  // With its id, an order is safe to send again.
  weir::Result<Cents> price = customer.request(order, {.id = order.order}).get();
  if (round % 4 == 0)
    expect(!price || customer.request(order, {.id = order.order}).get().value_or(*price) == *price,
           "A repeat of " + order.order + " got another price.");
  if (!price || order.pay_within == 0s || customer.services().random() % 4 == 0) return;
  customer.services().sleep(std::chrono::milliseconds(customer.services().random() % 1500));
  customer.publish(TransferReceived{order.order, *price}).get();
}

void check_charges(const Bank& bank, weir::Application& auditor) {
  for (const auto& [order, charges] : bank.charges) {
    expect(charges == 1,
           "The card of " + order + " was charged " + std::to_string(charges) + " times.");
  }
  expect(
      logged<PaymentTaken>(auditor).size() + logged<RefundDue>(auditor).size() ==
          bank.charges.size() + logged<TransferReceived>(auditor).size(),
      "The bank's charges and transfers, and the shop's payments and refunds, differ in number.");
}

void check_invoices(weir::Application& auditor) {
  std::map<std::string, int> endings;
  for (const Invoiced& each : logged<Invoiced>(auditor)) {
    ++endings[each.order];
    expect(auditor.request(AmountInvoiced{each.order}).get() == each.amount,
           "The books have another amount for " + each.order + " than its invoice.");
  }
  for (const PaymentDeclined& each : logged<PaymentDeclined>(auditor)) ++endings[each.placed.order];
  for (const PaymentOverdue& each : logged<PaymentOverdue>(auditor)) ++endings[each.placed.order];
  for (const OrderPlaced& each : logged<OrderPlaced>(auditor)) {
    expect(endings[each.order] == 1,
           each.order + " was not invoiced, declined or overdue exactly once.");
  }
}

void check_stock(weir::Application& auditor) {
  std::int64_t left = 0;
  for (const Restock& each : logged<Restock>(auditor)) left += each.count;
  for (const OrderPlaced& each : logged<OrderPlaced>(auditor)) left -= each.count;
  for (const PaymentDeclined& each : logged<PaymentDeclined>(auditor)) left += each.placed.count;
  for (const PaymentOverdue& each : logged<PaymentOverdue>(auditor)) left += each.placed.count;
  expect(auditor.request(StockLeft{"tea"}).get() == left,
         "The stock is not " + std::to_string(left) + ".");
}

}  // namespace

void deploy(weir::sim::Deployment& deployment, const BuildPayments& payments) {
  const weir::sim::Fake<Bank> bank = deployment.fake<Bank>("bank");
  const Gateway gateway = [bank](const Charge& charge) {
    return bank.call("charge " + charge.order, [&](Bank& self) { return self.charge(charge); });
  };
  deployment.state<Counters>(kStock)
      .state<Counters>(kInvoices)
      .application("orders", build_orders, {1, 2})
      .application("payments", [=](auto& builder) { payments(builder, gateway); })
      .application("invoices", build_invoices, {1, 2})
      .workload("customer", shop_around, {12, 24})
      .invariant("charged-once", [bank](auto& auditor) { check_charges(*bank, auditor); })
      .invariant("invoiced-once", check_invoices)
      .invariant("stock-adds-up", check_stock);
}

weir::sim::Scenario scenario() {
  return {"shop", [](auto& deployment) { deploy(deployment, build_payments); },
          "Orders, payments and invoices"};
}

}  // namespace shop
