#include <fmt/core.h>

#include <memory>
#include <utility>

#include "cli/commands.h"
#include "real/tls.h"

namespace weir::cli {

Result<void> run(const Bench& command, const Context& context) {
  // One ordinary request first, so that a bad address, file or login is reported as usual.
  if (const auto reached = context.client.streams(); !reached) return fail(reached.error());
  real::Loop loop;
  const Environment plain = loop.environment();
  std::unique_ptr<Network> tls;
  if (context.options.tls) {
    Result<real::Credentials> credentials = real::Credentials::load(*context.options.tls);
    if (!credentials) return fail(credentials.error());
    tls = real::make_tls_network(plain, std::move(*credentials));
  }
  bool durable = false;
  const traffic::Dial dial =
      traffic::weir_publishers({plain.clock, tls ? *tls : plain.network, plain.random, plain.tasks},
                               context.options, command.topic, [&durable] { durable = true; });
  return traffic::drive(loop, command.shape, dial).map([&](const traffic::Sample& sample) {
    if (!durable) {
      print_warning(
          fmt::format("no stream or queue is bound to '{}', so nothing was stored", command.topic));
    }
    print(context.format.throughput(command.shape, sample));
  });
}

}  // namespace weir::cli
