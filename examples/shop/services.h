#pragma once

// The shop's three services. The same functions build them in production and in the simulator.

#include <weir/application.h>

#include <functional>
#include <string>

#include "messages.h"

namespace shop {

struct Charge {
  /// The gateway takes the money once for each key.
  std::string idempotency_key;
  std::string order;
  Cents amount = 0;
};

/// Says whether the card was accepted. After an error, the card may or may not have been charged.
using Gateway = std::function<weir::Result<bool>(const Charge&)>;

/// For an order that is paid by card: asks until the gateway answers, and publishes what it said.
void take_payment(const Gateway& gateway, const OrderPlaced& placed, const std::string& key,
                  weir::Context& context);
/// Pays the order if its deadline has not passed, and otherwise sends the money back.
void take_transfer(const TransferReceived& transfer, weir::Context& context);

void build_orders(weir::ApplicationBuilder& builder);
void build_payments(weir::ApplicationBuilder& builder, Gateway gateway);
void build_invoices(weir::ApplicationBuilder& builder);

}  // namespace shop
