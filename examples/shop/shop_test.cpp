#include <weir/testing.h>

#include "simulation.h"

namespace shop {
namespace {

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

TEST(Shop, SurvivesDisasters) { EXPECT_TRUE(weir::sim::passes(scenario(), 100)); }

}  // namespace
}  // namespace shop
