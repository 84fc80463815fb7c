#include <weir/testing.h>

#include "simulation.h"

namespace shop {
namespace {

using namespace std::chrono_literals;

TEST(Shop, AnOrderIsPaidAndInvoiced) {
  weir::Fixture(scenario().deploy)
      .given(Restock{"tea", 3})
      .when(PlaceOrder{"order-1", "tea", 2})
      .expect_result(900)
      .expect_events(OrderPlaced{"order-1", "tea", 2, 900}, PaymentTaken{"order-1", 900},
                     Invoiced{"order-1", 900});
}

TEST(Shop, WhatIsSoldCannotBeSoldAgain) {
  weir::Fixture(scenario().deploy)
      .given(Restock{"tea", 3}, PlaceOrder{"order-1", "tea", 2})
      .when(PlaceOrder{"order-2", "tea", 2})
      .expect_rejection("out of stock")
      .expect_events();
}

TEST(Shop, ADeclinedOrderGoesBackOnTheShelf) {
  weir::Fixture(scenario().deploy)
      .given(Restock{"tea", 9}, PlaceOrder{"order-1", "tea", 9})
      .when(StockLeft{"tea"})
      .expect_result(9);
}

TEST(Shop, ATransferIsPaidInTime) {
  const OrderPlaced placed{"order-1", "tea", 2, 900, /*by_transfer=*/true};
  weir::Fixture shop(scenario().deploy);
  shop.given(Restock{"tea", 3})
      .when(PlaceOrder{"order-1", "tea", 2, 15min})
      .expect_events(placed)
      .expect_scheduled("deadline/order-1", 15min, PaymentOverdue{placed});
  shop.advance(14min).expect_events();
  shop.when(TransferReceived{"order-1", 900})
      .expect_events(PaymentTaken{"order-1", 900}, Invoiced{"order-1", 900})
      .expect_nothing_scheduled();
  shop.advance(24h).expect_events();
}

TEST(Shop, ATransferThatIsTooLateIsRefunded) {
  weir::Fixture shop(scenario().deploy);
  shop.given(Restock{"tea", 3}, PlaceOrder{"order-1", "tea", 2, 15min});
  shop.advance(15min).expect_events(
      PaymentOverdue{{"order-1", "tea", 2, 900, /*by_transfer=*/true}});
  shop.when(StockLeft{"tea"}).expect_result(3);
  shop.when(TransferReceived{"order-1", 900}).expect_events(RefundDue{"order-1", 900});
}

TEST(Shop, SurvivesDisasters) { EXPECT_TRUE(weir::sim::passes(scenario(), 100)); }

}  // namespace
}  // namespace shop
