// An application whose payments are booked by a second handler. That one fails if BROKEN is set.

#include <cstdlib>
#include <stdexcept>

#include "tests/process/teller.h"
#include "weir/run.h"

namespace weir::test {
namespace {

struct Teller {
  static ConsumerSettings consumer() { return {.concurrent_keys = 16}; }

  Result<Slip> handle(const Pay& pay, Context& context) const {
    if (pay.amount <= 0) return reject("the amount must be positive");
    context.publish(Paid{pay.account, pay.amount});
    return Slip{context.random(), pay.amount};
  }
};

void book(const Paid& paid, Context& context) {
  const std::string broken = std::getenv("BROKEN") != nullptr ? std::getenv("BROKEN") : "";
  if (broken == "before") throw std::runtime_error("the books are closed");
  context.publish(Booked{paid.account, paid.amount});
  if (broken == "after") throw std::runtime_error("the books are torn");
}

void build(ApplicationBuilder& builder) {
  builder.options.name = "teller";
  builder.options.defaults_version = "2026.05.20";
  builder.add(Teller{});
  builder.add("Books", [](const Paid& paid, Context& context) { book(paid, context); });
  builder.add([](const Doubled& asked) { return 2 * asked.number; });
  builder.add([](const Doze& doze, Context& context) {
    context.log("dozes for " + doze.who);
    context.sleep(std::chrono::hours(1));
  });
}

}  // namespace
}  // namespace weir::test

int main() { return weir::run(weir::test::build); }
