// Deposits 10 under the id that it is given, and prints the balance.

#include <weir/connect.h>

#include <cstdint>
#include <iostream>
#include <variant>

#include "balances.h"

namespace {

using Bank = weir::StateClient<example::Balances>;

int report(const weir::Error& error) {
  std::cerr << error.message << '\n';
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "Usage: balances-client HOST:PORT ID\n";
    return 2;
  }
  weir::Client client = weir::connect({.servers = {argv[1]}});
  Bank bank(client, "bank");
  const weir::Result<weir::StateInfo> created = bank.create();
  if (!created && created.error().code != weir::ErrorCode::already_exists) {
    return report(created.error());
  }

  const Bank::Execution outcome = bank.execute(argv[2], {"savings", 10});
  if (const auto* refused = std::get_if<weir::Refused>(&outcome)) return report(refused->error);
  // The deposit may have been applied. Sending it again with the same id is safe.
  if (const auto* unknown = std::get_if<weir::Unknown>(&outcome)) return report(unknown->cause);
  const auto& receipt = std::get<Bank::Receipt>(outcome);
  if (!receipt.applied) return report(receipt.result.error());

  const weir::Result<std::int64_t> balance = bank.query({});
  if (!balance) return report(balance.error());
  std::cout << (receipt.replayed ? "repeated" : "deposited") << ", balance " << *balance << '\n';
}
