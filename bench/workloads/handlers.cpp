#include "bench/workloads/handlers.h"

#include <atomic>
#include <deque>

#include "bench/node.h"
#include "bench/peers/restate.h"
#include "bench/results.h"
#include "weir/application.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

constexpr std::uint32_t kAccounts = 1000;

struct Deposit {
  static constexpr Command<std::uint64_t> type{"bench.Deposit"};
  std::string account;
  std::uint64_t amount = 0;
  [[nodiscard]] std::string_view routing_key() const { return account; }
  WEIR_FIELDS(account, amount)
};

struct Deposited {
  static constexpr Event type{"bench.Deposited"};
  std::string account;
  std::uint64_t balance = 0;
  [[nodiscard]] std::string_view routing_key() const { return account; }
  WEIR_FIELDS(account, balance)
};

std::uint64_t take_deposit(const Deposit& deposit, Context& context) {
  const std::string command =
      fmt::format(R"({{"account":"{}","delta":{}}})", deposit.account, deposit.amount);
  const std::uint64_t balance =
      std::stoull(context.execute({"accounts", command, deposit.account}).get().result);
  context.publish(Deposited{deposit.account, balance});
  return balance;
}

/// What `Restate` is, on one node of Weir's.
class Bank {
 public:
  explicit Bank(const std::filesystem::path& data)
      : node_(data), customer_(must(Application::start(connect(node_.options()), {}))) {
    must(customer_.client().create_state({.name = "accounts", .program = "balances"}));
    ApplicationBuilder builder;
    builder.defaults(Log::command, {.concurrent_keys = kAccounts});
    builder.add(
        [](const Deposit& deposit, Context& context) { return take_deposit(deposit, context); });
    builder.add([this](const Deposited& /*event*/) { ++noted_; });
    service_ = must(Application::start(connect(node_.options()), builder));
  }

  void deposit(std::uint64_t accounts, std::uint64_t each) {
    std::deque<decltype(customer_.request(Deposit{}))> in_flight;
    for (std::uint64_t begun = 0, ended = 0; ended < accounts * each; ++ended) {
      while (begun < accounts * each && in_flight.size() < accounts)
        in_flight.push_back(customer_.request(Deposit{fmt::format("a{}", begun++ % accounts), 1}));
      if (must(in_flight.front().get()) != balance_ + ended / accounts + 1)
        throw std::runtime_error("Weir has given a wrong balance");
      in_flight.pop_front();
    }
    balance_ += each;
    if (!test::eventually([&] { return noted_ == accounts * balance_; }))
      throw std::runtime_error("Weir has not noted every deposit once");
  }

 private:
  Nodes node_;
  std::uint64_t balance_ = 0;
  std::atomic<std::uint64_t> noted_ = 0;
  Application customer_;
  std::optional<Application> service_;
};

/// On a new server, which is warmed up first.
template <class Server>
double deposits_per_second(const Load& load) {
  const std::uint64_t each = std::max<std::uint64_t>(load.messages / kAccounts, 1);
  Server server(load.data);
  server.deposit(kAccounts, 3);
  const Stopwatch timer;
  server.deposit(kAccounts, each);
  return static_cast<double>(kAccounts * each) / timer.seconds();
}

}  // namespace

void compare_handlers(const Load& load, std::size_t rounds) {
  raise_open_file_limit();
  fmt::print("Deposits a second, over {} accounts\n", kAccounts);
  Comparison table("WEIR", "RESTATE");
  for (std::size_t round = 0; round < rounds; ++round) {
    const double weir = deposits_per_second<Bank>(load);
    table.add_round(weir, deposits_per_second<Restate>(load));
  }
  table.print_medians();
}

}  // namespace weir::bench
