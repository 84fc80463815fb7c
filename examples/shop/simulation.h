#pragma once

// The shop in the simulator: its services, a fake of the gateway, customers, and what must hold.

#include <weir/simulation.h>

#include "services.h"

namespace shop {

using BuildPayments = std::function<void(weir::ApplicationBuilder&, Gateway)>;

void deploy(weir::sim::Deployment& deployment, const BuildPayments& payments);

weir::sim::Scenario scenario();
/// The shop with the faulty payments service of tutorial.cpp.
weir::sim::Scenario tutorial();

}  // namespace shop
