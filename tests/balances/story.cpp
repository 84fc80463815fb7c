#include "tests/balances/story.h"

#include <gtest/gtest.h>

#include "core/routing/link.h"
#include "core/wire/state.h"
#include "examples/balances/balances.h"

namespace example {
namespace {

using Bank = weir::StateClient<Balances>;
namespace wire = weir::wire;

/// Sends one request as it stands. A client never would: it follows the route by itself.
wire::ResponseBody send_raw(const Stage& stage, weir::NodeId node, wire::RequestBody request) {
  const weir::Environment environment = stage.environment;
  auto slot = std::make_shared<weir::detail::Slot<wire::ResponseBody>>();
  auto link = std::make_shared<std::optional<weir::routing::Link>>();
  environment.tasks.post([=, address = stage.addresses.at(node.value - 1)] {
    link->emplace(environment, address)
        .call(wire::RequestBody(request),
              [slot](wire::ResponseBody& response) { slot->set(std::move(response)); });
  });
  wire::ResponseBody response = slot->take(environment.tasks);
  environment.tasks.post([link] { link->reset(); });
  return response;
}

/// A deposit that names the route which `node` knows now.
wire::Write deposit_by_current_route(const Stage& stage, weir::NodeId node) {
  const auto reply = std::get<wire::MapReply>(send_raw(stage, node, wire::GetMap{"default"}));
  const wire::DestinationMap& bank = reply.map.value().destinations.at(0);
  const wire::StateCall call{Balances::version, wire::hash_of(bank.program.value().current),
                             weir::Bytes(weir::encode_value(Adjustment{"savings", 1000}))};
  return {.route = bank.partitions.at(0).route,
          .producer = {weir::ProducerId(7)},
          .id = "stale-deposit",
          .command = weir::encode(call)};
}

void expect_first_receipt(const Bank::Receipt& receipt) {
  EXPECT_TRUE(receipt.applied);
  EXPECT_EQ(receipt.result, 10);
  EXPECT_EQ(receipt.sequence, 1U);
  EXPECT_EQ(receipt.epoch, weir::Epoch(1));
}

}  // namespace

void tell_story(const Stage& stage) {
  weir::Client client(stage.environment,
                      {.servers = stage.addresses, .timeout = std::chrono::seconds(90)});
  Bank bank(client, "bank");
  // One replica, so that the handoff leaves the first owner with nothing.
  const weir::Result<weir::StateInfo> created = bank.create({.replicas = 1});
  ASSERT_TRUE(created) << created.error().message;
  const weir::NodeId old_owner = created->partitions.at(0).replicas.at(0);
  const weir::NodeId new_owner(old_owner.value % 3 + 1);
  const auto deposit = [&] {
    return std::get<Bank::Receipt>(bank.execute("deposit-1042", {"savings", 10}));
  };

  const Bank::Receipt first = deposit();
  expect_first_receipt(first);
  EXPECT_FALSE(first.replayed);
  EXPECT_EQ(bank.query({}), 10);

  const wire::Write stale = deposit_by_current_route(stage, old_owner);
  const weir::HandoffTicket ticket = client.begin_handoff("bank", 0, {new_owner}).value();
  ASSERT_EQ(client.await_handoff(ticket).get().value().epoch, weir::Epoch(2));

  // The receipt has moved with the balance.
  const Bank::Receipt again = deposit();
  expect_first_receipt(again);
  EXPECT_TRUE(again.replayed);
  EXPECT_EQ(bank.query({}), 10);

  // The old group and epoch are fenced.
  for (const weir::NodeId node : {old_owner, new_owner}) {
    EXPECT_TRUE(std::holds_alternative<wire::Moved>(send_raw(stage, node, stale)));
  }
  EXPECT_EQ(bank.query({}), 10);

  stage.restart(new_owner);
  EXPECT_EQ(bank.query({}), 10);
  expect_first_receipt(bank.receipt("savings", "deposit-1042").value().value());
  EXPECT_FALSE(bank.receipt("savings", "stale-deposit").value().has_value());
}

}  // namespace example
