// The payments that docs/tutorial.md begins with. They have a bug.

#include <utility>

#include "simulation.h"

namespace shop {
namespace {

struct FirstPayments {
  Gateway gateway;

  void handle(const OrderPlaced& placed, weir::Context& context) const {
    // One key for all tries, so that a lost reply does no harm.
    const std::string key = std::to_string(context.random());
    take_payment(gateway, placed, key, context);
  }
};

void build_first_payments(weir::ApplicationBuilder& builder, Gateway gateway) {
  builder.consumer({.name = "payments"}).add(FirstPayments{std::move(gateway)});
  builder.add([](const TransferReceived& transfer, weir::Context& context) {
    take_transfer(transfer, context);
  });
}

}  // namespace

weir::sim::Scenario tutorial() {
  return {"tutorial", [](auto& deployment) { deploy(deployment, build_first_payments); },
          "The shop, with payments that charge a card twice"};
}

}  // namespace shop
