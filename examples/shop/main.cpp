// The shop as real processes.

#include <weir/connect.h>
#include <weir/run.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <sstream>
#include <thread>

#include "counters.h"
#include "services.h"

namespace {

constexpr const char* kUsage = R"(Usage: shop open             creates the states
       shop orders           runs one of the three services
       shop payments DIR     ... with a gateway that keeps its charges in DIR
       shop invoices
       shop buy NAME COUNT   places the orders NAME-1 to NAME-COUNT
WEIR_SERVER lists the nodes, as HOST:PORT,...
)";

/// Stands in for a payment provider. Each charge is a link, which names its order.
shop::Gateway gateway_in(const std::filesystem::path& directory) {
  std::filesystem::create_directories(directory);
  return [directory](const shop::Charge& charge) -> weir::Result<bool> {
    std::error_code error;
    std::filesystem::create_symlink(charge.order, directory / charge.idempotency_key, error);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (!error || error == std::errc::file_exists) return true;
    std::cerr << "shop: cannot keep a charge in " << directory << ": " << error.message() << '\n';
    return weir::fail(weir::ErrorCode::io, error.message());
  };
}

weir::Client join() {
  weir::ClientOptions options;
  if (const char* servers = std::getenv("WEIR_SERVER")) {
    options.servers.clear();
    std::istringstream list(servers);
    for (std::string each; std::getline(list, each, ',');) options.servers.push_back(each);
  }
  return weir::connect(options);
}

weir::Result<void> open_shop() {
  weir::Client client = join();
  for (const weir::StateOptions& state : {shop::kStock, shop::kInvoices}) {
    const auto created = weir::StateClient<shop::Counters>(client, state.name).create(state);
    if (!created && created.error().code != weir::ErrorCode::already_exists) {
      return weir::fail(created.error());
    }
  }
  return {};
}

weir::Result<void> buy(const std::string& name, std::int64_t count) {
  weir::Result<weir::Application> customer = weir::Application::start(join(), {});
  if (!customer) return weir::fail(customer.error());
  if (auto stocked = customer->request(shop::Restock{"tea", count}).get(); !stocked) return stocked;
  for (std::int64_t number = 1; number <= count; ++number) {
    const std::string order = name + "-" + std::to_string(number);
    const weir::Result<shop::Cents> price =
        customer->request(shop::PlaceOrder{order, "tea"}, {.id = order}).get();
    if (!price) return weir::fail(price.error());
    std::cout << order << " costs " << *price << " cents" << std::endl;
  }
  return {};
}

int status_of(const weir::Result<void>& result) {
  if (!result) std::cerr << "shop: " << result.error().message << '\n';
  return result ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto is = [&words](const char* command, std::size_t arguments) {
    return words.size() == arguments + 1 && words[0] == command;
  };
  if (is("open", 0)) return status_of(open_shop());
  if (is("orders", 0)) return weir::run(shop::build_orders);
  if (is("invoices", 0)) return weir::run(shop::build_invoices);
  if (is("payments", 1)) {
    return weir::run([&](auto& builder) { shop::build_payments(builder, gateway_in(words[1])); });
  }
  if (is("buy", 2)) {
    std::int64_t count = 0;
    const char* end = words[2].data() + words[2].size();
    if (std::from_chars(words[2].data(), end, count).ptr == end && count > 0) {
      return status_of(buy(words[1], count));
    }
  }
  std::cerr << kUsage;
  return 2;
} catch (const std::filesystem::filesystem_error& error) {
  return status_of(weir::fail(weir::ErrorCode::io, error.what()));
}
