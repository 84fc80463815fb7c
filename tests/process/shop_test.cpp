// examples/shop: its processes on a real cluster, and the tutorial.

#include <gmock/gmock.h>

#include <csignal>
#include <cstdlib>
#include <map>
#include <regex>

#include "examples/shop/messages.h"
#include "tests/process/cluster.h"
#include "tests/process/three_servers.h"
#include "weir/application.h"

namespace weir::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

Finished shop_sim(const Words& arguments) {
  Child child(Words{built_program("shop-sim")} + arguments,
              {std::string("PATH=") + std::getenv("PATH")});
  return finish(child);
}

class ShopProcesses : public ::testing::Test {
 protected:
  static constexpr int kOrders = 300;

  [[nodiscard]] std::unique_ptr<Child> run_shop(const Words& arguments) const {
    return std::make_unique<Child>(
        Words{built_program("shop")} + arguments,
        Words{fmt::format("WEIR_SERVER={}", fmt::join(cluster.addresses(), ",")),
              "WEIR_TRACE=" + trace});
  }

  [[nodiscard]] std::unique_ptr<Child> serve(const Words& arguments) const {
    auto service = run_shop(arguments);
    service->await("ready");
    return service;
  }

  /// The sizes of its trackers' claims.
  std::vector<std::uint32_t> shares_of(const std::string& consumer) {
    std::vector<std::uint32_t> shares;
    for (const ConsumerInfo& info : must(client.consumers("$event"))) {
      for (const Claim& claim : info.claims) {
        if (info.name == consumer) shares.push_back(claim.end - claim.first);
      }
    }
    return shares;
  }

  /// By order.
  std::map<std::string, int> invoices() {
    std::map<std::string, int> counts;
    for (const StoredMessage& each : read_partition(client, "$event", 0)) {
      if (const auto invoice = payload_of<shop::Invoiced>(each.message)) ++counts[invoice->order];
    }
    return counts;
  }
  [[nodiscard]] std::map<std::string, int> charges() const {
    std::map<std::string, int> counts;
    for (const auto& link : std::filesystem::directory_iterator(bank))
      ++counts[std::filesystem::read_symlink(link)];
    return counts;
  }

  Scratch scratch;
  std::string trace = scratch / "shop.trace";
  std::string bank = scratch / "charges";
  ThreeServers cluster{built_program("shop-server")};
  Client client = connect({.servers = cluster.addresses()});
};

TEST_F(ShopProcesses, EveryOrderIsInvoicedOnceThoughAnInstanceOfEachServiceIsKilled) {
  ASSERT_EQ(run_shop({"open"})->wait(), 0);
  std::vector<std::unique_ptr<Child>> doomed;
  std::vector<std::unique_ptr<Child>> survivors;
  for (const Words& service : {Words{"orders"}, Words{"payments", bank}, Words{"invoices"}}) {
    doomed.push_back(serve(service));
    survivors.push_back(serve(service));
  }
  const std::vector<std::uint32_t> halves{64, 64};
  ASSERT_TRUE(eventually([&] {
    return shares_of("payments_Payments") == halves && shares_of("invoices_Invoices") == halves;
  }));

  const auto customer = run_shop({"buy", "order", std::to_string(kOrders)});
  ASSERT_TRUE(eventually([&] { return invoices().size() >= 20; }));
  for (const auto& each : doomed) each->signal(SIGKILL);
  EXPECT_LT(invoices().size(), std::size_t{kOrders}) << "the kill came too late to show anything";
  ASSERT_EQ(customer->wait(), 0) << customer->err();
  ASSERT_TRUE(eventually([&] {
    const std::vector<ConsumerInfo> all = must(client.consumers("$event"));
    return invoices().size() == kOrders &&
           std::ranges::count(all, 0U, &ConsumerInfo::lag) == std::ssize(all);
  }));

  Application auditor = must(Application::start(connect({.servers = cluster.addresses()}), {}));
  std::map<std::string, int> once;
  for (int number = 1; number <= kOrders; ++number) {
    const std::string order = fmt::format("order-{}", number);
    once[order] = 1;
    EXPECT_EQ(must(auditor.request(shop::AmountInvoiced{order}).get()), 450) << order;
  }
  EXPECT_EQ(invoices(), once);
  EXPECT_EQ(charges(), once);
  EXPECT_EQ(must(auditor.request(shop::StockLeft{"tea"}).get()), 0);
  EXPECT_EQ(shares_of("invoices_Invoices"), std::vector{kSegments});

  const std::string picture = scratch / "picture.dot";
  ASSERT_EQ(shop_sim({"diagram", "--trace-file", trace, "--kind", "flow", "-o", picture}).status,
            0);
  EXPECT_THAT(read_file(picture),
              AllOf(HasSubstr("payments_Payments"), HasSubstr("tracks $event, with 2 trackers")));
  ASSERT_EQ(shop_sim({"diagram", "--trace-file", trace, "--kind", "sequence", "--subject",
                      "$event:0", "-o", picture})
                .status,
            0);
  EXPECT_THAT(read_file(picture),
              AllOf(HasSubstr("OrderPlaced order-1"), HasSubstr("sends PaymentTaken order-1")));
}

TEST(Tutorial, TheSimulatorFindsShrinksAndDrawsTheDoubleChargeAndTheFixMendsIt) {
  const Scratch scratch;
  const Finished sweep = shop_sim({"run", "tutorial", "--seeds", "40"});
  std::smatch found;
  ASSERT_TRUE(std::regex_search(sweep.out, found,
                                std::regex(R"(FAILED tutorial seed (\d+) \(charged-once\))")))
      << sweep;
  EXPECT_EQ(sweep.status, 1);

  const std::string plan = scratch / "small.json";
  const Finished shrunk = shop_sim({"shrink", "tutorial", "--seed", found[1], "-o", plan});
  EXPECT_THAT(shrunk.out, ::testing::ContainsRegex("to +steps=[0-9]+ faults=1 .* nodes=1\n"));

  const std::string picture = scratch / "why.svg";
  ASSERT_EQ(shop_sim({"diagram", "--plan", plan, "--kind", "sequence", "-o", picture}).status, 0);
  EXPECT_THAT(read_file(picture),
              AllOf(HasSubstr("was charged 2 times"), HasSubstr("redelivers it to payments"),
                    HasSubstr("again: charge order"), HasSubstr("fault: ")));

  // The scenario `shop` differs only by the fix.
  write_file(plan, std::regex_replace(read_file(plan), std::regex("\"tutorial\""), "\"shop\""));
  const Finished mended = shop_sim({"replay", "--plan", plan});
  EXPECT_EQ(mended.status, 0) << mended;
}

}  // namespace
}  // namespace weir::test
