// This scenario is written as an application's own would be, with nothing but weir/simulation.h.

#include <fmt/core.h>

#include <map>
#include <set>

#include "scenarios/scenarios.h"

namespace weir::scenarios {
namespace {

using namespace std::chrono_literals;

struct Deposit {
  static constexpr Command<std::uint64_t> type{"repeats.Deposit"};
  std::string id;
  std::string account;
  bool altered = false;
  [[nodiscard]] std::string_view routing_key() const { return account; }
  WEIR_FIELDS(id, account, altered)
};

struct Deposited {
  static constexpr Event type{"repeats.Deposited"};
  std::string id;
  std::string account;
  /// Counts the account's deposits.
  std::uint64_t number = 0;
  [[nodiscard]] std::string_view routing_key() const { return account; }
  WEIR_FIELDS(id, account, number)
};

struct Deposits {
  static constexpr auto name = "deposits";
  static constexpr int version = 1;
  static constexpr Scope scope = Scope::key;
  static std::string_view key(const std::string& account) { return account; }
  static std::uint64_t initial() { return 0; }
  static Result<std::uint64_t> apply(std::uint64_t count, const std::string& /*account*/) {
    return count + 1;
  }
  static std::uint64_t query(std::uint64_t count, const std::string& /*account*/) { return count; }
};

/// A service that only takes time.
struct Vault {};

/// Works on many accounts at once, and waits neither for its publishes nor for its results.
struct Teller {
  static ConsumerSettings consumer() {
    return {.concurrent_keys = 3, .await_send_and_forget = false};
  }

  Async<std::uint64_t> handle(const Deposit& deposit, Context& context) const {
    context.sleep(Duration(context.random() % 20'000));
    const std::uint64_t number = context.execute<Deposits>("deposits", deposit.account).value();
    context.publish(Deposited{deposit.id, deposit.account, number});
    // Each delivery has a result of its own.
    return context.async([slow = vault, receipt = context.random()] {
      static_cast<void>(slow.call("file", [](Vault& /*self*/) {}));
      return receipt;
    });
  }

  sim::Fake<Vault> vault;
};

/// Two consumers answer it, each with a number of its own.
struct Raffle {
  static constexpr Command<std::uint64_t> type{"repeats.Raffle"};
  std::string id;
  [[nodiscard]] std::string_view routing_key() const { return id; }
  WEIR_FIELDS(id)
};

struct Drawer {
  std::string consumer_name;
  [[nodiscard]] ConsumerSettings consumer() const { return {.name = consumer_name}; }
  std::uint64_t handle(const Raffle& /*raffle*/, Context& context) const {
    return context.random();
  }
};

/// Asks twice. False if a call has got no result.
bool hold_raffle(Application& customer, const std::string& id, Duration timeout) {
  const Result<std::uint64_t> first = customer.request(Raffle{id}, {id, timeout}).get();
  customer.services().sleep(50ms);
  const Result<std::uint64_t> again = customer.request(Raffle{id}, {id, timeout}).get();
  sim::expect(!first || !again || *first == *again,
              "The repeat of " + id + " got the rival's result.");
  return first && again;
}

/// By id, the results that requesters have got.
using Receipts = std::map<std::string, std::set<std::uint64_t>>;

Deposit deposit_number(std::uint64_t number) {
  return {fmt::format("d{}", number), fmt::format("account-{}", number % 5)};
}

void deposit_some(Application& customer, std::uint64_t round, Receipts& receipts) {
  Services& services = customer.services();
  std::vector<std::pair<Deposit, Decoding<Result<std::uint64_t>, Result<std::string>>>> calls;
  for (std::uint64_t place = 0; place < 4; ++place) {
    // Half are repeats, most of them of what is still under way.
    const std::uint64_t back = services.random() % (services.random() % 2 == 0 ? 4 : 4 * round + 1);
    Deposit deposit =
        deposit_number(4 * round + place - (place < 2 ? 0 : std::min(back, 4 * round)));
    deposit.altered = receipts.contains(deposit.id) && services.random() % 5 == 0;
    const Duration timeout = services.random() % 4 == 0 ? 100ms : 2s;
    calls.emplace_back(deposit, customer.request(deposit, {deposit.id, timeout}));
  }
  for (auto& [deposit, call] : calls) {
    const Result<std::uint64_t> receipt = call.get();
    const ErrorCode expected = deposit.altered ? ErrorCode::conflict : ErrorCode::unknown_outcome;
    sim::expect(receipt ? !deposit.altered
                        : receipt.error().code == expected ||
                              receipt.error().code == ErrorCode::unknown_outcome,
                fmt::format("A request for {} ended with: {}", deposit.id,
                            receipt ? "a result for other data" : receipt.error().message));
    if (receipt) receipts[deposit.id].insert(*receipt);
  }
  if (round % 4 == 0) hold_raffle(customer, fmt::format("r{}", round), 2s);
}

void check_deposits(Application& auditor, Receipts& receipts) {
  for (const char* id : {"last-1", "last-2"})
    sim::expect(hold_raffle(auditor, id, 20s), "With no fault in force, a request got no result.");
  std::map<std::string, std::vector<std::uint64_t>> numbers;
  for (const Deposited& each : sim::logged<Deposited>(auditor))
    numbers[each.id].push_back(each.number);
  std::map<std::string, std::uint64_t> counts;
  for (const Deposit& each : sim::logged<Deposit>(auditor)) {
    sim::expect(numbers[each.id] == std::vector{++counts[each.account]},
                each.id + " was not handled once, in the order of its account.");
    const Result<std::uint64_t> receipt = auditor.request(each, {each.id, 20s}).get();
    sim::expect(receipt.has_value(), "A late repeat of " + each.id + " got no result.");
    receipts[each.id].insert(*receipt);
    sim::expect(receipts[each.id].size() == 1,
                "The repeats of " + each.id + " got different results.");
  }
}

void deploy_repeats(sim::Deployment& deployment) {
  const auto receipts = std::make_shared<Receipts>();
  const auto vault = deployment.fake<Vault>("vault");
  for (const char* log : {"$command", "$event"})
    deployment.stream({.name = log, .bindings = {log}, .partitions = 2});
  deployment.stream({.name = "$result", .bindings = {"$result"}, .partitions = 2, .retention = 2s})
      .state<Deposits>({.name = "deposits"})
      .application("bank",
                   [=](ApplicationBuilder& builder) {
                     builder.add(Teller{vault}).add(Drawer{"one"}).add(Drawer{"other"});
                   },
                   {1, 2})
      .workload("customer",
                [=](auto& customer, auto round) { deposit_some(customer, round, *receipts); },
                {10, 20})
      .invariant("deposits", [=](Application& auditor) { check_deposits(auditor, *receipts); });
}

}  // namespace

sim::Scenario repeats() {
  return {.name = "repeats",
          .deploy = deploy_repeats,
          .summary = "Requests that are repeated under their ids, over logs of several partitions",
          .faults = usual_faults({{sim::FaultKind::rebind, 0},
                                  {sim::FaultKind::client_crash, 6},
                                  {sim::FaultKind::service_delay, 8}})};
}

}  // namespace weir::scenarios
